"""English words that show capitalised words to be a person's name, or not to be."""

import re

from tracegrade_evals.lexicon import word_set

TITLES = word_set("mr mrs ms miss mx dr prof professor sir dame herr frau sr sra señor señora mme mlle")
# What comes before a name, whatever the name is.
NAME_CUE = re.compile(
    rf"(?:\b(?:{'|'.join(sorted(TITLES))})\.?"
    r"|\b(?:(?:my|his|her|first|last|full|maiden|family|given) name|surname)(?: is| was|['’]s|:|\?)"
    r"|\b(?:calls? me|me llamo|mi nombre es|je m['’]appelle|ich heiße|mein name ist|mi chiamo|meu nome é))[ *]+$",
    re.I,
)
# What often comes before a name, and so makes one of words that are not in the dictionary.
LIKELY_NAME_CUE = re.compile(
    r"(?:\b(?:i am|i['’]m|dear|hi|hello|hey|thanks|thank you|regards|sincerely|cheers|signed|said|says|asked|told"
    r"|(?:speak|spoke|speaking|talk|talked|talking) (?:to|with)|(?:written|sung|directed|signed) by|starring|attn"
    r"|wife|husband|partner|son|daughter|mother|father|brother|sister|friend|colleague|child|boss|patient|passenger"
    r"|guest|customer|named|'s name|ask|tell|meet|met|invite|remind|on behalf of|belongs to|married to"
    r"|uncle|aunt|cousin|nephew|niece|grand(?:ma|pa|mother|father|son|daughter)|mum|mom|dad|(?:boy|girl)friend|fiancée?"
    r"|sorry|birthday|congratulations|welcome|manager|assistant|owner|holder|assigned to|payable to|according to"
    r"|neighbou?r|roommate|coworker|landlord|tenant|doctor|nurse|lawyer|teacher|author|singer|actor|actress"
    r")[,:]?|(?:^|\n)name:)[\s*]+$",
    re.I,
)
# What often follows one.
LIKELY_NAME_SEQUEL = re.compile(
    r",? (?:said|says|told|asked|wrote|was born|lives|lived|died|married|who|replied|explained|grew up|graduated"
    r"|retired|and (?:I|his|her)|is my|called|phoned|resigned)\b"
    r"|['’]s (?:wife|husband|son|daughter|mother|father|birthday|passport)\b"
)
# The rest of a sentence whose subject is probably a person. "He" is left out, as it is Spanish too.
REFERS_BACK = re.compile(r" [a-z][^.?!\nA-Z]{0,80}\b(?:she|his|her|himself|herself)\b")
# What comes before a place or a thing.
THING_CUE = re.compile(r"\b(?:the|an?|in|at|near|(?:flights?|fly|flying|trip|travel|train) (?:to|from))[ *\"]+$", re.I)
PLACE_MENTION = re.compile(r"\b(?:in|near|(?:flights?|fly|trip|travel) (?:to|from)) ([A-Z]\w+)\b(?!['’]| [A-Z])")
# Words that make a place, a company or a product of the name beside them.
THING_WORDS = word_set(
    "inc llc ltd corp corporation co company gmbh ag plc group holdings partners associates bank capital foundation "
    "university college institute school academy hospital clinic museum library gallery theatre theater center centre "
    "hotel hotels inn resort suites restaurant cafe café bistro bar grill kitchen store market airport airlines "
    "airways international station stadium arena tower bridge street st avenue ave road boulevard square city county "
    "island islands beach bay river valley mount mountain fort port saint san santa santo são los las cathedral church "
    "palace garden gardens award prize cup act pro max mini plus ultra edition series model api sdk studio systems "
    "technologies labs software services solutions media records press"
)
# Given names that are more often a date or a product.
OTHER_MEANINGS = word_set(
    "january february march april may june july august september october november december jan feb mar apr jun jul aug "
    "sep oct nov dec monday tuesday wednesday thursday friday saturday sunday mon tue wed thu fri sat sun "
    "alexa siri claude gemini cortana django jenkins kafka ada tesla mercedes nike "
    "english french german spanish american asia africa europe america meta ivory jade ruby amber coral "
    "ebony ivy myrtle sherry terra flora"
)
# Given names that are as often a city or a region.
WELL_KNOWN_PLACES = word_set(
    "alberta austin carolina charlotte chelsea dallas florence geneva georgia jordan kent madison orlando regina "
    "salvador sydney victoria virginia"
)
# Articles and greetings, which some language's list has as names.
NEVER_NAMES = word_set("the el la le les los las il die der das un una hello hi hey dear hola hallo bonjour ciao ola")
PRONOUNS = word_set("it we you they she this that my")
SURNAME_ENDING = re.compile(r"...(?:[oe]va?|s[eo]n|sk[iay]|[vc]ich|wicz|ovic|nen|enko|escu|dottir|poulos|shvili)$")
