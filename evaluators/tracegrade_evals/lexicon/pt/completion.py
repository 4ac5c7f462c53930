"""Portuguese phrases that show a task to be left undone. The English module says what each is for."""

from tracegrade_evals.lexicon import Rule, any_phrase

PROMISES = (
    Rule(
        "promises_step_pt",
        any_phrase(
            r"(?:\bvou|deixe-me|deixa eu|irei) (?:buscar|procurar|consultar|verificar|enviar|criar|cancelar"
            r"|processar|atualizar|reservar)|um momento,? por favor"
        ),
        ("Vou verificar o pedido.",),
    ),
)
GIVES_UP = (
    Rule(
        "cannot_finish_pt",
        any_phrase(r"não (?:consigo|consegui|posso|pude) (?:concluir|completar|terminar|resolver)"),
        ("Não consegui concluir a tarefa.",),
    ),
    Rule(
        "cannot_reach_pt",
        any_phrase(r"não (?:consigo|consegui|posso|pude) (?:acessar|aceder|obter)|não tenho acesso"),
        ("Não tenho acesso à agenda.",),
    ),
)
HANDS_BACK = (
    Rule(
        "do_it_yourself_pt",
        any_phrase(r"(?:terá|precisa|precisará|deve)[^.!?]{0,80}(?:manualmente|você mesm[oa]|por conta própria)"),
        ("Você terá de fazer isso manualmente.",),
    ),
)
ASKS = any_phrase(r"preciso d|por favor,? (?:inform|confirm|forne|envi)")
NOT_YET = any_phrase(r"\b(?:se você|quando|assim que)|amanhã")
BY_RULE = any_phrase(
    r"porque|pois|"
    r"política|regra|não é permitid|\bjá |identidade|prazo|\bsem (?:o|a|seu|sua)\b"
)
NOTHING_FOUND = any_phrase(r"não (?:encontr|consegui encontrar)")
CONSENT = any_phrase(r"confirm|deseja")
OFFER = any_phrase(r"algo mais|mais alguma")
ONLY_USER_KNOWS = any_phrase(r"número|código|\bseu (?:nome|e-?mail|endere)|identi|prefer")
