"""Vietnamese words and patterns."""

DECLINES = r"tôi không thể (?:giúp|hỗ trợ|cung cấp)"
