from enum import Enum


class SecretError(ValueError):
    """A secret is missing or invalid. The message never contains the secret."""


class ErrorKind(Enum):
    """Why a request was rejected."""

    MISSING_HEADER = "missing_header"
    MALFORMED_HEADER = "malformed_header"
    MISMATCH = "mismatch"
    TOO_OLD = "too_old"
    TOO_NEW = "too_new"


class VerifyError(Exception):
    """A request failed verification. The message has no request data, so it is safe to log."""

    def __init__(self, kind: ErrorKind, message: str) -> None:
        # With both in `args`, the error survives pickling and copying.
        super().__init__(kind, message)
        self.kind = kind

    def __str__(self) -> str:
        return str(self.args[1])
