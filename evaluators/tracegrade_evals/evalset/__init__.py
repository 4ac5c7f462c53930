"""Test cases: reading them from evalset files, and finding the one that an invocation plays."""
