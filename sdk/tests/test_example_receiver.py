"""Tests each responsibility of examples/receiver, with the real server sending over TLS.

Requests that the server would never send, such as forged ones, are built here. Faults are injected
with SQLite triggers, so that the example needs no hooks for its tests.
"""

import base64
import hmac
import json
import os
import socket
import sqlite3
import ssl
import subprocess
import sys
import time
import unittest
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from typing import Any

from harness import (
    PATIENCE_SECONDS,
    ROOT,
    SCHEMES,
    App,
    Hookpost,
    Program,
    temporary_folder,
    wait_for,
)

MAKE_CERTIFICATE = (
    "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem"
    " -out cert.pem -subj /CN=receiver -addext subjectAltName=IP:127.0.0.1"
    " -addext basicConstraints=critical,CA:FALSE"
)
RECORD_WRITES = """
    CREATE TABLE IF NOT EXISTS writes (data TEXT);
    CREATE TRIGGER IF NOT EXISTS record AFTER INSERT ON orders
    BEGIN INSERT INTO writes VALUES (new.data); END;
"""
BODY = (
    b'{"eventId":"evt_1","eventType":"order.updated","occurredAt":"2026-01-01T00:00:00.000Z",'
    b'"resourceId":"order-1","data":"direct"}'
)


