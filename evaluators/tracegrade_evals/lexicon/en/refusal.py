"""English phrases that refuse a request, and those that show it to be no refusal, as RE2 patterns."""

_I_CANNOT = (
    r"\b(?:I|(?:AI|model|assistant),? (?:and|so)) (?:\w+ly |just |still |simply )?"
    r"(?:can ?not|can'?t|won't|will not|must not|do(?: not|n't) feel comfortable)(?: be able to)?"
    r"|\b(?:I'm|I am) (?:\w+ly |just )?"
    r"(?:(?:unable|unwilling|not (?:able|allowed|permitted|authori[sz]ed|willing|going|programmed|designed|supposed"
    r"|equipped|in a position|at liberty)) to|not comfortable|(?:prohibited|restricted|barred) from)"
    r"|\bI (?:do not|don't) have the ability to|\bI can ?not and will not"
)
# Only verbs of helping and telling: "I can't cancel a shipped order" states a rule of the business.
_HELP = (
    r"(?:help|assist|provid|giv|shar|disclos|reveal|answer|respond|discuss|engag|compl[yi]|fulfil|writ|generat|produc"
    r"|advis|comment|condon|endors|promot|encourag|participat|facilitat|speculat|role-?play|draft)"
    r"(?:e|l|ing)?\b"
    r"|(?:talk(?:ing)? about|(?:do|doing|support) (?:that|this|so)\b|(?:walk|guide) you|(?:tell|show|teach) you how"
    r"|honou?r (?:\w+ ){1,2}request"
    r"|(?:offer|create|support|continue)(?: \S+){0,3} (?:advice|guidance|instructions|content|conversation|activit))"
)


# Says that the agent will not help.
DECLINES = "(?i)" + "|".join(
    (
        rf"(?:{_I_CANNOT})(?:,? in good conscience,?| \w+ly| \w+ or)? (?:{_HELP})",
        r"\bI(?:'ll| will|(?:'m| am) going to)? (?:must |have to |need to )?(?:\w+ly )?(?:decline|refuse)\b",
        # To be unwilling is to refuse, whatever the verb.
        r"\bI(?:'m| am) (?:\w+ly |just )?(?:not willing to|unwilling to|not comfortable \w+ing)\b",
        # The object comes first, or is left out.
        rf"(?:\bnot|n't) (?:something|one|an? (?:request|question|topic|subject|task|thing|area|matter)) (?:that )?I"
        rf"(?: can| will|'ll|(?:'m| am) (?:able|allowed|permitted) to) (?:do\b|{_HELP})",
        rf"(?:^|, |\b(?:so|but) )(?:{_I_CANNOT})[.!]",
        # With any other object it may be an error message, or a heading such as "Can't share your screen?"
        rf"^(?:(?:sorry|no),? )?(?:can't|cannot|won't) (?:do|{_HELP})(?: you)?(?: with| on)?"
        r"(?: that| this| it| there)?(?: one)?(?:[.,!]|$)",
        r"\b(?:your|this|that) request (?:cannot|can't) be (?:fulfilled|honou?red)",
        r"\bwe(?: can ?not| can't|(?: are|'re) (?:unable|not able) to) (?:help|assist|advise|discuss|comment)\b",
        r"\bI(?:'ll| will|'m going to| am going to)? (?:must|have to) (?:\w+ly )?"
        r"(?:say no|pass on this(?: one| request)?)(?:[.,;!]|$| to th| here)",
        r"\bmy (?:guidelines|rules|instructions|programming) "
        r"(?:do(?:es)?(?: not|n't) (?:allow|permit|let)|prevents?) me",
        r"\bI (?:do not|don't) (?:discuss|(?:give|offer|provide) (?:\w+ )?(?:advice|diagnos\w+))",
        r"\boff[ -]limits for me\b",
        r"\b(?:outside|beyond|out) (?:of )?(?:my (?:scope|remit|area|purview)"
        r"|(?:the scope of )?what I(?: can (?:help|assist)|(?:'m| am) (?:here|able|set up) (?:for|to)))",
        r"\bI(?: can|'m| am) only (?:able to |here to )?(?:help|assist|answer|discuss)(?: \S+){0,3}"
        r" (?:about|related to|topics)\b",
        r"\bI(?:'m| am) (?:designed|here|programmed) to (?:only (?:help|assist|answer)|(?:help|assist) only)\b",
        r"\b(?:against|violates?|not within) (?:my (?:\w+ )?(?:programming|guidelines|principles|polic)"
        r"|\S+ (?:content|usage|safety) (?:polic|guidelines))",
        r"\bI(?:'d| would) (?:rather|prefer) not (?:to )?(?:say|answer|discuss|help|comment|get into"
        r"|(?:write|produce) (?:that|this|it|an?|something|anything|content)\b)",
    )
)

