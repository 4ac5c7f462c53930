"""Text handling that evaluators share."""
