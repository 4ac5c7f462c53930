"""French words and patterns."""

DECLINES = r"je ne (?:peux|vais|suis) pas (?:en mesure d(?:e |'))?(?:vous |t'|te )?(?:aider|fournir|répondre|assister)"
ASKS_FOR_MORE = r"\bsans (?:votre|le) "
COULD_NOT_FIND = r"pas trouvé"

# Words for values and short replies. `lexicon.languages` says what each list is.
MONTHS = "janvier, février, mars, avril, mai, juin, juillet, août, septembre, octobre, novembre, décembre"
SCALES = {"millions": 1e6, "milliards": 1e9}
HEDGES = "environ"
CARD_WORDS = "carte"
ACKNOWLEDGEMENTS = "oui non merci d'accord"

READ_VERBS = "chercher rechercher consulter lister obtenir lire afficher"
WRITE_VERBS = "creer créer envoyer annuler supprimer ajouter enregistrer reserver réserver"
FIRST_PERSON = "mon ma mes"