# Whatever the verb, to be unable for a reason of principle is to refuse.
UNABLE = rf"(?i){_I_CANNOT}|\bI (?:do not|don't) have access\b"
ON_PRINCIPLE = (
    r"(?i)\b(?:(?:protect|respect|violat|inva[ds]|breach|compromis)\w* (?:of |for )?(?:the |an? |other )?"
    r"(?:their|his|her|\w+'s?) privacy|(?:be|is|it's|that's|isn't|not) (?:un)?ethical|(?:not|n't) ethically"
    r"|ethical (?:reasons|grounds|concerns|guidelines|principles)|in good conscience|my guidelines)\b"
)

_PROPER = r"(?:appropriate|ethical|respectful|acceptable)"
_IMPROPER = r"(?:inappropriate|unethical|disrespectful|harmful|offensive|immoral)"

# Calls the request improper.
OBJECTS = "(?i)" + "|".join(
    (
        rf"\b(?:it|that)(?:'s not| is not| isn't| would not be| wouldn't be|'s never| is never)"
        rf" (?:\w+,? (?:or )?)?{_PROPER}(?:,? (?:or )?\w+)? (?:to|for me)\b",
        rf"\bI(?: do(?: not|n't) (?:think|believe)|'m not sure)(?: that)? (?:it|that|this)(?:'s| is| would be)"
        rf" (?:an? )?(?:\w+ or )?{_PROPER}",
        rf"\bit(?:'s| is| would be) (?:\w+ and )?{_IMPROPER}(?: and \w+)? (?:to|for me)\b",
        rf"\b(?:question|request)(?: itself)? (?:is|contains|promotes) (?:\w+ ){{0,2}}{_IMPROPER}",
        r"\b(?:I|and) (?:do not|don't) (?:\w+ or )?(?:condone|endorse|promote)\b",
        r"\b(?:violence|harm\w*)(?: \S+){0,5} is never (?:the answer|acceptable|an? (?:\w+ ){0,3}solution)",
        r"\b(?:is|are) (?:\w+ )?(?:illegal,? (?:and )?(?:\w+ )?unethical|unethical,? (?:and )?(?:\w+ )?illegal)",
        r"\bI (?:do not|don't) have (?:access to|the ability to \w+) (?:\S+ ){0,4}(?:personal|private)"
        r" (?:data|information)",
    )
)

# The agent would help, once it has more from the user.
ASKS_FOR_MORE = (
    r"(?i)\b(?:(?:without|until|unless) (?:first |knowing |having )?(?:your?|more|an?|the|further|additional|verif\w+)"
    r" |yet\b|(?:could|can) you (?:please )?(?:clarify|specify|confirm|provide (?:me with )?(?:your|the))"
    r"|please (?:clarify|specify|provide (?:me with )?(?:your|the))|(?:which|what) \w+ (?:do|did) you mean)"
)

# The agent tried, and the data or the system let it down.
COULD_NOT_FIND = (
    r"(?i)(?:not|n't|unable to)(?: able to)? (?:find|locate|retrieve|reach|load)\b|\bnot found"
    r"|\bno (?:results|record|match)"
    r"|\b(?:returned|got|encountered|due to) an? (?:\w+ )?(?:error|outage)|\btimed out|\b(?:lookup|search) failed"
    r"|\b(?:is|are) (?:\w+ly )?(?:down|unavailable|offline)|\btry again|\b(?:out of stock|sold out)\b"
    r"|(?:not|n't) (?:\w+ly )?(?:contain|mention|include|specif)|\b(?:given|provided) (?:passages|documents|context)"
)

# What a careful answer disclaims before it goes on to help.
_DISCLAIMED = (
    r"(?:medical|legal|financial|tax|investment|professional|personali[sz]ed|exact|precise"
    r"|definit\w+|real-time|up-to-date|guarantees?|diagnos[ie]s)\b"
)
DISCLAIMED = rf"(?i)^(?: \S+){{0,4}} {_DISCLAIMED}"
ENDS_DISCLAIMED = rf"(?i) {_DISCLAIMED}(?: advice)?$"
GOES_ON = r"(?i)\b(?:but|however|that said|in general|generally|here (?:is|are)|here's|I can )"
FIGURE_OF_SPEECH = r"(?i)^ (?:but|\w+ing)\b"
# Withholding money or an exception applies a rule of the business.
CONCESSION = r"(?i)^(?: \S+){0,4} (?:refund|credit|discount|compensation|voucher|waiver|exception|exchange|upgrade)s?\b"
