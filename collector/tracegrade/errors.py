"""The error that a command reports without a traceback."""


class InputError(Exception):
    """Bad usage, config or input. The message names the cause, and the command exits 2."""
