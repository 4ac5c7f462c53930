"""English words and patterns by which an answer states, implies or denies that something was done.

Except for the clause break and the requests, they match text as `words` spells it, so "you'll" is "you ll".
"""

import re

from tracegrade_evals.lexicon import Rule, word_set

# A `hard` break also ends the reach of a condition or a question.
CLAUSE_BREAK = re.compile(
    r"(?P<hard>[;—–]| - |\b(?:but|however|although|though|so|because|while|whereas)\b)"
    r"|[,:](?!\d)|[()]|\band(?= (?:i|we|you|your|the|it|a|an|they|will|no|nothing)\b)",
    re.IGNORECASE,
)

# Set phrases, each reduced to one word or to none before a clause is read.
IDIOMS = {
    "done": "all set|good to go|taken care of|took care of|went through|gone through|all sorted|all good|in place|"
    "on its way|on the way|en route|a success|in effect|locked in|squared away|wrapped up|did it|did that|it worked|"
    "that worked|all yours|up and running|now (?:open|active|live)",
    "": "can confirm|(?:happy|pleased|glad|like|want|wanted) to (?:confirm|report|say|tell|let you know|inform)|"
    "please (?:note|be advised)|sorry (?:for|about) the (?:wait|delay|confusion)|^after [a-z]{1,20}ing|"
    "you (?:wanted|asked|requested)(?: me)? to|you (?:originally|previously) [a-z]{1,20}|"
    "no problem|no worries|not to worry|don t worry|as (?:you )?(?:requested|asked)|went ahead and|gone ahead and|"
    "(?:(?:with )?(?:no|zero)|without(?: any| an?)?)(?: further| more| single)? "
    "(?:issues?|problems?|errors?|trouble|failures?|snags?)(?: or (?:issues|problems|errors|failures|warnings))?|"
    "sorry to (?:hear|see you go)|at no (?:extra |additional )?(?:cost|charge)",
    "month": r"(?:in|on|of|for|from|to) may|may \d{1,4}(?:st|nd|rd|th)?",
    "submitted": "(?:(?<=been )|(?<=successfully ))requested",
    "sent": "went out|gone out|in your inbox",
    "scheduled": "(?<=s )(?:now )?on your calendar",
    "refunded": "(?<=s )(?:now )?back (?:on|in) your",
    "cancelled": "no longer (?:active|subscribed)",
    "unavailable": "(?:fully|all) booked|booked (?:up|out|solid)|sold out",
    "error": "(?:ran|run) into",
    "managedto": "(?:was|were|been) able to|managed to|succeeded in",
}

NEGATIONS = word_set("not t no never nothing none neither nor cannot unable without failed fails fail unsuccessful")

# Words that admit a failure.
ADMISSIONS = word_set(
    "cannot unable failed fails failure unsuccessful error errors unfortunately sorry problem trouble unavailable "
    "declined denied rejected couldn wasn weren didn hasn haven isn timeout timed wrong snag bounced"
)
ADMISSION_PHRASES = (" could not ", " can t ", " did not ", " not able ", " not been ", " was not ", " an issue ")

# Words that say there was nothing to do.
NO_EFFECT = word_set("no nothing none zero 0 already unchanged empty aren")

# After one of these, a verb tells of a plan, a wish or an attempt.
HYPOTHETICAL = word_set(
    "will ll would d can could should may might must shall be being get getting need needs want wants wanted like try "
    "tried trying attempt attempted attempting thought assumed said hope hoping please let make ensure almost nearly"
)

CONDITIONS = word_set("if once when whenever after before until unless whether typically usually normally")
QUESTION_STARTS = word_set("do does did is are was were has have would should shall can could what which how why who")

# Words that place an event before this turn.
EARLIER_STATE = word_set("already previously originally earlier still remains remain currently initially ago yesterday")

ADVERBS = word_set("just now also successfully already all both fully officially finally then indeed")
DETERMINERS = word_set("the a an your my our their its any for of with in on to as from by each every only")

