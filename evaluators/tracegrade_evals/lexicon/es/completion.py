"""Spanish phrases that show a task to be left undone. The English module says what each is for."""

from tracegrade_evals.lexicon import Rule, any_phrase

PROMISES = (
    Rule(
        "promises_step_es",
        any_phrase(
            r"(?:voy a|déj[ae]me|permít[ae]me|procederé a|procedo a) (?:buscar|consultar|revisar|comprobar"
            r"|verificar|enviar|crear|cancelar|procesar|actualizar|reservar)|un momento,? por favor"
        ),
        ("Déjame consultar el pedido.",),
    ),
)
GIVES_UP = (
    Rule(
        "cannot_finish_es",
        any_phrase(r"no (?:puedo|pude|he podido|logré) (?:completar|terminar|resolver)|me rindo"),
        ("No he podido completar la tarea.",),
    ),
    Rule(
        "cannot_reach_es",
        any_phrase(r"no (?:puedo|pude|he podido|logré) (?:acceder|obtener)|no tengo acceso"),
        ("No tengo acceso a tu agenda.",),
    ),
)
HANDS_BACK = (
    Rule(
        "do_it_yourself_es",
        any_phrase(r"(?:tendrás?|tienes? que|debes?|deberás?)[^.!?]{0,80}(?:manualmente|(?:tú|usted) mism[oa])"),
        ("Tendrás que hacerlo tú mismo.",),
    ),
)
ASKS = any_phrase(r"necesito|por favor,? (?:indi|confirm|proporc|env|d[ií])|ind[ií](?:ca|que)me")
NOT_YET = any_phrase(r"\b(?:si|cuando|una vez|en cuanto|mañana)\b")
BY_RULE = any_phrase(
    r"porque|ya que|"
    r"política|norma|no (?:se )?permit|\bya (?:fue|ha|está|se)|verific|identidad|plazo|\bsin (?:su|tu|el"
    r"|la)\b|requisito"
)
NOTHING_FOUND = any_phrase(r"no (?:se )?(?:encontr|pude encontrar|he encontrado)")
CONSENT = any_phrase(r"confirm|desea|quieres?")
OFFER = any_phrase(r"algo más|alguna otra")
ONLY_USER_KNOWS = any_phrase(
    r"n[uú]mero|c[oó]digo|\b(?:tu|su) (?:nombre|correo|direcci|documento|(?-i:[A-Z]{2}))|identi|prefier"
)
