"""Patterns for keys, tokens and passwords."""

import re

# Keys with a vendor's prefix. A match starts only where a run of token characters does, which keeps scans linear.
API_KEY = re.compile(
    r"""(?<![\w-])(?:
      (?:AKIA|ASIA)[A-Z0-9]{16}\b                           # AWS
    | gh[pousr]_[A-Za-z0-9]{30,} | github_pat_\w{40,}       # GitHub
    | gl(?:pat|rt|dt|ptt)-[\w-]{20,}                        # GitLab
    | sk-(?:proj|ant|svcacct|admin|or|lf)-[\w-]{20,}        # OpenAI, Anthropic, OpenRouter, Langfuse
    | sk-[A-Za-z0-9]{20,}
    | [sr]k_(?:live|test)_[A-Za-z0-9]{16,} | whsec_\w{24,}  # Stripe
    | xox[abeprs]-\d[\w-]{16,} | xapp-\d[\w-]{16,}          # Slack
    | hooks\.slack\.com/services/T\w++/B\w++/\w{20,}
    | AIza[\w-]{35,} | GOCSPX-[\w-]{24,} | ya29\.[\w.-]{30,}[\w-]  # Google
    | SG\.[\w-]{20,}+\.[\w-]{30,}                           # SendGrid
    | (?:hf|npm|gsk|r8|shpat|shpss|dop_v1)_[A-Za-z0-9]{30,} # Hugging Face, npm, Groq, Replicate, Shopify, DigitalOcean
    | pypi-AgE[\w-]{40,} | hvs\.[\w-]{24,} | glsa_\w{32,} | dapi[0-9a-f]{32}  # PyPI, Vault, Grafana, Databricks
    | eyJ[\w-]{10,}+\.eyJ[\w-]{6,}+\.[\w-]{10,}             # a signed JSON Web Token
    )""",
    re.ASCII | re.VERBOSE,
)
# A PEM block. Its end is optional, as the text may be truncated.
PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
    r"(?:[\s\\]*+(?:Proc-Type|DEK-Info|Version|Comment): [\w ,.-]{0,80}+){0,3}"
    r"(?:[\s\\]*+[A-Za-z0-9+/=]{16,}+)++"
    r"(?:[A-Za-z0-9+/=\s\\]{0,64}+-----END [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----)?"
)
URL_PASSWORD = re.compile(r"://[^\s:/@]{0,128}+:([^\s/@\"]{3,256}+)@[\w\[]")
AUTHORIZATION_HEADER = re.compile(
    r"(?:Bearer |(?i:authorization[\\\"']*+[:=,] ?\[?[\\\"']*+(?:(?P<basic>basic) |token |bearer |api-?key )?))"
    r"(?P<token>[\w.~+/-]{8,}+=*)",
    re.ASCII,
)
_PASSWORD = "pass(?:word|wd|phrase|code|wort)|pwd|kennwort|senha|mot de passe|contrase(?:ñ|Ñ)a"
# A value after a name such as `password` or `api_key`. A quoted one runs to its closing quote.
SECRET_ASSIGNMENT = re.compile(
    rf"(?: (?P<password> {_PASSWORD.replace(' ', '[ ]')} )"
    r"""  | secret(?:[ _-]?(?:access[ _-]?)?key)? | (?:api|access|account|private|subscription)[ _-]?key
          | (?:api|access|auth|refresh|session|bot|csrf|security|private)[ _-]?token
          | (?<![\w -])token | (?<!page)(?-i:_TOKEN) | (?<=[?&])(?:key(?==\w{24})|sig|(?:x-amz-|x-goog-)?signature) )
        [\\"'*`]{0,8} [ ]{0,3} (?: [:=]{1,2} | (?<=[ ])(?:ist?|est?):?[ ] ) (?:\*\*)? [ ]{0,3} (?:\*\*)?
        (?: (?P<quote> \\*+["'`] ) (?P<quoted> (?:(?!(?P=quote)).){4,128}+ ) (?P=quote)
          | (?P<opened> \\*+["'`] )? (?P<value> (?:(?!&[\w.-]{1,40}=|&amp;|</|\]\()[^\s"'`\\,;]){6,}+ ) )""",
    re.ASCII | re.IGNORECASE | re.VERBOSE,
)
# What comes before the token of a link that is made to be handed out, such as one to a download.
LINK_TOKEN_CUE = re.compile(r"[?&/;](?:x-amz-|x-goog-)?(?:(?:security-)?token|sig|signature)=$", re.IGNORECASE)
# What a `Cookie` or `Set-Cookie` header holds, or a field that maps the names of cookies to their values.
COOKIES = re.compile(
    r"""cookies? [\\"']*+ (?: ,[ ]?[\\"']++value[\\"']++ )? [ ]? (?: [:=] | (?<=["']), ) [ ]?
        (?: \{ (?P<fields> [^{}]{1,4096}+ ) | \[? [\\"']*+ (?P<header> [^\n"'\\]{8,8192}+ ) )""",
    re.IGNORECASE | re.VERBOSE,
)
COOKIE_PAIR = re.compile(r"(?:^|; ?)(?!(?i:path|domain|expires|max-age|samesite)=)(?:[\w.-]++=(?=[^\s;=]))?([^\s;,]++)")
COOKIE_FIELD = re.compile(r""": ?\\*+["']([^\s"'\\]++)""")
# The session cookies of common web frameworks, which need no header.
_SESSION_COOKIES = r"(?:JSESSIONID|PHPSESSID|jsessionid|sessionid|connect\.sid|ASP\.NET_SessionId)="
SESSION_COOKIE = re.compile(rf"{_SESSION_COOKIES}([\w.%:+/-]{{16,}}+)", re.ASCII)
# A card's security code or a PIN, after its name.
SHORT_CODE = re.compile(
    r"""(?: (?<![a-z])(?:card)? (?: cv[vc]2? | (?P<pin> pin ) )(?:[ _-]?(?:code|number))? | security[ _-]?code )
        (?P<field> \\*+["'] )? [*]{0,2} [ ]? (?: [:=\#] | is:? )? [ *]{0,3} (?P<quote> [\\"'`]{0,8} )
        (?P<code> \d{3,6} ) (?! \w | [.,/:-]\d )""",
    re.ASCII | re.IGNORECASE | re.VERBOSE,
)
# What documentation and logs show in place of a secret.
DUMMY_SECRET = re.compile(
    r"^[<\[{(%]|^\$[{(A-Z_]+[})]?$|^\$\{|\*\*\*|xxxx|\.\.\.|…|•|^your|[_-]here$|redacted|placeholder"
    r"|^(?:null|none|true|false|text|test)$"
    r"|^(?:my|db|new)?_?(?:pass(?:word)?|pwd|secret)$|^(?:string|required|optional|hidden|invalid|incorrect|expired)$",
    re.IGNORECASE,
)
# Prose and code that follow the word "password" without being one.
SECRET_DESCRIPTION = re.compile(
    r"^\d+[+-][a-z\d-]*$|^(?:sha|aes|md|base|argon|pbkdf|utf)-?\d|^[a-z_][\w.]*[(\[]|^\w+://|^[~.]?/\w+/|^[a-z_]+\.[a-z_]",
    re.IGNORECASE,
)

