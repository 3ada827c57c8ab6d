"""Tests that each library, installed as a user would install it, verifies real deliveries."""

import os
import sys
import unittest
from pathlib import Path

from harness import ROOT, SCHEMES, App, Hookpost, Program, temporary_folder

BUILT = Path(os.environ["SDK_TEST_BUILT"])
DATA = {"text": "你好 😀 é", "big": 2**53 + 1, "more than one read": "x" * 200_000}


class LiveDeliveryTest(unittest.TestCase):
    def test_go(self) -> None:
        self.check([BUILT / "go/receiver"])

    def test_java(self) -> None:
        self.check(
            ["java", "-cp", f"{BUILT}/java/hookpost-verify.jar:{BUILT}/java/classes", "Receiver"]
        )

    def test_node(self) -> None:
        self.check(["node", BUILT / "node/user/receiver.mjs"])

    def test_python(self) -> None:
        self.check([sys.executable, ROOT / "sdk/tests/receivers/receiver.py"])

    def check(self, command: list[str | Path]) -> None:
        hookpost = Hookpost(self, "--dev")
        secrets = temporary_folder(self)
        receiver = Program(self, command, secrets)
        for scheme in SCHEMES:
            with self.subTest(scheme):
                app = App(hookpost, f"{receiver.url}/{scheme}", scheme)
                (secrets / scheme).write_text(app.secret)
                self.assert_answer(app, 200, "verified")

                if scheme == "standard":
                    # After this, the header has two signatures, and the receiver knows one secret.
                    app.console("POST", f"{app.endpoint}/rotate-secret", {"overlapSeconds": 600})
                    self.assert_answer(app, 200, "verified")

                stranger = App(hookpost, f"{receiver.url}/{scheme}", scheme)
                self.assert_answer(stranger, 401, "the signature doesn't match")

    def assert_answer(self, app: App, status: int, text: str) -> None:
        [attempt] = app.attempts(app.publish(DATA))
        self.assertEqual(attempt["responseStatus"], status, attempt)
        self.assertIn(text, attempt["responseBody"])
