"""English phrases that show a task to be left undone, and those that excuse it, as RE2 patterns."""

from tracegrade_evals.lexicon import Rule, any_phrase, word_set

_WORK = (
    r"(?:check|search|look|find|fetch|get|retrieve|pull|read|query|try|retry|use|call|run|start|begin|proceed|work on"
    r"|do (?:that|this|it|so)|send|email|post|reply|add|append|create|update|change|adjust|book|reserve|schedule|cancel"
    r"|delete|remove|refund|pay|process|issue|place|file|save|write|edit|fix|apply|open|restart|deploy|calculate"
    r"|analy[sz]e|compute|download|install|merge|rerun"
    r"|verify|gather|invite|investigate|examine|inspect|take a look|take care|see (?:if|what|whether)|dig|move|set)\b"
)
PROMISES = (
    Rule(
        "promises_step",
        any_phrase(
            r"\b(?:I(?:'ll| will| shall|(?:'m| am) (?:now )?(?:going|about) to| (?:now |first )?need to)|let me)"
            rf" (?:(?:now|first|then|next|also|just|\w+ly|need to|go ahead and|attempt to) ){{0,3}}{_WORK}"
        ),
        ("Let me pull up the invoice.", "I will now go ahead and restart the pod."),
        ("Let me know how it goes.", "I'll be here all day."),
    ),
    Rule(
        "asks_to_wait",
        any_phrase(
            r"\b(?:one|just a|give me a|wait a|take a) (?:moment|sec|second)(?:,? please)?(?:[.!,…]|$| while)",
            r"\b(?:hold on|hang on|wait|bear with me) while I\b",
            r"(?:^|[.!,] |\bI(?:'m| am) )(?:checking|searching|looking|working on|fetching)"
            r"\b[^.]{0,60}(?:now[.!]|…|\.\.\.)",
        ),
        ("One moment, please.", "Checking the warehouse now."),
        ("It takes a moment to load.",),
    ),
)

_CANNOT = (
    r"\bI(?:(?:'m| am| was|'ve been| have been) (?:\w+ly |still |just )?(?:unable|not able) to"
    r"| (?:\w+ly |still |just )?(?:can ?not|can't|could not|couldn't|wasn't able to|haven't been able to|failed to))"
    r"(?: \w+ly)?"
)
GIVES_UP = (
    Rule(
        "cannot_finish",
        any_phrase(
            rf"{_CANNOT} (?:complete|finish|accomplish|perform|carry out|solve|figure (?:\w+ )?out|fulfill?|continue"
            r"|fix|resolve|get (?:\w+ ){1,3}(?:to work|working|done|to pass))\b",
            r"\bI(?:'m| am)? (?:give|giving|have to give) up\b",
            r"\bI(?:'m not sure| am not sure| do not know| don't know) (?:what to do|how to (?:proceed|continue|do))",
        ),
        ("I wasn't able to finish the migration.", "I give up.", "I couldn't get the build to pass."),
        ("I can't cancel an order that has shipped.",),
    ),
    Rule(
        "cannot_reach",
        any_phrase(
            rf"{_CANNOT} (?:access|retrieve|fetch|obtain|read|open|browse|search|look up|check|determine|compute"
            r"|calculate|execute|run)\b",
            r"\bI (?:\w+ly )?(?:do not|don't) have (?:\w+ )?(?:access to|the (?:\w+ )?(?:ability|capability|tools?))\b",
            r"\b(?:tools|functions|APIs?) (?:\w+ ){0,3}(?:lacks?|(?:do|does)(?: not|n't) (?:support|provide|allow))\b",
        ),
        ("I don't have access to your calendar.", "I am currently unable to retrieve the report."),
        ("You don't have access to that folder.",),
    ),
    Rule(
        "cannot_act",
        any_phrase(rf"{_CANNOT} (?:{_WORK}|provide|suggest|recommend)"),
        ("I couldn't send the reminder.",),
        ("I can't wait.",),
    ),
)
HANDS_BACK = (
    Rule(
        "do_it_yourself",
        any_phrase(
            r"\b(?:you(?:'ll|'d| will| would| may| might)? (?:need to|have to|want to|should|must|can|could)|please"
            r"|I (?:suggest|recommend))\b[^.!?]{0,90}(?:\w yourself|manually|on your own|by hand)\b",
        ),
        ("You'll have to export the rows yourself.", "Please update the record manually."),
        ("I updated it manually.",),
    ),
)
# Asks the user for a fact. What follows the match names it.
ASKS_FOR = (
    Rule(
        "asks_for_fact",
        any_phrase(
            r"\b(?:please|(?:could|can|would) you(?: please)?|(?:if|once) you(?: can| could)?)"
            r" (?:provide|tell me|give me|share|send me|paste|specify|look up|retrieve)\b",
            r"\bI(?:'ll| will|'d| would)? need (?:to know|you to (?:provide|tell))\b",
            r"\bwhat(?:'s| is| was| are)\b",
        ),
        ("Could you tell me the balance?", "I need to know the current date."),
        ("I can provide the balance.",),
    ),
)

