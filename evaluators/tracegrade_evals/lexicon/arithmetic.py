"""The signs and words with which answers show a calculation. The word lists are short, so they mix languages."""

import re

from tracegrade_evals.lexicon import word_set

# One token of a line of working. A group's name is the token's kind, and text in no group has no meaning.
WORKING_TOKEN = re.compile(
    r"\*\*|__|\\(?:text\w*|mathrm|mathbf|left|right|[()\[\]$,;! ])|[\s`{}$€£¥₹₽₩₺₪฿]"
    r"|(?P<times>[\u00d7✕·]|\\times|\\cdot|\*|[xX](?![^\W\d_]))"
    r"|(?P<over>[÷/]|\\div)|(?P<plus>\+)|-(?=[^\W\d_])|(?P<minus>[-\u2212\u2013])"
    r"|(?P<about>≈|\\approx)|(?P<equals>(?<![<>!=])=(?![=>]))|(?P<open>[(\[])|(?P<close>[)\]])"
    r"|(?P<word>[^\W\d_²³][^\W²³]*+(?:[-'’][^\W\d]++)*+)|(?P<stop>[:;,.|!?•→\u2014。、\uff0c\"]|\\n)|~|(?P<other>.)"
)
# Every line of working has one of these: an equals sign, or an operator inside brackets.
WORKING_HINT = re.compile(r"[=≈]|\\approx|\([^()\n]{0,80}[-+*/x\u00d7÷]")
# Factors that working may use with no source: percentages, the calendar and the metric system.
CONSTANTS = frozenset({1, 2, 7, 12, 24, 30, 52, 60, 100, 365, 1000, 1024, 3600})
# The label of a row that adds up the rows above it.
TOTAL_LABEL = re.compile(
    r"\b(?:(?:sub-?)?tota(?:l|le|al)|sum|summe|zwischensumme|gesamt\w*|suma|razem|toplam|jumlah|tổng|итого|всего|разом)\b"
    r"|[合总總小][计計]|합계|총액|المجموع|الإجمالي|कुल|รวม",
    re.IGNORECASE,
)
# A minus before an amount, unlike the dash that follows a label.
MINUS_BEFORE = re.compile(r"[-\u2212\u2013]\\?\Z")
# Words for a period, as `words` spells them, by how many of the next smaller periods it holds.
PERIOD_WORDS = {
    7: word_set("week weeks weekly semana semanal semaine woche settimana неделю неделя 周 週"),
    14: word_set("fortnight"),
    12: word_set("year yearly annual annually ano anual annee annuel jahr jahrlich anno год"),
}
# Words that halve or double an amount, as `words` spells them.
FACTOR_OF_TWO_WORDS = word_set("half halves split equally twice double both mitad doble moitie halfte doppelt metade")
# Units of time in languages other than English, by their length in seconds.
TIME_UNITS = {
    "minuto minuti minuten минут минуты 分钟": 60,
    "hora heure stunde stunden ore uur час часа часов 小时 時間": 3600,
    "día dia jour tage tagen giorni dagen дня дней 天 日間": 86_400,
    "noche noite nuit nächte notti nachten ночи ночей 晚 泊": 86_400,
    "semana semaine woche wochen settimane weken недели недель": 604_800,
}
# The end of the name of a field that identifies its record.
NAMING_ENDINGS = ("id", "name", "number", "title", "code", "sku", "symbol")
# The start of each item of a YAML or Markdown list, from the line break before it.
ITEM_IN_TEXT = re.compile(r"\n(?:[-*•]|[0-9]+\.) ")
# What separates the items of a list within a sentence.
ITEM_SEPARATOR = re.compile(r"[,、\uff0c] ?(?:(?:and|y|et|und|e) )?(?![0-9]{3})| (?:and|y|et|und|e|&) ")
# A list that follows its count: "4 members: Ann, Bo, Cy and Di".
LIST_AFTER_COUNT = re.compile(r"[^\n:(.0-9]{1,40}[:(\uff1a]((?:[^\n.()。]|\.(?=\w)){1,600})")
