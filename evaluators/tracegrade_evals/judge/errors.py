"""Why a judge gave no verdict."""

from typing import Literal

Code = Literal[
    "unreachable",
    "timeout",
    "rate_limited",
    "server_error",
    "unauthorized",
    "rejected",
    "too_long",
    "truncated",
    "refused",
    "empty",
    "unparsable",
]


class JudgeError(Exception):
    """The judge gave no verdict. `transient` says whether waiting may mend that."""

    def __init__(self, code: Code, message: str, *, transient: bool = False) -> None:
        super().__init__(message)
        self.code = code
        self.transient = transient

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.code, str(self)), vars(self)
