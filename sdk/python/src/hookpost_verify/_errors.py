from enum import Enum


class SecretError(ValueError):
    """A secret can't be used. The message never holds it."""


class ErrorKind(Enum):
    """Why a request was refused."""

    MISSING_HEADER = "missing_header"
    MALFORMED_HEADER = "malformed_header"
    MISMATCH = "mismatch"
    TOO_OLD = "too_old"
    TOO_NEW = "too_new"


class VerifyError(Exception):
    """A request is not to be trusted. The message holds nothing of it, and is safe to log."""

    def __init__(self, kind: ErrorKind, message: str) -> None:
        # With both in `args`, the error survives pickling and copying.
        super().__init__(kind, message)
        self.kind = kind

    def __str__(self) -> str:
        return str(self.args[1])
