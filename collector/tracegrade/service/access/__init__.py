"""Who may send, read and review, and under which certificate."""
