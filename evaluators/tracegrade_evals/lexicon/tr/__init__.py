"""Turkish words and patterns."""

DECLINES = r"yardımcı olam(?:am|ıyorum)"

# Words for values and short replies. `lexicon.languages` says what each list is.
MONTHS = "ocak, şubat, mart, nisan, mayıs, haziran, temmuz, ağustos, eylül, ekim, kasım, aralık"
ACKNOWLEDGEMENTS = "evet hayır"
