"""Words and patterns as data, with a folder for each language."""
