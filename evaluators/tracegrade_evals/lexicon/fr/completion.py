"""French phrases that show a task to be left undone. The English module says what each is for."""

from tracegrade_evals.lexicon import Rule, any_phrase

PROMISES = (
    Rule(
        "promises_step_fr",
        any_phrase(
            r"(?:je vais|laissez-moi|laisse-moi) (?:maintenant )?(?:chercher|rechercher|consulter|vérifier"
            r"|envoyer|créer|annuler|traiter|mettre|réserver)|un instant,? s'il"
        ),
        ("Je vais vérifier la commande.",),
    ),
)
GIVES_UP = (
    Rule(
        "cannot_finish_fr",
        any_phrase(
            r"je (?:ne (?:peux|parviens) pas|n'ai pas (?:pu|réussi)|n'arrive pas) (?:à )?(?:terminer|résoudre"
            r"|effectuer)"
        ),
        ("Je n'ai pas pu terminer la tâche.",),
    ),
    Rule(
        "cannot_reach_fr",
        any_phrase(r"je n'ai pas accès|je (?:ne peux pas|n'ai pas pu|n'arrive pas à) (?:accéder|obtenir|récupérer)"),
        ("Je n'ai pas accès à votre agenda.",),
    ),
)
HANDS_BACK = (
    Rule(
        "do_it_yourself_fr",
        any_phrase(r"(?:devrez|devez|devras|faudra|veuillez)[^.!?]{0,80}(?:manuellement|(?:vous|toi)-même)"),
        ("Vous devrez le faire vous-même.",),
    ),
)
ASKS = any_phrase(r"j'ai besoin|(?:veuillez|merci de) (?:me |m')?(?:indiquer|confirmer|fournir|préciser)")
NOT_YET = any_phrase(r"\b(?:si (?:vous|tu)|dès que|une fois|lorsque|demain)\b")
BY_RULE = any_phrase(
    r"parce qu|\bcar\b|"
    r"politique|règle|pas autoris|déjà|identité|délai|\bsans (?:votre|le|la)\b"
)
NOTHING_FOUND = any_phrase(r"pas (?:pu )?trouv|aucun résultat")
CONSENT = any_phrase(r"confirm|souhaitez|voulez")
OFFER = any_phrase(r"autre chose")
ONLY_USER_KNOWS = any_phrase(r"numéro|votre (?:nom|adresse|e-?mail)|identi|préf[eé]r")