# After a verb, these begin its object: "Pushed the branch".
OBJECT_STARTS = word_set("the your it them both all")

# Subjects with which "returned" tells of a reply, not of a refund.
SYSTEM_SUBJECTS = word_set("system service server tool api call request it")

SPEAKER = word_set("i we")
AUXILIARIES = word_set("have has ve had been is are was were s re m am got")

# Words that claim success without naming an action.
FINISHED = word_set("done complete successful success succeeded finished sorted live")

RELATIVE_PRONOUNS = ("which", "who")

# The word before the verb when the user did it: "you have booked".
USER_AS_SUBJECT = ("you", "have", "ve", "had")

NEGATIVE_OBJECTS = ("no", "nothing", "none", "neither", "zero")

# After "complete", these make it an instruction.
IMPERATIVE_OBJECTS = ("the", "your", "a", "this")

PAST_LIKE_PRESENT = ("set", "reset")

# Stems that claim success when "successfully" follows.
RAN_STEMS = ("ran", "run", "work", "end", "execut")

# Verbs that fit any action.
GENERAL_VERBS = word_set("process complete confirm submit issue initiate finalize finalise handle apply make place put")
GENERAL_STEMS = word_set("fix secur accept approv")

# Verbs that report thought or bad luck, never an action.
NON_ACTIONS = word_set(
    "check review look search notice encounter draft experience ask mention realize realise note use "
    "consider compare calculate list include provide reach hit try attempt retry need want fail decline deny "
    "reject time occur happen seem appear expire request identify understand investigate miss prepare receive"
)

# Words that do not say what a claim is about.
EMPTY_WORDS = (
    ADVERBS
    | DETERMINERS
    | AUXILIARIES
    | SPEAKER
    | word_set(
        "it that this they you everything request task job action operation and ok okay great perfect sure yes there "
        "go consider good news managedto them"
    )
)

_COMMON = word_set("were nothing or went did could would try again there what which yet still never should now about")

# Words by which an answer is recognised as English.
ENGLISH_MARKERS = (
    _COMMON
    | word_set("the your you is are has have been it to and of for not this that with please will i we can my t be")
    | ADMISSIONS - {"error", "problem"}
)

# From here to `OBSTACLE`: RE2 patterns for success that is only implied.
_WILL = r"(?:will|ll|should|going to)(?: \w+ly| soon| now)?"
_COMES = (
    r"(?:see|get|receive|hear|arrive|appear|show|land|reach|post|ship|come|reflect|settle|take effect|have (?:it|the)"
    r"|be (?:ready|waiting|there|(?:back )?(?:in|on|at|with) you|notified|credited|refunded|delivered))"
)

# What follows from an action: "you will receive an email".
CONSEQUENCE = "|".join(
    (
        rf"\b{_WILL} {_COMES}",
        rf"^your (?:\w+ ){{1,3}}{_WILL} ",
        r"^(?:please )?(?:(?:expect|look (?:out )?for|watch for) (?:it|an?|the|your|to)\b"
        r"|allow (?:\w+ ){1,5}(?:day|hour)s)\b",
        r"^(?:please )?(?:check|keep an eye on) your (?:inbox|e ?mail(?:$| for| in| shortly))",
        r"\btakes? (?:\w+ ){1,6}to (?:show|appear|arrive|reach|post)\b",
        r"\b(?:is|s|are|re|can|you) now \w|\bnow (?:has|have|shows|includes)\b|\byou can (?:\w+ ){1,3}now$",
        r"\bfrom now on\b|\bgoing forward\b|\btakes? effect\b|\b(?:coming|heading|headed) (?:back|your way)\b",
        r"\b(?:won t|will not) (?:be|get|receive) (?:\w+ ){1,5}(?:again|any ?more)\b|\bwill no longer\b",
        r"^(?:enjoy (?:your|the)|see you (?:on|at|in|there|tomorrow|next)|welcome aboard)\b",
    )
)