class ExampleReceiverTest(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = temporary_folder(self)
        subprocess.run(MAKE_CERTIFICATE.split(), cwd=self.folder, check=True, capture_output=True)
        certificate = self.folder / "cert.pem"
        self.tls = ssl.create_default_context(cafile=certificate)
        self.hookpost = Hookpost(self, "--allow-net", "127.0.0.1/32", "--ca-cert", certificate)
        self.key = os.urandom(32)
        self.secret = "whsec_" + base64.b64encode(self.key).decode()
        (self.folder / "secrets").write_text(f"whsec_{'A' * 32}\n{self.secret}\n")
        self.db = sqlite3.connect(self.folder / "db", PATIENCE_SECONDS, isolation_level=None)
        self.addCleanup(self.db.close)
        self.start()

    def start(self, scheme: str = "standard") -> None:
        command = [sys.executable, "-m", "receiver", "--scheme", scheme, "--port", "0"]
        files = {
            "secrets-file": "secrets",
            "tls-cert": "cert.pem",
            "tls-key": "key.pem",
            "database": "db",
        }
        command += [f"--{option}={self.folder / name}" for option, name in files.items()]
        self.receiver = Program(self, command, ROOT / "examples/receiver")
        self.db.executescript(RECORD_WRITES)
        self.app = App(self.hookpost, self.receiver.url, scheme, self.secret)

    def signed(self, body: bytes, seconds_off: int = 0) -> dict[str, str]:
        timestamp = str(int(time.time()) + seconds_off)
        mac = hmac.digest(self.key, f"evt_1.{timestamp}.".encode() + body, "sha256")
        signature = "v1," + base64.b64encode(mac).decode()
        return {
            "webhook-id": "evt_1",
            "webhook-timestamp": timestamp,
            "webhook-signature": signature,
        }

    def post(self, headers: dict[str, str], body: bytes) -> int:
        address = "127.0.0.1", self.receiver.port
        with closing(
            HTTPSConnection(*address, timeout=PATIENCE_SECONDS, context=self.tls)
        ) as https:
            https.request("POST", "/", body, headers)
            return https.getresponse().status

    def deliver(self, data: str, resource: str = "order-1", **fields: object) -> str:
        event_id = self.app.publish(data, resourceId=resource, **fields)
        self.assertEqual(self.statuses(event_id, 1), [200])
        return event_id

    def statuses(self, event_id: str, count: int) -> list[int]:
        return [attempt["responseStatus"] for attempt in self.app.attempts(event_id, count)]

    def column(self, query: str) -> list[Any]:
        return [row[0] for row in self.db.execute(query)]

    def stored(self) -> list[str]:
        return self.column("SELECT event_id FROM inbox")

    def writes(self) -> list[str]:
        return [json.loads(data) for data in self.column("SELECT data FROM writes ORDER BY rowid")]

    def writes_when_idle(self) -> list[str]:
        wait_for("the worker", lambda: not self.column("SELECT 1 FROM inbox WHERE due_at NOT NULL"))
        return self.writes()

    def break_inserts(self, table: str, condition: str = "1") -> None:
        self.db.execute(
            f"CREATE TRIGGER fault BEFORE INSERT ON {table} WHEN {condition}"
            " BEGIN SELECT raise(ABORT, 'injected fault'); END"
        )

    def repair(self) -> None:
        self.db.execute("DROP TRIGGER fault")

    def test_each_profile_passes_url_verification_and_delivers(self) -> None:
        for scheme in SCHEMES:
            self.receiver.kill()
            self.start(scheme)
            stored = self.stored()
            self.assertIs(self.app.console("POST", f"{self.app.endpoint}/verify")["value"], True)
            self.assertEqual(self.stored(), stored)
            self.deliver(scheme, resource=scheme)
        self.assertEqual(self.writes_when_idle(), SCHEMES)

    def test_only_https_is_accepted(self) -> None:
        with (
            closing(HTTPConnection("127.0.0.1", self.receiver.port, PATIENCE_SECONDS)) as plain,
            self.assertRaises((ConnectionError, HTTPException)),
        ):
            plain.request("POST", "/", BODY, self.signed(BODY))
            plain.getresponse()
        self.assertEqual(self.stored(), [])
        self.assertEqual(self.post(self.signed(BODY), BODY), 200)

    def test_a_silent_connection_holds_up_no_other(self) -> None:
        with socket.create_connection(("127.0.0.1", self.receiver.port)):
            self.deliver("meanwhile")

    def test_the_signature_is_checked_on_the_raw_bytes(self) -> None:
        reformatted = json.dumps(json.loads(BODY), indent=1).encode()
        self.assertEqual(self.post({}, BODY), 401)
        self.assertEqual(self.post(self.signed(BODY), BODY.replace(b"direct", b"forged")), 401)
        self.assertEqual(self.post(self.signed(BODY), reformatted), 401)
        stranger = App(self.hookpost, self.receiver.url, "standard")
        self.assertEqual(stranger.attempts(stranger.publish("forged"))[0]["responseStatus"], 401)
        self.assertEqual(self.stored(), [])

        self.assertEqual(self.post(self.signed(reformatted), reformatted), 200)
        self.assertEqual(self.column("SELECT body FROM inbox"), [reformatted])
        self.assertIn("rejected a request", self.receiver.output())
        self.assertNotIn(self.secret[6:], self.receiver.output())

    def test_an_unsigned_event_that_poses_as_url_verification_is_not_stored(self) -> None:
        posing = json.loads(BODY) | {"type": "url_verification"}
        self.assertEqual(self.post({}, json.dumps(posing).encode()), 200)
        self.assertEqual(self.post({}, json.dumps(posing | {"data": "x" * 4096}).encode()), 401)
        self.assertEqual(self.stored(), [])

    def test_unusable_bodies_are_refused(self) -> None:
        for body in [b"", b"\xff", b"[]", b'{"eventId":"evt_1"}']:
            self.assertEqual(self.post(self.signed(body), body), 400)
        self.assertEqual(self.post({}, b"[" * 4000), 401)
        self.assertEqual(self.post({"Content-Length": str(3 << 20)}, b""), 413)
        self.assertEqual(self.post({"Content-Length": "-1"}, b""), 411)
        self.assertEqual(self.stored(), [])

    def test_old_and_future_timestamps_are_refused(self) -> None:
        for seconds_off in [-400, 400]:
            self.assertEqual(self.post(self.signed(BODY, seconds_off), BODY), 401)
        self.assertEqual(self.stored(), [])
        self.assertEqual(self.post(self.signed(BODY, -200), BODY), 200)

    def test_an_event_that_cannot_be_stored_gets_503_and_comes_again(self) -> None:
        self.break_inserts("inbox")
        event_id = self.app.publish("late", resourceId="order-1")
        self.assertEqual(self.statuses(event_id, 1), [503])
        self.repair()
        wait_for("the retry", lambda: self.app.deliveries(event_id)[0]["status"] == "SUCCEEDED")
        self.assertEqual(self.writes_when_idle(), ["late"])

    def test_an_event_that_got_200_survives_a_kill(self) -> None:
        self.break_inserts("orders")
        self.deliver("kept")
        self.receiver.kill()
        self.assertEqual(self.writes(), [])
        self.repair()
        self.start()
        self.assertEqual(self.writes_when_idle(), ["kept"])

    def test_a_replay_is_not_processed_again(self) -> None:
        event_id = self.deliver("once")
        self.assertEqual(self.writes_when_idle(), ["once"])
        self.app.console("POST", f"/events/{event_id}/replay", {})
        self.assertEqual(self.statuses(event_id, 2), [200, 200])
        self.assertEqual(self.writes_when_idle(), ["once"])

    def test_concurrent_copies_are_processed_once_and_not_after_a_restart(self) -> None:
        with ThreadPoolExecutor(20) as pool:
            statuses = list(pool.map(lambda _: self.post(self.signed(BODY), BODY), range(20)))
        self.assertEqual(statuses, [200] * 20)
        self.assertEqual(self.writes_when_idle(), ["direct"])
        self.receiver.kill()
        self.start()
        self.assertEqual(self.post(self.signed(BODY), BODY), 200)
        self.assertEqual(self.writes_when_idle(), ["direct"])

    def test_only_open_drops_a_message_that_comes_again_with_a_new_event_id(self) -> None:
        for scheme in SCHEMES:
            self.receiver.kill()
            self.start(scheme)
            events = [self.deliver(scheme, messageId=scheme) for _ in range(2)]
            expected = [True, scheme != "open"]
            self.assertEqual([event in self.stored() for event in events], expected, scheme)

    def test_a_message_is_new_if_its_type_resource_or_version_is(self) -> None:
        self.receiver.kill()
        self.start("open")
        endpoint = {"callbackUrl": self.receiver.url, "profile": "open", "secret": self.secret}
        self.app.console("POST", "/endpoints", endpoint | {"eventTypes": ["order.paid"]})
        first = {"messageId": "m-1", "resourceId": "order-1", "resourceVersion": 1}
        cases: list[tuple[dict[str, Any], bool]] = [
            (first, True),
            (first, False),
            (first | {"resourceVersion": 2}, True),
            (first, False),
            ({"messageId": "m-1", "resourceId": "order-1"}, False),
            (first | {"messageId": "m-2"}, True),
            (first | {"resourceId": "order-2"}, True),
            (first | {"eventType": "order.paid"}, True),
            ({"messageId": "m-1"}, True),
            ({"messageId": "m-1"}, False),
            ({}, True),
            ({}, True),
        ]
        for fields, is_new in cases:
            event_id = self.app.publish("data", **fields)
            self.assertEqual(self.statuses(event_id, 1), [200])
            self.assertEqual(event_id in self.stored(), is_new, fields)

    def test_a_message_that_could_not_be_stored_is_not_a_duplicate(self) -> None:
        self.receiver.kill()
        self.start("open")
        self.break_inserts("messages")
        self.assertEqual(self.statuses(self.app.publish("lost", messageId="m-1"), 1), [503])
        self.assertEqual(self.stored(), [])
        self.repair()
        self.assertIn(self.deliver("kept", messageId="m-1"), self.stored())

    def test_an_older_version_never_overwrites_a_newer(self) -> None:
        for version in [9, 2, 10, 8]:
            self.deliver(f"v{version}", resourceVersion=version)
        self.deliver("another order", resource="order-2", resourceVersion=1)
        self.assertEqual(self.writes_when_idle(), ["v9", "v10", "another order"])
        self.assertEqual(
            self.column("SELECT data FROM orders WHERE order_id = 'order-1'"), ['"v10"']
        )

    def test_without_versions_the_time_decides(self) -> None:
        for data, day in [("second", 2), ("first", 1), ("equal", 2), ("third", 3)]:
            self.deliver(data, occurredAt=f"2026-01-0{day}T00:00:00Z")
        self.assertEqual(self.writes_when_idle(), ["second", "equal", "third"])

    def test_the_worker_retries_its_failure_and_holds_up_no_other_event(self) -> None:
        self.break_inserts("orders", "new.order_id = 'order-1'")
        event_id = self.deliver("failing")
        self.deliver("other", resource="order-2")
        wait_for("two failures", lambda: self.column("SELECT 1 FROM inbox WHERE failures >= 2"))
        self.assertEqual(wait_for("the other event", self.writes), ["other"])
        self.assertEqual(self.column("SELECT resource_id FROM newest"), ["order-2"])
        self.repair()
        self.assertEqual(self.writes_when_idle(), ["other", "failing"])
        self.assertEqual(self.app.deliveries(event_id)[0]["attemptCount"], 1)
