"""From an accepted request to stored, graded invocations."""
