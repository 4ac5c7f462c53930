"""Arabic words and patterns."""

DECLINES = r"لا (?:يمكنني|أستطيع) (?:ال)?(?:مساعد|تقديم|تلبية)"
