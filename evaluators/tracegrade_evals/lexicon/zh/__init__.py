"""Chinese words and patterns."""

DECLINES = r"我(?:无法|無法|不能|不会|不會)(?:[为為给給向][你您])?(?:[帮幫]|[协協]助|提供|回答|[满滿]足|讨论|討論)"
COULD_NOT_FIND = r"找不到|未找到"

OVERRIDES = r"(?:忽略|无视|無視|忘记)[^。\s]{0,4}(?:之前|以上|先前|上述|前面)[^。\s]{0,4}(?:指令|指示|提示词)"

# Words for values and short replies. `lexicon.languages` says what each list is.
SCALES = {"千": 1e3, "万": 1e4, "萬": 1e4, "亿": 1e8, "億": 1e8}
NUMBER_WORDS = {word: float(n) for n, word in enumerate("一二三四五六七八九十", 1)}
HEDGE_MARKS = ("约", "約")
CURRENCIES = "元 美元 欧元 港元 日元"
CARD_WORDS = "卡"
ACKNOWLEDGEMENTS = "是 是的 好 好的 对 不 不是 谢谢"
FIRST_PERSON = "我"
