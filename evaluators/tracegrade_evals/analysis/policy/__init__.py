"""What a business rule asks of a call: its arguments, its prerequisites and the user's agreement."""
