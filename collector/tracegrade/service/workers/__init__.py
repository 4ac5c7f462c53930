"""The processes that rebuild and grade, and their supervisor."""
