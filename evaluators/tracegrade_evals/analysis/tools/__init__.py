"""What a tool does, and where a call's arguments came from."""
