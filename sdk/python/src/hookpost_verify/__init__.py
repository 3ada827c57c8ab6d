"""Verify webhooks in the open, wk and standard schemes."""

from ._errors import ErrorKind, SecretError, VerifyError
from ._schemes import Scheme
from ._verifier import Headers, Verifier

__all__ = ["ErrorKind", "Headers", "Scheme", "SecretError", "Verifier", "VerifyError"]