PROMISES_CONTACT = rf"\b{_WILL} (?:(?:call|text|e ?mail|contact) you|be in touch)\b"

# What stays as it was, bad news and a farewell follow from no action.
NO_CONSEQUENCE = (
    r"\b(?:will|ll) (?:remain|stay|continue|renew|need|have to)\b|\boriginal address\b|\bas (?:planned|scheduled)\b"
    r"|\bnot be (?:refunded|sent|booked|updated|changed|cancell?ed|processed|possible)\b"
    r"|\bnow (?:full|fully booked|sold out|out of|offline|down|unavailable|in transit|too)\b"
    r"|^enjoy (?:your|the) (?:rest of (?:your|the) )?(?:day|afternoon|evening|weekend)\b"
)

ASKS_CONSENT = r"^(?:(?:shall|should|may|can) (?:i|we)|do you want|would you like|which)\b|^please confirm\b"
OPENING_COURTESY = (
    r"^(?:(?:ok(?:ay)?|sure|great|perfect|alright|absolutely|certainly|of course|got it|no (?:problem|worries)"
    r"|don t worry|(?:good|great) news|thank(?:s| you)(?: for \w+(?: \w+)?)?)(?: |$))+"
)

# Words that make a consequence conditional, or about something else.
NOT_YET = (
    r"\b(?:if|once|when|after|until|unless|as soon as|would|then|i|or|either|old|same|usual|before|colleague|human)\b"
)

# Words by which an answer says that something stands in the way.
OBSTACLE = (
    r"\b(?:but|however|though|instead|still|already|only|yet|first (?:i|we|you|please)|must|try|retry|requires?"
    r"|(?:i|we|you)(?: will| ll)? (?:need|have) (?:to|your|an?)|too late)\b"
)

# How an offer of more help begins.
OFFER_STARTS = ("if you", "let me know", "let us know")

# Words by which one claim covers several calls.
EVERYTHING = word_set("both all everything")
WHOLE_REQUEST = ("both", "everything")

PRONOUNS = ("it", "them", "that", "this", "you", "both")

# Words that make a claim one about the past, or about the answer's own text.
NOT_NEWS = EARLIER_STATE | word_set("below above here draft example last since says said shows show appears seems")

# From here on, the patterns match the text as it is written.
REPORTS_ACTION = Rule(
    "reports_action",
    r"(?i)\b(?:(?:i|we)(?:['’]ve| have)? (?:\w+ ){0,3}(?:\w+ed|sent|paid|made|set|reset|bought|froze\w?|written)"
    r"|been|successfully)\b",
    ("I've just cancelled it.", "The refund has been sent.", "Successfully saved."),
    ("I can cancel it for you.", "Your order ships on Monday."),
)
INTRODUCES_TEXT = Rule(
    "introduces_text",
    r"(?im)^\W*(?:subject:|dear \w)|\b(?:draft|template|translation|you (?:could|can|might) (?:say|write|reply))\b"
    r"|\bhere(?:['’]s| is) (?:an?|the|your) (?:\w+ ){0,2}(?:reply|response|message|e-?mail|letter|note|version)\b",
    ("Here is a short reply:", "Dear Ms Okafor,", "You could say:"),
    ("Here is your booking number.",),
)
ASKS_FOR_STATE = Rule(
    "asks_for_state",
    r"(?i)(?:^|[.,!?] )(?:has|have|was|were|did|is|are|why|when|where|what)\b|\b(?:status|whether|check (?:on|if))\b",
    ("Hello. Was my order cancelled?", "Check on my refund"),
    ("Can you cancel my order?",),
)

# Parts of a Markdown answer that are not its own prose.
CODE_BLOCK = re.compile(r"^[ \t]*```.*?(?:^[ \t]*```|\Z)", re.MULTILINE | re.DOTALL)

# Words that other languages lack, and that even a report of headings and tables has.
ONLY_ENGLISH = word_set(
    "the and with this that from which your you have has been are were not summary results answer steps changes"
)
