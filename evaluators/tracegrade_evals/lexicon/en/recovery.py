"""Rules that tell a tool that broke from one that said no, and find an answer's question to the user."""

from tracegrade_evals.lexicon import Rule

# Runtimes write these in English, whatever the language of the product. They match errors in lower case.
BREAKAGES = (
    Rule(
        "crash",
        r"\b(?:type|attribute|name|index|import|syntax|reference|runtime|os|io|zerodivision|memory)error\b"
        r"|nullpointer|nullreference|nonetype|has no attribute|not supported between|unexpected keyword"
        r"|is not (?:defined|a function|callable|iterable)|cannot read propert|segmentation fault|\bpanic:",
        ("typeerror: x is undefined", "'list' object has no attribute 'get'", "java.lang.nullpointerexception"),
        ("valueerror: no such room", "error: la factura no existe"),
    ),
    Rule(
        "no_cause",
        r"went wrong|\b(?:unknown|unexpected) (?:error|exception)",
        ("sorry, something went wrong", "unknown error"),
        ("unknown customer",),
    ),
)

ALREADY_THERE = Rule(
    "already_there",
    r"\balready (?:exists?|present|in|a member|registered|installed)\b",
    ("directory already exists", "this address is already in the group"),
    ("the parcel has already shipped",),
)

REQUESTS = (
    Rule(
        "question_mark",
        r"[?？؟\x{37e}\x{55e}\x{1367}](?:$|[^\w=&])|か。",
        ("Wie lautet die Nummer?", "请问订单号是多少？", "番号を教えていただけますか。"),
        ("See example.org/help?topic=1",),
    ),
    Rule(
        "request",
        r"(?i)\bplease (?:confirm|provide|check|double|choose|share|send|give|tell|verify|enter)\b"
        r"|\b(?:could|can) you\b|\bI(?:['’]ll| will)? (?:also |still )?need (?:your|the|an?)\b",
        ("Please check the spelling.", "I'll need your postcode."),
        ("I need to look it up first.",),
    ),
)

OFFERS_MORE = Rule(
    "offers_more",
    r"(?i)(?:any|some)thing else|any other (?:question|thing)|how (?:else )?(?:can|may) i",
    ("Anything else?",),
    ("Do you have another address?",),
)
