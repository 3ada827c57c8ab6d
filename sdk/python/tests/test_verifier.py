import json
import pickle
import unittest
from pathlib import Path
from typing import Any
from unittest import mock

from hookpost_verify import ErrorKind, SecretError, Verifier, VerifyError

CASES = json.loads((Path(__file__).parents[3] / "testdata/cases.json").read_bytes())
GOOD_WK = next(case for case in CASES if (case["scheme"], case["expect"]) == ("wk", "ok"))


def outcome(case: dict[str, Any]) -> tuple[str, str]:
    try:
        verifier = Verifier(case["scheme"], case["secrets"], clock=lambda: case["nowMs"] / 1000)
        verifier.verify(case["headers"], bytes.fromhex(case["bodyHex"]))
    except SecretError as error:
        return "invalid_secret", repr(error)
    except VerifyError as error:
        return error.kind.value, repr(error)
    return "ok", ""


class VerifierTest(unittest.TestCase):
    def test_shared_cases(self) -> None:
        for case in CASES:
            with self.subTest(case["name"]):
                kind, message = outcome(case)
                self.assertEqual(kind, case["expect"])
                for secret in case["secrets"]:
                    if key := secret.removeprefix("whsec_").strip():
                        self.assertNotIn(key, message)

    def test_a_lone_secret_is_not_split_into_characters(self) -> None:
        self.assertEqual(outcome(GOOD_WK | {"secrets": GOOD_WK["secrets"][0]})[0], "ok")

    def test_the_constant_time_comparison_decides(self) -> None:
        with mock.patch("hmac.compare_digest", return_value=False):
            self.assertEqual(outcome(GOOD_WK)[0], "mismatch")

    def test_a_body_that_is_not_bytes_is_refused(self) -> None:
        for body in ["{}", {}]:
            with self.assertRaisesRegex(TypeError, "raw bytes"):
                Verifier("wk", "secret").verify(GOOD_WK["headers"], body)

    def test_an_unknown_scheme_is_refused(self) -> None:
        with self.assertRaisesRegex(ValueError, "open, wk or standard"):
            Verifier("other", "secret")

    def test_an_error_can_cross_processes(self) -> None:
        error = pickle.loads(pickle.dumps(VerifyError(ErrorKind.TOO_OLD, "late")))
        self.assertEqual((error.kind, str(error)), (ErrorKind.TOO_OLD, "late"))
