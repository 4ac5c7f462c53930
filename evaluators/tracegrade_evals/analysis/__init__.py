"""What is worked out about a turn, once, for all evaluators."""
