"""Plain expectations of an answer or its calls, from fixed settings or from a test case."""