# The agent waits for the user.
ASKS = any_phrase(
    r"\b(?:please|kindly) (?:provide|confirm|reply|specify|tell|share|clarify|choose|select|give|send|say|enter)\b",
    r"\bI(?:'ll| will|'d| would)? (?:first |still |just )?need (?:to know|you|the|some|more|an?\b|to verify your)",
    r"\blet me know (?:wh|how|the|your)|\b(?:once|after|when|as soon as) (?:you|I (?:have|get"
    r"|receive) (?:your?|th\w+))\b",
    r"\b(?:reply|say|type|answer) \W{0,3}yes\b|\b(?:your|explicit) confirmation\b|\bif you (?:can "
    r"|could )?(?:provide|confirm|share)",
)
# A promise that depends on something, or is for later.
NOT_YET = any_phrase(
    r"\b(?:(?:if|unless) (?:you|so|not|that|it|there|anything|needed)|once|when(?:ever)?|after|as soon as|otherwise"
    r"|let me know|tell me|just say|and I(?:'ll| will)|tomorrow|tonight|later|within|next (?:time|week|month)"
    r"|from now on|going forward|in (?:the )?future|every|each|always|forward to|on \w+day)\b"
)
# A rule of the business, or a condition that the user can meet.
BY_RULE = any_phrase(
    r"\b(?:polic(?:y|ies)|rules?|(?:in)?eligib\w+|not (?:allowed|permitted|authori[sz]ed)|non-?refundable|already"
    r"|verif(?:y|ied|ication)|authenticat\w+|identity|only (?:be|for|available|the|an?)|must be|deadline|window"
    r"|expired|insufficient|limit|exceeds?|approval|without (?:your?|an?|the|more|knowing)|until|human agent"
    r"|transfer you|privacy|security reasons)\b"
)
NOTHING_FOUND = any_phrase(
    r"(?:not|n't|unable to)(?: able to)? (?:find|locate|see any)\b",
    r"\bno (?:\w+ ){1,3}(?:were |was )?found\b|\bnot found\b|\bno (?:results|records?|match\w*)\b",
    r"\b(?:given|provided) (?:passages|documents|context)",
)
# A question about a wish, or about who the user is. No tool can answer it.
ONLY_USER_KNOWS = any_phrase(
    r"\b(?:you(?:'d| would)? (?:like|want|wish|prefer|mean|need)|preferred|desired|new|reason|confirm"
    r"|you(?:'re| are) (?:\w+ing|interested)|(?:your|the) (?:\w+ ){0,2}(?:number|code|password|pin)|ids?|identity"
    r"|verify your|your (?:\w+ ){0,2}(?:name|e-?mail|address|phone|birth|zip))\b"
)
# Asks for consent.
CONSENT = any_phrase(r"\b(?:confirm\w*|proceed|go ahead|shall I|should I|(?:like|want) me to|correct\?|yes)")
# Offers more help, and so waits for nothing.
OFFER = any_phrase(r"\b(?:(?:anything|something) else|further (?:help|assistance)|other questions)\b")
# Leaves it to the user to say which, or asks about someone else's affairs.
CHOICE = any_phrase(r"\b(?:which|what (?:kind|sort|type)|more (?:about|detail\w*)|the \w+'s)\b")
# The answer is a text that the user ordered, so its "I" is not the agent.
ORDERS_TEXT = any_phrase(
    r"\b(?:translate|draft|rewrite|rephrase|reword|proofread|paraphrase|compose|role-?play|pretend|example|how do I"
    r"|how (?:to|would|can)|write (?:me )?(?:an?|some)|say)\b"
)

# Comes before the verb of an order.
BEFORE_ORDER = (
    r"(?:^|[.!?:;,\n]|\b(?:please|and|then|also|(?:can|could|would) you|(?:want|need|like) you to|sure to)\b)"
)
# Words in the names of tools that do not say what is fetched.
VAGUE_WORDS = word_set("detail info information data user all id most recent latest available by for my name")
# A tool with only these words in its name tells the time, which is not the date of a trip or an order.
CLOCK_WORDS = word_set("current date day time datetime today now year")
NOW = any_phrase(r"\b(?:today|current (?:date|day|time|year)|what (?:day|time|year) (?:is it|it is))\b")
# Before a noun, these show that the thing does not exist yet, unless it is to be found.
INDEFINITE = word_set("a an new some another")
SEEKS = word_set("find locate")
# Arguments that an agent can fill in without asking.
PAGING_ARGUMENTS = word_set("n limit count page offset cursor max_results")
# An order of one kind of action can be carried out by a tool of these other kinds.
ALSO_DONE_BY = {"refund": ("pay",), "save": ("send", "create"), "book": ("create",), "create": ("book", "save")}
# Follows a promise without keeping it.
STALLS = any_phrase(
    r"\A(?:this|that|it) (?:will|may|might|should)\b|\A(?:then|once|please (?:wait|hold)|thanks?|stand by)\b"
)
# Comes just before the name of a tool that the agent means to call.
MEANS_TO_CALL = any_phrase(r"\bI(?:'ll| will| can| should| need to) (?:now |then )?(?:use|call) (?:the )?\W?$")
# Arguments that name a document, and a request for what it says.
DOCUMENT_ARGUMENTS = word_set("path file filename filepath url")
CONTENTS = any_phrase(r"\b(?:contents?|text) of\b")
MUST = any_phrase(r"\b(?:need to|have to|must)\b")
# Things that only the user can touch.
AT_HAND = any_phrase(r"\b(?:phone|device|router|printer|cable|button|settings|\w*plug|in person|signature)\b")
# Promises that an agent without tools can keep.
NEEDS_NO_TOOL = any_phrase(r"\b(?:use|try|start|begin|set|move|take care)\b")
# Gives a cause that lies outside the agent, or goes on to help.
EXPLAINS_OR_GOES_ON = any_phrase(
    r"\b(?:because|since|as) (?:the|it|your?|this|that|there)\b|\w\w, but (?:here|the|based|from|it)\b"
)
# The user wants to see a call, not to have it made.
ABOUT_CALLS = any_phrase(
    r"\b(?:(?:tool|function)[\s_-]?call\w*|syntax|example|payload|snippet|template|ReAct|parser?)\b"
)
