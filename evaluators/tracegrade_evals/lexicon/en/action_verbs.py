"""English verbs for what tools do, grouped by the kind of action."""

from tracegrade_evals.lexicon import word_set

FIND = "find"
CHANGE = "change"

# A verb may be of several kinds.
VERBS_BY_KIND = {
    FIND: "find get fetch retrieve locate look lookup search read query list load pull check view",
    CHANGE: "update modify change edit set amend adjust correct upgrade downgrade switch move reschedule rebook rename "
    "replace swap add remove apply extend reset patch assign save modification mark",
    "cancel": "cancel cancellation void terminate revoke unsubscribe stop end",
    "delete": "delete remove erase purge drop clear wipe deletion removal",
    "book": "book reserve schedule arrange reservation appointment",
    "create": "create add open file raise log register insert generate make schedule enroll subscribe",
    "buy": "buy purchase place order checkout",
    "send": "send email mail message notify forward text dispatch deliver invite post share reply inform notification",
    "refund": "refund reimburse credit reverse return",
    "exchange": "exchange swap replace",
    "pay": "pay charge bill transfer wire send move debit settle payment deposit withdraw",
    "save": "save write store record upload commit export",
    "deploy": "deploy release publish push ship launch merge install deployment",
    "restart": "restart reboot start run execute trigger",
    "enable": "enable activate unlock unblock restore reactivate grant approve renew",
    "disable": "disable deactivate lock block freeze suspend pause",
    "close": "close resolve archive",
    "verify": "verify authenticate validate verification",
    "escalate": "escalate transfer connect handoff escalation",
}

IRREGULAR_PAST = {
    "sent": "send",
    "resent": "send",
    "paid": "pay",
    "made": "make",
    "bought": "buy",
    "found": "find",
    "wrote": "write",
    "written": "write",
    "froze": "freeze",
    "frozen": "freeze",
    "withdrew": "withdraw",
    "withdrawn": "withdraw",
    "built": "build",
    "sold": "sell",
    "ran": "run",
    "set": "set",
    "reset": "reset",
    "put": "put",
}

# Removed to make a stem.
ENDINGS = ("ing", "ed", "s")

# Stems that are the object, not the verb, when another verb follows.
ALSO_NOUNS = ("order", "email", "messag", "fil", "payment", "reservation")

# Stems that leave it to their object to say what is done.
LIGHT_VERBS = ("plac", "run", "execut")

# Kinds of action that make a new record, and those that charge for it.
CREATING_KINDS = word_set("create buy book pay send refund deploy")
CHARGING_KINDS = word_set("buy book pay")

# Stems of verbs, by what they do.
SUBMITS = ("submit", "request")
REJECTS = ("reject", "declin", "deni")
CHANGES_ROWS = ("updat", "delet", "insert")
REASONS = ("think", "calculat")
SEARCHES = ("search", "find")

# Kinds whose verbs all mean the same.
KINDS_OF_SYNONYMS = word_set("cancel delete book disable close")

# Stems of incidental tools, which are never what the user asked for.
INCIDENTAL = word_set("log track trac wait sleep")

# Stems of tools that may read or write, depending on their arguments.
RUNS_ANYTHING = word_set("run execut")

# Kinds of action after which someone may get in touch.
KINDS_THAT_BRING_CONTACT = word_set("create escalate send book")

KINDS_ON_EXISTING_RECORDS = word_set("cancel delete refund change")

# Kinds whose verbs have many uses besides a tool's: an agent also adds, creates and writes things in its answer.
VAGUE_KINDS = word_set("change create save restart close verify")

# Stems that mean the same change, and stems of what cannot be done in words alone.
EDITS = word_set("updat modifi chang edit amend")
NEED_A_TOOL = word_set("cancel refund book reserv pai send transfer deploi")
