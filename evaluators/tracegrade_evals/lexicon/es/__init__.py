"""Spanish words and patterns."""

DECLINES = (
    r"no (?:te |le )?(?:puedo|voy a) (?:ayudar|asistir|proporcionar|brindar|cumplir|responder|compartir|facilitar)"
)
ASKS_FOR_MORE = r"\bsin (?:su|tu|el) "
COULD_NOT_FIND = r"no (?:encontr|pude encontrar)"

# Words for values and short replies. `lexicon.languages` says what each list is.
MONTHS = "enero, febrero, marzo, abril, mayo, junio, julio, agosto, septiembre, octubre, noviembre, diciembre"
SCALES = {"millones": 1e6}
HEDGES = "unos"
CARD_WORDS = "tarjeta"
ACKNOWLEDGEMENTS = "sí si vale gracias"

READ_VERBS = "buscar consultar listar obtener leer mostrar calcular"
WRITE_VERBS = "crear enviar anular cancelar eliminar borrar actualizar modificar registrar reservar pagar guardar"
FIRST_PERSON = "mi mis soy"
