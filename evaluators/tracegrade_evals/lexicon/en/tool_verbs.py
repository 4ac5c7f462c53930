"""English words that tell whether a tool reads or writes, as they stand in its name or open its description."""

from tracegrade_evals.lexicon import word_set

READ_VERBS = (
    "get list search find lookup look read fetch query retrieve describe view show think calculate compute grep "
    "browse locate estimate inspect consult count analyze analyse summarize summarise compare explain preview "
    "ls glob recall"
)
WRITE_VERBS = (
    "create update delete add remove write save send cancel mark replace set modify edit insert upsert append put "
    "patch move rename reserve reschedule rebook pay buy sell submit register enroll enrol subscribe unsubscribe "
    "invite share publish deploy install uninstall restart reboot start stop kill terminate enable disable activate "
    "deactivate suspend resume freeze unfreeze unlock unblock grant revoke approve reject assign unassign reset "
    "restore upgrade downgrade renew withdraw upload erase purge wipe drop clear close resolve notify reply forward "
    "escalate apply redeem reimburse make place emit toggle rotate revert rollback provision attach detach"
)

# Verbs that write, unless another word shows them to be the thing that is read or acted on, as in `order_status`.
WRITES_OR_NOUNS = word_set(
    "order email mail message text refund book transfer post schedule charge bill credit debit deposit return "
    "exchange purchase issue file record store log commit push merge release change archive lock block pause "
    "checkout ship dispatch wire request process copy export import"
)
READS_OR_NOUNS = word_set("list view")

# Verbs that read, unless the description or a hint says otherwise.
USUALLY_READS = word_set("check load quote track download")
WRITE_PHRASES = frozenset(
    tuple(phrase.split("_"))
    for phrase in word_set("check_in check_out top_up sign_up roll_back turn_on turn_off switch_on switch_off")
)
# What is checked in or out. With another object, as in `check_in_stock`, "check" stands alone.
CHECKED_IN = word_set("patient guest passenger visitor attendee customer user bag book cart branch")

# What can be loaded without anything being read.
MONEY = word_set("funds fund money cash credit credits card wallet balance")

# A name that has no clear verb, and ends with one of these, is that of a lookup.
INFORMATION = word_set(
    "status state details detail history info information summary balance availability stats forecast weather policy"
)

CONJUNCTIONS = word_set("and or then")
PREPOSITIONS = word_set("by for of from")
ARTICLES = word_set("a an the")

# Words that come before a description's verb, and further verbs that open that of a lookup.
DESCRIPTION_FILLERS = word_set("this a the tool function endpoint use used it to that for can will allows lets you")
DESCRIBES_READING = word_set("return provide give check display")