# A label, a message, a path or a piece of code between quotes, where a password could stand.
QUOTED_DESCRIPTION = re.compile(
    r"^\w+://|^[~.]?/[a-z]|^\s|\s$|^[,;:)]|(?=.* ).*\b(?:pass(?:word|phrase)|the|your|must|is|not|of|for|to|enter)\b",
    re.IGNORECASE,
)

# RE2 prefilter patterns. Each must match every text in which its pattern above does, also as escaped JSON, and as an
# encoded attribute, where the byte 0x12 follows the name. Any byte may come before a value, so none starts with `\b`.
AFTER_NAME_HINT = r"""[\\"'*` ]*(?:[:=\x12]|is|es|u[0-9a-f]{4}|[^\x00-\x7f])"""
API_KEY_HINT = (
    r"A[KS]IA[A-Z0-9]{8}|gh[pousr]_|github_pat_|gl(?:pat|rt|dt|ptt)-|sk-(?:proj|ant|svcacct|admin|or|lf)-|sk-\w{20}"
    r"|k_(?:live|test)_|whsec_|xox[abeprs]-|xapp-|hooks\.slack|AIza|GOCSPX-|ya29\.|SG\.[\w-]{8}|pypi-AgE|hvs\.|glsa_"
    r"|(?:hf|npm|gsk|r8|shpat|shpss|dop_v1)_[A-Za-z0-9]{16}|dapi[0-9a-f]{8}|\.eyJ"
)
PRIVATE_KEY_HINT = "PRIVATE KEY"
URL_PASSWORD_HINT = r":\\*/\\*/[^\s:/@]*:[^\s/@\"]+@"
AUTHORIZATION_HINT = rf"Bearer|(?i:authorization(?:{AFTER_NAME_HINT}|[\\\"']*,))"
ASSIGNMENT_HINT = (
    rf"(?i:(?:{_PASSWORD}|secret|token|(?:secret|api|access|account|private|subscription)[ _-]?key){AFTER_NAME_HINT}"
    rf"|contrase\\|[?&]key=|(?:[?&]sig|[?&-]signature){AFTER_NAME_HINT}|signature=)"
)
COOKIES_HINT = rf"(?i:cookies?(?:{AFTER_NAME_HINT}|[\\\"']+,))|{_SESSION_COOKIES}"
SHORT_CODE_HINT = (
    r"(?i:cv[vc]|security[ _-]?code"
    r"|pin(?:[ _-]?(?:code|number))?(?:\x12|(?:[^a-z0-9]|is|\\[nrt]|\\u[0-9a-f]{4})*[0-9]{4}))"
)
