"""Conventional field names in tools' JSON results. Unless noted, they are in lower case, without separators."""

import re

from tracegrade_evals.lexicon import word_set

STATE_KEYS = word_set("status state result outcome")
ERROR_KEYS = word_set("error errors err errormessage errormsg errorcode exception iserror")
SUCCESS_KEYS = word_set("success succeeded successful ok")
HTTP_KEYS = word_set("status statuscode httpstatus")
EXIT_KEYS = word_set("exitcode returncode exitstatus exit rc code")
MESSAGE_KEYS = word_set("message msg detail reason")

# All that an error response may hold.
ENVELOPE_KEYS = MESSAGE_KEYS | {"code", "status", "type", "title", "details", "requestid", "traceid", "timestamp"}

# Each answer that a check can give, with the stem that shows it in a tool's name.
VERDICT_KEYS = {
    "verified": "verif",
    "identityverified": "verif",
    "verification": "verif",
    "verificationstatus": "verif",
    "valid": "valid",
    "authenticated": "auth",
    "authorized": "auth",
    "authorised": "auth",
    "approved": "approv",
    "allowed": "allow",
    "eligible": "eligib",
    "confirmed": "confirm",
    "match": "match",
    "matched": "match",
    "passed": "pass",
}

# Keys, as written, under which a framework wraps a tool's real result.
WRAPPER_KEYS = ("result", "output", "response", "structuredContent", "content", "text")

# A key, as written, that holds a record's id.
RECORD_KEY = re.compile(r"^id$|(?<!request)(?<!trace)(?:_id|Id)$")

ROW_COUNT_KEYS = word_set("rowsaffected affectedrows rowcount matchedcount deletedcount")

# Keys under which an API returns the record.
PAYLOAD_KEYS = word_set("data result response body")

# The last word in the name of a field, or a tool, that gives a record's status.
STATUS_WORDS = word_set("status state")

# Keys, as written, that differ in every reply, whether or not anything has changed.
VOLATILE_KEYS = word_set(
    "request_id requestId trace_id traceId timestamp elapsed elapsed_ms latency_ms duration_ms took"
)

# Keys, as written, under which a result says that something was changed.
CHANGE_KEYS = word_set("rows_affected rowsAffected affected_rows affectedRows inserted_id insertedId deletedCount")
