"""Wording that shows how an answer puts a value forward: as an example, a quotation, a guess or a calculation."""

from tracegrade_evals.lexicon import Rule, word_set

EXAMPLE_HINT = (
    r"(?i:\b(?:e\.g\.|for (?:example|instance)|examples?:|such as|format[o:]?\b|(?:looks?|something) like"
    r"|ej\.|ejemplo|ex\.|exempl[eo]|esempio|z\. ?b\.|beispiel|bijv\.)|например|例如|例えば|比如)"
)
# Matches the text before a value. An example lasts to the end of its bracket, or else for a few values.
EXAMPLE = Rule(
    "example",
    rf"\([^()\n]*{EXAMPLE_HINT}[^()\n]*$|{EXAMPLE_HINT}[^\n)]{{0,4}}(?:[^\s)]*[^\s).](?: [0-9]+)?(?:,| or| o|, or) )*$",
    ("Which day (e.g., 3 May at ", "a code such as AB12, CD34 or ", "el código (ej. "),
    ("(e.g., AB12) and it costs ", "For example, your last order cost "),
)
# Matches the text before quotation marks.
ATTRIBUTION_BEFORE = Rule(
    "attribution_before",
    r"(?i)(?:\b(?:says|said|stat(?:e[sd]?|ing)|wr(?:ote|ites)|reads|replied|not(?:es|ed)|comment(?:s|ed)|told \w+"
    r"|according to [^.\n]*|quote[sd]?|verbatim|dice|dijo|diz|disse|dit|sagte?|schreibt|schrieb|lautet|heißt es)"
    r"(?: that)?|говорит|сказано|写着|写道|说|表示)[\s,:：*>]*$",
    ("The policy says: ", "According to the manual, ", "El contrato dice "),
    ("Just say ", "Change it from "),
)
# Matches the text after them.
ATTRIBUTION_AFTER = Rule(
    "attribution_after",
    r"^,? (?:[\pL.]+ ){0,3}(?:said|says|wrote|dijo|disse|sagte)\b",
    (" the manager said.", ", wrote Ann"),
    (" and I will go on.",),
)
# The next five match the sentence that holds a value.
TENTATIVE = Rule(
    "tentative",
    r"(?i)\b(?:typical|usual|general|common|normal|often|probabl|likely|estimat|approx|aprox|roughly|assum|suppos|might"
    r"|could|recomm?end|recomi?end|suggest|suger|consider|try\b|propos|how about|if you|suele|environ|etwa\b|ungefähr)"
    r"|~|大约|通常|建议",
    ("Delivery usually takes 4 days", "I suggest 3 pm", "Cuesta aproximadamente 20"),
    ("The fee is $4",),
)
CALCULATED = Rule(
    "calculated",
    r"(?i)\b(?:total|subtotal|sum\b|suma|gesamt|insgesamt|combined|together|in all|overall|dif+eren|remain"
    r"|leav(?:es|ing) \W|[0-9] (?:\w+ )?left\b|rest(?:o|ante)?\b|sav(?:e|ing)|additional|extra\b|more\b|less\b|net\b"
    r"|average|mean\b|after\b|until|before\b|for (?:a|the|all|both|[0-9]+|two|three|four) |week|month|annual|year"
    r"|including\b|plus\b|with (?:tax|vat|shipping|delivery|fees?|tip)\b"
    r"|nights|hours?\b|within|deadline|plazo|utc|gmt|time ?zone|(?:local|your) time)|[=×÷≈]|合计|总",
    ("That leaves $4 in all", "3 × 4 = 12", "It is 14:00 local time"),
    ("The fee is $4",),
)
TOTAL_WORDS = word_set("total subtotal sum average mean")
PRICE = Rule(
    "price",
    r"(?i)\b(?:pric|fare|fees?\b|costs?\b|preci|preço|prix|preis|prezzo|tarif|cuesta|coûte|kostet)|цена|价",
    ("The fare is $4", "El precio es 4 €"),
    ("You get $4 back",),
)
PAYMENT = Rule(
    "payment",
    r"(?i)\b(?:charg|refund|paid|pay|bill|owe|balance|back to|cobr|reembols|pag[aou]|saldo|rembours|erstatt)|退款|支付",
    ("We refunded $4", "Le cobramos 4 €"),
    ("It is worth $4",),
)
RELATIVE_DAY = Rule(
    "relative_day",
    r"(?i)\b(?:tomorrow|yesterday|next|last|days|mañana|ayer|días|demain|hier|jours|morgen|gestern|tagen?)\b|明天|昨天",
    ("It comes tomorrow, May 4",),
    ("It comes on May 4",),
)
# Matches the text before a name.
PERSON = Rule(
    "person",
    r"(?:\b(?:Mrs?|Ms|Dra?|Prof|Sra?)\.? |\b[Nn]ame[*: ]+)$",
    ("You will see Dr. ", "**Name:** "),
    ("It is in ",),
)
