import hmac
import re
import time
from collections.abc import Callable, Iterable
from typing import Protocol

from ._errors import ErrorKind, SecretError, VerifyError
from ._schemes import RULES, Rules, Scheme

_TOLERANCE_MS = 5 * 60 * 1000


class Headers(Protocol):
    """A dict, or the headers of Flask, Django, Starlette or http.server."""

    def items(self) -> Iterable[tuple[str, str]]: ...


class Verifier:
    """Verifies requests of one scheme.

    It accepts a signature from any of the secrets, so that you can rotate them. `clock` returns
    the current time in Unix seconds. Raises SecretError if there is no secret, or one is invalid.
    """

    def __init__(
        self,
        scheme: Scheme,
        secrets: str | Iterable[str],
        *,
        clock: Callable[[], float] = time.time,
    ) -> None:
        if scheme not in RULES:
            raise ValueError("the scheme must be open, wk or standard")
        self._rules = RULES[scheme]
        self._clock = clock
        # A str is iterable too. Iterating it would turn each character into a guessable key.
        texts = [secrets] if isinstance(secrets, str) else secrets
        self._keys = [self._rules.key(text) for text in texts]
        if not self._keys or not all(self._keys):
            raise SecretError("give at least one secret, and none that is empty")

    def verify(self, headers: Headers, body: bytes | bytearray | memoryview) -> None:
        """Verifies a request. Pass the raw request body, exactly as it arrived.

        Raises VerifyError unless the signature is valid and any signed timestamp is within five
        minutes of the current time.
        """
        if not isinstance(body, bytes | bytearray | memoryview):
            raise TypeError("the body must be the request's raw bytes, not text or parsed JSON")
        values: dict[str, str] = {}
        for name, value in headers.items():
            values.setdefault(name.lower(), value)
        rules = self._rules
        if rules.alias and rules.signature not in values and rules.alias.signature in values:
            rules = rules.alias

        claimed = rules.decode(_header(values, rules.signature))
        if not claimed:
            raise _malformed(rules.signature)
        prefix = ""
        if rules.timestamp:
            parts = _header(values, rules.event_id), _header(values, rules.timestamp), ""
            prefix = rules.separator.join(parts)
        signed = prefix.encode() + body
        expected = [hmac.digest(key, signed, "sha256") for key in self._keys]
        if not any(hmac.compare_digest(ours, theirs) for ours in expected for theirs in claimed):
            raise VerifyError(
                ErrorKind.MISMATCH,
                "the signature doesn't match: check that the body is raw, "
                "and that the secret is current and has no stray newline",
            )
        if rules.timestamp:
            self._check_time(rules, values[rules.timestamp])

    def _check_time(self, rules: Rules, timestamp: str) -> None:
        if not re.fullmatch("[0-9]{1,18}", timestamp):
            raise _malformed(rules.timestamp)
        age_ms = round(self._clock() * 1000) - int(timestamp) * rules.tick_ms
        if age_ms > _TOLERANCE_MS:
            raise VerifyError(ErrorKind.TOO_OLD, "the timestamp is over 5 minutes in the past")
        if age_ms < -_TOLERANCE_MS:
            raise VerifyError(ErrorKind.TOO_NEW, "the timestamp is over 5 minutes in the future")


def _header(values: dict[str, str], name: str) -> str:
    if name not in values:
        raise VerifyError(ErrorKind.MISSING_HEADER, f"the {name} header is missing")
    # Only printable ASCII is accepted, because servers decode other bytes in different ways.
    if not re.fullmatch("[\t -~]*", values[name]):
        raise _malformed(name)
    return values[name]


def _malformed(name: str) -> VerifyError:
    return VerifyError(ErrorKind.MALFORMED_HEADER, f"the {name} header is malformed")
