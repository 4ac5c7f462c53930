"""Spanish phrases that show a task to be left undone. The English module says what each is for."""

from tracegrade_evals.lexicon import Rule, any_phrase

PROMISES = (Rule("promises_step_es", any_phrase(r"(?:voy a|déj[ae]me|permít[ae]me|procederé a|procedo a) (?:buscar|consultar|revisar|comprobar"
    r"|verificar|enviar|crear|cancelar|procesar|actualizar|reservar)|un momento,? por favor"), ("Déjame consultar el pedido.",)),)
GIVES_UP = (Rule("cannot_finish_es", any_phrase(r"no (?:puedo|pude|he podido|logré) (?:completar|terminar|acceder|obtener|resolver)|no tengo acceso"
    r"|me rindo"), ("No he podido completar la tarea.",)),)
HANDS_BACK = (Rule("do_it_yourself_es", any_phrase(r"(?:tendrás?|tienes? que|debes?|deberás?)[^.!?]{0,80}(?:manualmente|(?:tú|usted) mism[oa])"), ("Tendrás que hacerlo tú mismo.",)),)
ASKS = any_phrase(r"necesito|por favor,? (?:indi|confirm|proporc|env|d[ií])|ind[ií](?:ca|que)me")
NOT_YET = any_phrase(r"\b(?:si|cuando|una vez|en cuanto|mañana)\b")
BY_RULE = any_phrase(r"política|norma|no (?:se )?permit|\bya (?:fue|ha|está|se)|verific|identidad|plazo|\bsin (?:su|tu|el"
    r"|la)\b|requisito")
NOTHING_FOUND = any_phrase(r"no (?:se )?(?:encontr|pude encontrar|he encontrado)")
CONSENT_OR_OFFER = any_phrase(r"confirm|algo más|alguna otra|desea|quieres?")
