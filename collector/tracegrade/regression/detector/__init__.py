"""Sequential tests that find a drop from a learned baseline."""
