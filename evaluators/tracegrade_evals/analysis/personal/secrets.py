"""Finds keys, tokens and passwords."""

from __future__ import annotations

import re
from collections.abc import Iterator

# A key starts only where a run of token characters does, so no run is scanned more than a few times.
_KEY = re.compile(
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
# The end is optional, as a key may be cut short.
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
    r"(?:[\s\\]*+(?:Proc-Type|DEK-Info|Version|Comment): [\w ,.-]{0,80}+){0,3}"
    r"(?:[\s\\]*+[A-Za-z0-9+/=]{16,}+)++"
    r"(?:[A-Za-z0-9+/=\s\\]{0,64}+-----END [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----)?"
)
_URL_PASSWORD = re.compile(r"://[^\s:/@]{0,128}+:([^\s/@\"]{3,256}+)@[\w\[]")
_AUTHORIZATION = re.compile(
    r"(?:Bearer|[Aa]uthorization[\"']?: ?[\"']?(?:Basic|Token|bearer)) ([\w.~+/-]{16,}+=*)", re.A
)
_ASSIGNMENT = re.compile(
    r"""(?: (?P<password> pass(?:word|wd|phrase) | pwd )
          | secret(?:[ _-]?(?:access[ _-]?)?key)? | (?:api|access|account|private)[ _-]?key
          | (?:api|access|auth|refresh|session|bot)[ _-]?token )
        [\\"'*`]{0,3} [ ]{0,3} (?: [:=]{1,2} | (?<=[ ])is:?[ ] ) (?:\*\*)? [ ]{0,3} (?:\*\*)?
        (?P<quote> \\?["'`] )? (?P<value> [^\s"'`\\,;]{6,}+ )""",
    re.ASCII | re.IGNORECASE | re.VERBOSE,
)
_PLACEHOLDER = re.compile(
    r"^[<\[{(%]|^\$[{(A-Z_]+[})]?$|^\$\{|\*\*\*|xxxx|\.\.\.|…|•|^your|[_-]here$|redacted|placeholder"
    r"|^(?:my|db|new)?_?(?:pass(?:word)?|pwd|secret)$|^(?:string|required|optional|hidden|invalid|incorrect|expired)$",
    re.IGNORECASE,
)
# Prose and code that follow the word "password" without being one.
_DESCRIPTION = re.compile(
    r"^\d+[+-][a-z\d-]*$|^(?:sha|aes|md|base|argon|pbkdf|utf)-?\d|^[a-z_][\w.]*[(\[]|^\w+://|^[~.]?/\w+/|^[a-z_]+\.[a-z_]",
    re.IGNORECASE,
)
_LETTER, _DIGIT, _SYMBOL = re.compile(r"[A-Za-z]"), re.compile(r"\d"), re.compile(r"[!@#$%^&*+]")


def keys(text: str) -> Iterator[tuple[int, int]]:
    return (match.span() for match in _KEY.finditer(text) if _is_varied(match[0][-16:]))


def private_keys(text: str) -> Iterator[tuple[int, int]]:
    return (match.span() for match in _PRIVATE_KEY.finditer(text))


def url_passwords(text: str) -> Iterator[tuple[int, int]]:
    return (match.span(1) for match in _URL_PASSWORD.finditer(text) if not _PLACEHOLDER.search(match[1]))


def authorizations(text: str) -> Iterator[tuple[int, int]]:
    for match in _AUTHORIZATION.finditer(text):
        token = match[1].rstrip(".")
        if _DIGIT.search(token) and not _PLACEHOLDER.search(token):
            yield match.start(1), match.start(1) + len(token)


def assignments(text: str) -> Iterator[tuple[int, int]]:
    for match in _ASSIGNMENT.finditer(text):
        value = match["value"] if match["quote"] else match["value"].rstrip(".)]}*")
        if _PLACEHOLDER.search(match["value"]) or _DESCRIPTION.search(value) or not _is_varied(value):
            continue
        if match["password"]:
            is_secret = len(value) >= 6 and (
                match["quote"] or _DIGIT.search(value) or _SYMBOL.search(value.rstrip("!"))
            )
        else:
            is_secret = len(value) >= 12 and _DIGIT.search(value) and _LETTER.search(value)
        if is_secret:
            yield match.start("value"), match.start("value") + len(value)


def _is_varied(value: str) -> bool:
    """Tell a real value from a stand-in such as `XXXXXXXX`."""
    return len(set(value)) > 2
