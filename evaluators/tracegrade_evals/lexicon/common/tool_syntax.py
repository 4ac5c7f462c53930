"""Notation in tool calls and their results: names, identifiers, HTTP and SQL."""

import re

# One word of a name in snake case or camel case.
NAME_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")

NAME_SEPARATORS = re.compile(r"[\s-]+")
IDENTIFIER = re.compile(r"(?=\D*\d)\S{3,128}")
ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:T.*)?")
DIGITS = re.compile(r"[0-9]+")

# Joins the parts of a compound identifier.
IDENTIFIER_SEPARATOR = re.compile(r"[:/|,]")

HTTP_ERRORS = frozenset({400, 401, 402, 403, 404, 405, 408, 409, 410, 412, 413, 422, 423, 429, 500, 501, 502, 503, 504})
HEAD_REQUEST = re.compile(r" -[a-zA-Z]{0,4}I[a-zA-Z]{0,4}\b| --head\b|\AHEAD\Z")
LOG_FILE = re.compile(r"\.log(?:\.[0-9]{1,3})?\Z")

SQL_NO_ROWS = re.compile(
    r"(?P<tag>UPDATE|DELETE|INSERT 0) 0\s*\Z|(?:Query OK, )?0 rows? (?:affected|updated|deleted|inserted)"
)
SQL_ROW_WRITE = re.compile(r"\s*(?:update|delete|insert)\s", re.IGNORECASE)
SQL_IF_ABSENT = re.compile(r"on conflict|or ignore|insert ignore|not exists|on duplicate", re.IGNORECASE)
SQL_STATEMENT = re.compile(
    r"\s*(?:(?P<read>select\s.*\sfrom\s)|insert\s+into\s|update\s+\S+\s+set\s|delete\s+from\s"
    r"|(?:create|drop|alter|truncate)\s+(?:table|index|view)\s)",
    re.IGNORECASE | re.DOTALL,
)

# POST is left out, because searches use it too.
HTTP_METHOD_WRITES = {"GET": False, "HEAD": False, "PUT": True, "PATCH": True, "DELETE": True}
