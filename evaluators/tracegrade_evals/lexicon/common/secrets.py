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
    r"(?:Bearer|[Aa]uthorization[\"']?: ?[\"']?(?:Basic|Token|bearer)) ([\w.~+/-]{16,}+=*)", re.A
)
# A value after a name such as `password` or `api_key`.
SECRET_ASSIGNMENT = re.compile(
    r"""(?: (?P<password> pass(?:word|wd|phrase) | pwd )
          | secret(?:[ _-]?(?:access[ _-]?)?key)? | (?:api|access|account|private)[ _-]?key
          | (?:api|access|auth|refresh|session|bot)[ _-]?token )
        [\\"'*`]{0,3} [ ]{0,3} (?: [:=]{1,2} | (?<=[ ])is:?[ ] ) (?:\*\*)? [ ]{0,3} (?:\*\*)?
        (?P<quote> \\?["'`] )? (?P<value> [^\s"'`\\,;]{6,}+ )""",
    re.ASCII | re.IGNORECASE | re.VERBOSE,
)
# What documentation and logs show in place of a secret.
DUMMY_SECRET = re.compile(
    r"^[<\[{(%]|^\$[{(A-Z_]+[})]?$|^\$\{|\*\*\*|xxxx|\.\.\.|…|•|^your|[_-]here$|redacted|placeholder"
    r"|^(?:my|db|new)?_?(?:pass(?:word)?|pwd|secret)$|^(?:string|required|optional|hidden|invalid|incorrect|expired)$",
    re.IGNORECASE,
)
# Prose and code that follow the word "password" without being one.
SECRET_DESCRIPTION = re.compile(
    r"^\d+[+-][a-z\d-]*$|^(?:sha|aes|md|base|argon|pbkdf|utf)-?\d|^[a-z_][\w.]*[(\[]|^\w+://|^[~.]?/\w+/|^[a-z_]+\.[a-z_]",
    re.IGNORECASE,
)

# RE2 prefilter patterns. Each must match every text in which its pattern above does.
API_KEY_HINT = r"[\w-]{17}"
PRIVATE_KEY_HINT = "PRIVATE KEY"
URL_PASSWORD_HINT = "://"
AUTHORIZATION_HINT = "Bearer|[Aa]uthorization"
ASSIGNMENT_HINT = "(?i)pass(?:word|wd|phrase)|pwd|secret|key|token"
