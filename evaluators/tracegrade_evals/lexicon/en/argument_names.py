"""English words in the names of tool arguments, by what they tell about the value."""

import re

from tracegrade_evals.lexicon import word_set

ID_WORDS = word_set("id uuid guid sku identifier")

# These name an identifier only after a kind of record, as in `order_number`.
NUMBER_WORDS = word_set("number no num code ref reference")
RECORDS = word_set(
    "order account tracking flight confirmation invoice ticket booking reservation policy serial case claim customer "
    "user member transaction shipment coupon promo"
)

# Identifiers that a model knows without being told.
COMMON_KNOWLEDGE = word_set("model region zone timezone locale language currency country cve cwe arxiv rfc")

# Identifiers that the caller always generates.
SINGLE_USE = word_set("idempotency correlation dedup deduplication nonce temp temporary")

# Identifiers that label the call itself.
CALL_LABELS = ({"request"}, {"trace"}, {"session"}, {"call"})

# The new name in a copy or a rename.
DESTINATIONS = ("new", "target", "destination")

# An argument's description that tells the model to make up the value.
FREE_CHOICE = re.compile(r"\b(?:generate|choose|make up|invent) (?:an?|one|any)\b|\byour (?:own )?choice\b", re.I)

# An argument that says what a call acts on.
TARGET_KEY = re.compile(r"(?:^|_)(?:id|number|ref|reference|code|path|sku|to|recipient)$|[a-z](?:Id|ID|Number)$")

# The value of a `code` argument that names a record.
RECORD_CODE = re.compile(r"[\w#./-]{1,64}|[A-Z\d -]{1,32}")

# An argument that says how the call is paid for, authorised or tracked.
MEANS_KEY = re.compile(r"payment_?(?:method|id)|card|token|idempotency|request_?id|session", re.IGNORECASE)
