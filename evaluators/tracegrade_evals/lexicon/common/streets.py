"""The layouts of street addresses in English and the main European languages."""

import regex

_WORD = r"(?:\p{Lu}[\p{L}\p{M}'’-]{0,30}+\.?|\d{1,3}(?:st|nd|rd|th))"
_LINK = r"(?:d[aeiou]s?|[ey]|del|dell[aeo]|degli|dei|la|las|le|les|los|el|van|der|den|of|[dl]['’]\p{L}+)"
_NAME = rf"(?:{_LINK} ){{0,2}}{_WORD}(?: (?:{_LINK} ){{0,2}}{_WORD}){{0,4}}"
_ANY_WORD = r"(?!(?i:the|an?|of|on|to|in|at|for|and|or|per|by|is|from|miles?|km|minutes?|hours?)\b)[\p{L}'’-]{2,30}+"
_NUMBER = r"\d{1,6}+(?:[A-Za-z]|[-/]\d{1,4}[A-Za-z]?)?(?![\w%]|[.,:/-]\d)"
# A house number, which may follow the number of a flat or block.
_HOUSE = rf"(?<![$€£#.:/-]|\d,)(?:\d{{1,6}} )?{_NUMBER},? "
_SURE_TYPES = "street|road|avenue|ave|boulevard|blvd|lane|crescent|terrace|parkway|pkwy|highway|hwy|rd"
_TYPES = (
    f"{_SURE_TYPES}|st|str|ln|dr|drive|court|ct|place|pl|square|sq|way|close|circle|cir|trail|plaza|gardens|grove|row"
    "|alley|mews|parade|walk|quay|wharf|esplanade|pike|turnpike|expressway|freeway|crossing|heights|hill|ridge|loop"
    "|cove|creek|crest|gate|glen|green|hollow|knoll|landing|manor|meadows?|rise|vale|wynd|causeway|bypass|broadway"
)
_TYPES_BEFORE = (
    "rue|avenue|av|avda|avenida|boulevard|bd|chemin|impasse|allée|quai|place|cours|via|viale|piazza|piazzale|corso"
    "|vicolo|strada|largo|calle|carrer|carrera|carretera|paseo|plaza|camino|jirón|jr|rua|travessa|praça|alameda"
    "|estrada|ul|ulica|aleja|al|ulice|náměstí|trg|jalan|jl|улица|ул|проспект|οδός|λεωφόρος"
)
# Those that are also English words, and so need the number after the name.
_ENGLISH_TOO = "via|place|al|jr|av|bd|plaza|largo"
_TYPES_JOINED = (
    r"stra(?:ß|ss)e|str\.|weg|gasse|platz|allee|damm|ufer|straat|laan|plein|gracht|kade|dijk|singel|vej|gade|stræde"
    "|veien|vegen|vei|gata|gaten|gatan|vägen|gränd|katu|ntie|kuja|polku|vegur|braut|stræti"
)
_TYPES_AFTER = (
    rf"{_TYPES_JOINED}|utca|u\.|út|útja|tér|körút|krt\.|rkp\.|tee|tänav|iela|gatvė|cesta|ulica|sokak|caddesi|terrasse"
)
_UNIT = r"(?i:apt|apartment|suite|ste|flat)\.? ?#? ?(?:\d{1,5}[A-Za-z]?|[A-Z]\d{0,4})\b(?![.,]\d)"
_CUE = (
    r"(?i:address(?: is| to|:)|(?:lives?|lived|living|resides?|located) (?:at|on|in)|(?:moved?|moving) to"
    r"|(?:ship|deliver|sen[dt]|mail)\w{0,3}(?: it| them| this)? to"
    r"|(?:pick|drop)\w{0,4} (?:\w{2,4} )?(?:up|off) at):?\s{1,3}"
)
_STREETS = (
    r"(?i:p\.? ?o\.? box|post office box|postfach|postbus|(?:psc|unit) \d{1,5},? box) \d{1,6}\b",
    rf"{_HOUSE}(?<!, )(?:{_WORD} ){{1,3}}(?=\p{{Lu}})(?i:{_TYPES})\b"
    r"(?: (?:[NS][EW]?|[EW]|North|South|East|West)\b(?!['’]))?",
    rf"{_HOUSE}(?:{_ANY_WORD} ){{1,3}}(?i:{_SURE_TYPES}|st(?=[.,]|$))\b(?!-)",
    rf"(?:{_HOUSE})?(?=\p{{Lu}}|ul\.|ул)(?i:{_TYPES_BEFORE})\.? {_NAME},? "
    rf"(?:n[º°o]\.? ?)?(?!\d{{5}}){_NUMBER}",
    rf"{_HOUSE}(?!(?i:{_ENGLISH_TOO})\b)(?i:{_TYPES_BEFORE})\.? {_NAME}(?<!\.)",
    rf"{_HOUSE}(?:rue|calle|rua|avenida) (?:{_LINK} ){{0,2}}{_ANY_WORD}(?: {_WORD}){{0,2}}(?<!\.)",
    rf"(?:{_HOUSE}(?:{_WORD} ){{0,2}})?[\p{{L}}-]{{3,30}}(?:{_TYPES_JOINED}) {_NUMBER}",
    rf"(?:{_HOUSE}(?:{_WORD} ){{0,2}})?{_WORD} (?:\p{{Ll}}{{3,30}}+ )?(?i:{_TYPES_AFTER}) {_NUMBER}",
    # With no word for "street", it is known by the flat after it, or by the words before it.
    rf"(?:(?:{_HOUSE})?{_NAME} {_NUMBER}|{_HOUSE}{_NAME})(?=\.?[,\s>]{{1,6}}{_UNIT})",
    rf"{_HOUSE}(?:{_ANY_WORD} ){{1,4}}{_NUMBER}(?=\.?[,\s>]{{1,6}}{_UNIT})",
    rf"(?<={_CUE})(?:{_HOUSE}{_NAME}(?: {_NUMBER})?(?<!\.)|(?<=(?i:address|liv|resid).{{1,12}}){_NAME} {_NUMBER})",
)
# The rest of the street's line: a building's name, or a second number, where a flat follows it.
_REST = rf"(?:(?: {_WORD}){{0,3}}(?: {_NUMBER})?(?<!\.)(?=\.?[,\s>]{{1,6}}{_UNIT}))?"
STREET = regex.compile(rf"(?<![\w'’-])(?:{'|'.join(_STREETS)}){_REST}")
# What may follow a street.
UNIT = regex.compile(rf"\.?[,\s>]{{1,6}}({_UNIT}|(?i:unit) #?\d{{1,5}}[A-Za-z]?\b)")
# A word of a town, region or country. In lower case, only a town with its state's code is sure enough.
_PLACE = (
    rf"(?:\(?\p{{Lu}}[\p{{L}}\p{{M}}.'’-]{{0,30}}+\)?|(?:{_LINK}|am|upon|sur)(?= \p{{Lu}})"
    r"|(?<=[,\n] {0,8})\p{Ll}{2,30}+(?: \p{Ll}{2,30}+)?, \p{Ll}{2}(?= \d{5}))"
)
POSTCODE = regex.compile(
    rf"\.?(?:[,\s>]{{1,8}}{_PLACE}){{0,8}}?[,\s>]{{1,8}}"
    r"(\d{5}(?:-\d{3,4})?|\d\d-\d{3}|\d{4} ?[A-Z]{2}(?= \p{Lu})|(?<=, )\d{4}(?= \p{Lu}\p{Ll})"
    r"|(?<=\b(?:NSW|VIC|QLD|SA|WA|TAS|ACT|NT) )\d{4}|[A-Z]{1,2}\d[A-Z\d]? \d[A-Z]{2}|[A-Z]\d[A-Z] \d[A-Z]\d)"
    r"\b(?![.,-]\d)(?<!(?i:order|ticket|invoice|id|no\.|number|ref) \d+)"
)
