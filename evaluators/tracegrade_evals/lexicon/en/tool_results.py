"""English words and patterns by which a tool's result says how the call went."""

import re

from tracegrade_evals.lexicon import word_set

# A key press or a scroll moved nothing.
STUCK = word_set("no not nothing already unchanged end bottom top cannot unable blocked")
STUCK_PHRASES = ("can t", "couldn t", "didn t", "moved false", "scrolled false", "changed false")

# The start of a text that reports an error.
FAILURE_TEXT = re.compile(
    r"""[\s\[*❌]{0,8}(?:
      (?:(?:tool|api|http|internal|server|unexpected|fatal|validation)[ ]){0,2}
        (?:error|exception|failure|failed)(?:[ ]?[:\]!]|[ ]-[ ]|\.?\s*$|[ ]\(?[45]\d\d\b)
    | error[ ](?:code:|while|when|during|occurred|executing|calling|invoking|running|fetching|processing)
    | (?-i:[\w.]{1,80}(?:Error|Exception))[:(]
    | an?[ ](?:\w{1,20}[ ])?(?:error|exception)[ ](?:has[ ])?occurred
    | traceback[ ]\(most | (?:failed|unable)[ ]to[ ] | could[ ]not[ ]
    | (?:\w{1,20}[ ]){1,2}(?:failed|timed[ ]out)(?:[:!]|\.?\s*$|[ ](?:after|with|because|due)\b)
    | (?:permission|access)[ ]denied | (?:unauthorized|forbidden|service[ ]unavailable)(?:[:.]|\s*$)
    | http(?:/\d(?:\.\d)?)?[ ][45]\d\d\b(?![\s\S]{0,2000}\nhttp/[\d.]{1,3}[ ]2)
    | (?:status(?:[ ]code)?:?[ ])?[45]\d\d[ ](?:bad[ ]|unauthorized|forbidden|not[ ]found|too[ ]many|internal
        |service[ ]un|payment[ ]required|conflict\b|unprocessable|gateway[ ]time|method[ ]not|precondition[ ]failed)
    | (?-i:fatal:[ ]) | (?:/bin/)?(?:ba|z)?sh:[ ][^\n]{0,80}(?:not[ ]found|permission[ ]denied)
    | \{\s*["']error["']:\s*["'](?!none|null)\w
    )""",
    re.IGNORECASE | re.VERBOSE,
)

# The start of a text that answers no.
DENIAL_TEXT = re.compile(
    r"\s{0,8}(?:(?:false|no|no[ _]match|mismatch|denied|declined|rejected)\.?\s*$|(?:\w{1,20} ){0,3}"
    r"(?:(?:not|not be) (?:verified|authori[sz]ed|authenticated|approved|eligible|valid|found)|unverified)\b)",
    re.IGNORECASE,
)

# The start of a message that reports success.
SUCCESS_TEXT = re.compile(
    r"(?:(?!not |already )\w{1,20} ){0,2}(?:ok|success\w{0,5}|created|added|saved|updated|booked|sent)\b", re.IGNORECASE
)

# Values of a status field, in lower case and without separators.
FAILED_STATES = word_set("error failed failure fail timeout timedout unauthorized forbidden")
DENIED_STATES = word_set("denied declined rejected unverified notverified invalid notfound nomatch mismatch")
BAD_STATES = FAILED_STATES | DENIED_STATES
WAITING_STATES = word_set("pending queued running inprogress processing waiting")

# The commonest successes, exactly as written.
GOOD_STATES = ("ok", "success", "OK", "SUCCESS")

# Values of an error field that mean there was none.
NO_ERROR = frozenset({"", "none", "null", "false", "0", "ok", "success", "noerror", "n/a"})

FALSE_WORDS = ("false", "no")

# Flags that tell whether any write took effect, whatever its verb.
GENERIC_FLAGS = word_set("saved created accepted applied submitted stored written")

# Flags that are false when the record was already as it should be.
IDEMPOTENT_FLAGS = word_set("changed modified")

# The status of a new record that was turned down.
REJECTED_STATES = word_set("rejected declined denied refused failed failure error")

# Words in the name of a number or a list that does not count work done.
NOT_PROGRESS = word_set("requested failed rejected errors status code ms duration")

# A result that explains why nothing changed, or not yet.
NOTHING_TO_DO = re.compile(
    r"already|unchanged|up.to.date|no.?changes?|no.?op\b|dry.?run|queued|scheduled|pending|draft"
)

# Keys that hold the payment which a purchase made.
CHARGE_KEYS = ("payment", "charge", "transaction")

# An error, in lower case, that blames the service.
OUTAGE = re.compile(
    r"timed? ?out|deadline|(?:service|server|temporarily|currently)(?: is)? unavailable|connect|network|internal|"
    r"rate.?limit|too many|quota|overload|gateway|upstream|traceback|try again later|(?<![\w$.,-])(?:50[0-4]|429)\b"
)

# An error, in lower case, that blames the request.
REJECTION = re.compile(
    r"not.?found|no such|no \w{1,20} found|does ?n.t exist|unknown|invalid|incorrect|missing|require[ds]|must|should|"
    r"cannot be|can.t be|not.?(?:available|allowed|eligible|enough|valid)|does not|insufficient|declined|expired|"
    r"already|ambiguous|mismatch|exceed|out of stock|sold out|\b(?:404|409|422)\b"
)

# An error that creating the record would put right.
MISSING_RECORD = re.compile(r"not.?found|no such|does ?n.t exist|does not exist|enoent")

# What a lookup says of a record that was deleted.
GONE = re.compile(r"not.?found|no such|does ?n.t exist|does not exist|\b404\b", re.IGNORECASE)

# Words in a status that keep it from confirming a write.
NOT_DONE = word_set("not no never t be false pending failed declined rejected denied draft cancelled canceled")

# Prefixes of a status field that does not hold the present status.
NOT_CURRENT = ("previous", "old", "requested", "desired")
