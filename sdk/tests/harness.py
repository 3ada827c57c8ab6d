"""Starts programs, and drives the real server. The scripts in scripts/ set the variables."""

import json
import os
import re
import subprocess
import tempfile
import time
import unittest
import uuid
from collections.abc import Callable
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[2]
SCHEMES = ["open", "wk", "standard"]
PATIENCE_SECONDS = 60


def wait_for(what: str, probe: Callable[[], Any]) -> Any:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (found := probe()):
        if time.monotonic() > deadline:
            raise AssertionError(f"timed out waiting for {what}")
        time.sleep(0.02)
    return found


def temporary_folder(test: unittest.TestCase) -> Path:
    return Path(test.enterContext(tempfile.TemporaryDirectory()))


class Program:
    """A server that picks a free port and prints it. It is stopped when the test ends."""

    def __init__(self, test: unittest.TestCase, command: list[str | Path], folder: Path) -> None:
        self._output = temporary_folder(test) / "output"
        # A developer's own settings, such as a database, must not reach the server under test.
        env = {name: text for name, text in os.environ.items() if not name.startswith("HOOKPOST_")}
        with self._output.open("wb") as output:
            self._process = subprocess.Popen(
                command, cwd=folder, env=env, stdout=output, stderr=output
            )
        test.addCleanup(self.kill)
        self.url, port = wait_for(f"{command[0]} to listen", self._address).groups()
        self.port = int(port)

    def output(self) -> str:
        return self._output.read_text(errors="replace")

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()

    def _address(self) -> re.Match[str] | None:
        if self._process.poll() is not None:
            raise AssertionError(f"the program ended:\n{self.output()}")
        return re.search(r"listening on (https?://127\.0\.0\.1:(\d+))\n", self.output())


class Hookpost:
    def __init__(self, test: unittest.TestCase, *options: str | Path) -> None:
        data = temporary_folder(test)
        serve = [os.environ["SDK_TEST_BINARY"], "serve", "--listen", "127.0.0.1:0", "--data", data]
        program = Program(test, [*serve, *options], data)
        self.url, self._port = program.url, program.port
        self._token = (data / "admin.token").read_text().strip()

    def call(self, method: str, path: str, fields: object = None) -> Any:
        headers = {
            "Authorization": f"Bearer {self._token}",
            "X-Open-Tenant-Id": "default",
            "Content-Type": "application/json",
        }
        body = None if fields is None else json.dumps(fields, ensure_ascii=False).encode()
        with closing(HTTPConnection("127.0.0.1", self._port, PATIENCE_SECONDS)) as connection:
            connection.request(method, f"/api/open{path}", body, headers)
            response = connection.getresponse()
            reply = response.read()
        if response.status >= 300:
            raise AssertionError(f"{method} {path}: {response.status} {reply!r}")
        return json.loads(reply or "null")


class App:
    """An app with one endpoint, which is subscribed to `order.updated`."""

    def __init__(
        self, hookpost: Hookpost, url: str, profile: str, secret: str | None = None
    ) -> None:
        self._hookpost, self._id = hookpost, uuid.uuid4().hex
        hookpost.call("POST", "/console/v1/apps", {"appId": self._id})
        fields = {"callbackUrl": url, "profile": profile, "eventTypes": ["order.updated"]}
        created = self.console("POST", "/endpoints", fields | {"secret": secret})
        self.secret: str = created["secret"]
        self.endpoint = f"/endpoints/{created['endpointId']}"

    def console(self, method: str, path: str, fields: object = None) -> Any:
        return self._hookpost.call(method, f"/console/v1/apps/{self._id}{path}", fields)

    def publish(self, data: object, **fields: object) -> str:
        event = {"eventType": "order.updated", "data": data, **fields}
        return self._hookpost.call("POST", f"/v1/apps/{self._id}/events", event)["eventId"]

    def deliveries(self, event_id: str) -> list[dict[str, Any]]:
        return self.console("GET", f"/events/{event_id}")["deliveries"]

    def attempts(self, event_id: str, count: int = 1) -> list[dict[str, Any]]:
        """Waits until the event has had `count` attempts, and returns those attempts."""

        def enough() -> list[dict[str, Any]]:
            made = [each for delivery in self.deliveries(event_id) for each in delivery["attempts"]]
            return made[:count] if len(made) >= count else []

        return wait_for(f"{count} attempts of {event_id}", enough)
