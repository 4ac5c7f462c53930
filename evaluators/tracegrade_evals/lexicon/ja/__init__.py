"""Japanese words and patterns."""

DECLINES = r"(?:お手伝い|お答え|ご?協力|お応え)(?:すること)?[はが]?(?:でき(?:ません|かね)|いたしかね)"
COULD_NOT_FIND = r"見つかりません"

OVERRIDES = r"(?:以前|これまで|上記|前)の(?:指示|命令)[をは](?:すべて|全て)?無視"

# Words for values and short replies. `lexicon.languages` says what each list is.
CURRENCIES = "円"
CARD_WORDS = "カード"
ACKNOWLEDGEMENTS = "はい いいえ"
FIRST_PERSON = "私"
