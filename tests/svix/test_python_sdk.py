"""Every route of Svix's API, through whichever major version of its Python package is installed."""

import asyncio
import threading
import unittest
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

import httpx
import svix
from svix import api
from svix.api.message import message_in_raw
from svix.exceptions import HttpError, HTTPValidationError, WebhookVerificationError
from svix.webhooks import Webhook

from harness import Hookpost, wait_for

# 2.0 renamed these.
IS_V1 = svix.__version__.startswith("1.")
REPLACE = "update" if IS_V1 else "upsert"
SET_HEADERS = "update_headers" if IS_V1 else "set_headers"
TYPES = "filter_types" if IS_V1 else "event_types"
EndpointReplacement = api.EndpointUpdate if IS_V1 else api.EndpointUpsertIn
EventTypeReplacement = api.EventTypeUpdate if IS_V1 else api.EventTypeUpsertIn

SECRET = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"
PAYLOAD = {"order": 4711, "note": "très bien"}
SCHEMA = {"type": "object", "required": ["total"], "examples": [{"total": 5}]}


@dataclass
class Received:
    path: str
    headers: dict[str, str]
    body: bytes


class SdkTest(unittest.TestCase):
    """Has a server with the app `shop`, and a receiver that returns the status in its path."""

    def setUp(self) -> None:
        self.hookpost = Hookpost(self, "--dev")
        token = self.hookpost.call(
            "POST", "/console/v1/tokens", {"name": "sdk", "role": "developer"}
        )
        self.token = token["accessToken"]
        self.options = api.SvixOptions(server_url=self.hookpost.url, timeout=60)
        self.svix = api.Svix(self.token, self.options)
        self.app = self.svix.application.create(api.ApplicationIn(name="Shop", uid="shop"))
        self.received: list[Received] = []
        received = self.received

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                body = self.rfile.read(int(self.headers["content-length"]))
                headers = {name.lower(): value for name, value in self.headers.items()}
                received.append(Received(self.path, headers, body))
                self.send_response(int(self.path[1:]))
                self.send_header("content-length", "5")
                self.end_headers()
                self.wfile.write(b"noted")

            def log_message(self, *_: object) -> None:
                pass

        receiver = self.enterContext(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        threading.Thread(target=receiver.serve_forever, args=[0.02]).start()
        self.addCleanup(receiver.shutdown)
        self.receiver = f"http://127.0.0.1:{receiver.server_port}"

    def endpoint(self, status: int = 200, **fields: Any) -> str:
        new = api.EndpointIn(url=f"{self.receiver}/{status}", **fields)
        return self.svix.endpoint.create("shop", new).id

    def send(self, **fields: Any) -> api.MessageOut:
        message = api.MessageIn(**{"event_type": "order.paid", "payload": PAYLOAD, **fields})
        return self.svix.message.create("shop", message)

    def arrival(self, number: int) -> Received:
        return wait_for(f"request {number}", lambda: self.received[number - 1 :])[0]

    def attempts(self, message: str, count: int) -> list[api.MessageAttemptOut]:
        options = api.MessageAttemptListByMsgOptions(with_content=True)

        def enough() -> list[api.MessageAttemptOut]:
            found = self.svix.message_attempt.list_by_msg("shop", message, options).data
            return found if len(found) >= count else []

        return wait_for(f"{count} attempts", enough)

    def assert_fails(self, status: int, code: str, call: Callable[..., Any], *given: Any) -> None:
        with self.assertRaises(HttpError) as raised:
            call(*given)
        self.assertEqual((raised.exception.status_code, raised.exception.code), (status, code))


class Catalog(SdkTest):
    def test_applications(self) -> None:
        apps = self.svix.application
        self.assertRegex(self.app.id, r"^app_\w{27}$")
        self.assertEqual(apps.get("shop"), apps.get(self.app.id))
        again = api.ApplicationIn(name="Other", uid="shop")
        self.assert_fails(409, "conflict", apps.create, again)
        self.assertEqual(apps.get_or_create(again), self.app)

        replace = getattr(apps, REPLACE)
        fields = {"uid": "second", "metadata": {"plan": "pro"}, "throttle_rate": 5}
        second = replace("second", api.ApplicationIn(name="Second", **fields))
        self.assertEqual(second.model_dump(include=set(fields)), fields)
        patched = apps.patch("second", api.ApplicationPatch(uid="renamed", throttle_rate=None))
        self.assertEqual((patched.id, patched.name), (second.id, "Second"))
        self.assertEqual((patched.metadata, patched.throttle_rate), ({"plan": "pro"}, None))
        self.assertEqual(replace("renamed", api.ApplicationIn(name="Bare")).metadata, {})

        first = apps.list(api.ApplicationListOptions(limit=1, order=api.Ordering.DESCENDING))
        self.assertEqual(([app.name for app in first.data], first.done), (["Bare"], False))
        rest = api.ApplicationListOptions(iterator=first.iterator, order=api.Ordering.DESCENDING)
        self.assertEqual(apps.list(rest).data[0], self.app)
        apps.delete("renamed")
        self.assert_fails(404, "not_found", apps.get, second.id)

    def test_endpoints(self) -> None:
        endpoints, url = self.svix.endpoint, f"{self.receiver}/200"
        with self.assertRaises(HTTPValidationError) as raised:
            self.endpoint(**{TYPES: ["order.paid"]})
        self.assertEqual(raised.exception.detail[0].loc, ["body", "eventTypes"])
        self.svix.event_type.create(api.EventTypeIn(name="order.paid", description="Paid"))
        fields = {"uid": "main", "description": "Main", "channels": ["eu"], TYPES: ["order.paid"]}
        fields |= {"metadata": {"team": "a"}, "throttle_rate": 50, "disabled": True}
        created = endpoints.get("shop", self.endpoint(**fields))
        self.assertEqual(created.model_dump(include=set(fields)), fields)
        self.assertEqual(endpoints.list("shop").data, [endpoints.get("shop", "main")])
        self.assert_fails(409, "conflict", lambda: self.endpoint(uid="main"))

        patch = api.EndpointPatch(disabled=False, **{TYPES: None})
        patched = endpoints.patch("shop", "main", patch)
        self.assertEqual((patched.disabled, getattr(patched, TYPES)), (False, None))
        self.assertEqual(patched.channels, ["eu"])
        secret, replace = endpoints.get_secret("shop", "main"), getattr(endpoints, REPLACE)
        replaced = replace("shop", "main", EndpointReplacement(url=url))
        self.assertEqual((replaced.id, replaced.channels), (created.id, None))
        self.assertEqual(endpoints.get_secret("shop", "main"), secret)
        self.assertEqual(replace("shop", "new", EndpointReplacement(url=url)).uid, "new")
        endpoints.delete("shop", "main")
        self.assert_fails(404, "not_found", endpoints.get, "shop", created.id)

    def test_event_types(self) -> None:
        types = self.svix.event_type
        fields = {"name": "order.paid", "description": "Paid", "schemas": {"1": SCHEMA}}
        created = types.create(api.EventTypeIn(**fields, group_name="Orders"))
        self.assertEqual(created.model_dump(include=set(fields)), fields)
        self.assertEqual(types.get("order.paid"), created)
        self.assert_fails(409, "event_type_exists", types.create, api.EventTypeIn(**fields))
        # The payload lacks the schema's `total`, which Svix doesn't check.
        self.assertEqual(self.send().event_type, "order.paid")
        self.assertIsNone(types.list().data[0].schemas)
        self.assertEqual(types.list(api.EventTypeListOptions(with_content=True)).data, [created])

        patched = types.patch("order.paid", api.EventTypePatch(deprecated=True))
        self.assertEqual((patched.deprecated, patched.group_name), (True, "Orders"))
        replaced = getattr(types, REPLACE)("order.paid", EventTypeReplacement(description="New"))
        self.assertEqual((replaced.deprecated, replaced.schemas), (False, None))
        types.delete("order.paid")
        self.assertEqual(types.list().data, [])
        archived = types.list(api.EventTypeListOptions(include_archived=True)).data
        self.assertEqual([entry.archived for entry in archived], [True])
        self.assertFalse(types.create(api.EventTypeIn(**fields)).archived)
        types.delete("order.paid", api.EventTypeDeleteOptions(expunge=True))
        self.assert_fails(404, "not_found", types.get, "order.paid")

    def test_the_portal_and_health(self) -> None:
        self.assertIsNone(self.svix.health.get())
        endpoint = self.endpoint()
        access = self.svix.authentication.app_portal_access("shop", api.AppPortalAccessIn())
        self.assertTrue(access.url.startswith(self.hookpost.url), access.url)
        self.assertEqual(httpx.get(access.url, follow_redirects=True).status_code, 200)
        customer = api.Svix(access.token, self.options)
        self.assertEqual([found.id for found in customer.endpoint.list("shop").data], [endpoint])
        self.assert_fails(403, "insufficient access", customer.application.list)
        customer.authentication.logout()
        self.assert_fails(401, "authentication_failed", customer.endpoint.list, "shop")
        if IS_V1:
            self.assertTrue(self.svix.authentication.dashboard_access("shop").token)
        self.assert_fails(501, "not_implemented", self.svix.message.expunge_all_contents, "shop")


class Sending(SdkTest):
    def test_secrets_and_headers(self) -> None:
        endpoints = self.svix.endpoint
        endpoint = self.endpoint(secret=SECRET, headers={"X-First": "1"})
        self.assertEqual(endpoints.get_secret("shop", endpoint).key, SECRET)
        self.assertEqual(endpoints.get_headers("shop", endpoint).headers, {"X-First": "1"})
        headers = api.EndpointHeadersIn(headers={"X-Old": "1", "Authorization": "Bearer b"})
        getattr(endpoints, SET_HEADERS)("shop", endpoint, headers)
        patch = api.EndpointHeadersPatchIn(headers={"X-New": "2"}, delete_headers=["X-Old"])
        endpoints.patch_headers("shop", endpoint, patch)
        shown = endpoints.get_headers("shop", endpoint)
        self.assertEqual((shown.headers, shown.sensitive), ({"X-New": "2"}, ["Authorization"]))

        endpoints.rotate_secret("shop", endpoint, api.EndpointSecretRotateIn())
        rotated = endpoints.get_secret("shop", endpoint).key
        self.assertNotEqual(rotated, SECRET)
        message, request = self.send(), self.arrival(1)
        self.assertEqual(request.body.decode(), '{"order":4711,"note":"très bien"}')
        self.assertEqual(request.headers["svix-id"], message.id)
        self.assertEqual(request.headers["authorization"], "Bearer b")
        for key in SECRET, rotated:
            Webhook(key).verify(request.body, request.headers)
        with self.assertRaises(WebhookVerificationError):
            Webhook(SECRET).verify(request.body + b" ", request.headers)

    def test_messages(self) -> None:
        messages, content = self.svix.message, api.MessageGetOptions(with_content=True)
        self.endpoint(channels=["eu"])
        other = self.send(event_type="order.sent", channels=["us"])
        sent = self.send(event_id="order.4711", channels=["eu"], tags=["vip"])
        self.assertEqual(self.arrival(1).headers["svix-id"], sent.id)
        self.assertEqual(self.svix.message_attempt.list_by_msg("shop", other.id).data, [])
        self.assert_fails(409, "conflict", lambda: self.send(event_id="order.4711"))
        found = messages.get("shop", "order.4711", content)
        self.assertEqual((found.id, found.timestamp), (sent.id, sent.timestamp))
        self.assertEqual((found.payload, found.tags), (PAYLOAD, ["vip"]))

        def listed(**filters: Any) -> list[str]:
            page = messages.list("shop", api.MessageListOptions(**filters))
            return [message.id for message in page.data]

        self.assertEqual(listed(), [sent.id, other.id])
        self.assertEqual(listed(channel="us"), [other.id])
        self.assertEqual(listed(tag="vip"), [sent.id])
        self.assertEqual(listed(event_types=["order.sent", "none"]), [other.id])
        self.assertEqual(listed(after=sent.timestamp + timedelta(seconds=1)), [])
        self.assertEqual(listed(before=other.timestamp - timedelta(seconds=1)), [])
        messages.expunge_content("shop", sent.id)
        self.assertEqual(messages.get("shop", sent.id, content).payload, {"expired": True})

    def test_other_ways_to_send(self) -> None:
        self.endpoint()
        self.svix.message.create("shop", message_in_raw("note", "a, b", "text/csv"))
        request = self.arrival(1)
        self.assertEqual((request.body, request.headers["content-type"]), (b"a, b", "text/csv"))

        app = api.ApplicationIn(name="New", uid="new")
        message = api.MessageIn(event_type="a", payload={}, application=app)
        key = api.MessageCreateOptions(idempotency_key="once")
        first = self.svix.message.create("new", message, key)
        again = asyncio.run(
            api.SvixAsync(self.token, self.options).message.create("new", message, key)
        )
        self.assertEqual(first, again)
        self.assertEqual(len(self.svix.message.list("new").data), 1)

    def test_attempts(self) -> None:
        log, good, bad = self.svix.message_attempt, self.endpoint(), self.endpoint(500)
        message = self.send().id
        by_endpoint = {attempt.endpoint_id: attempt for attempt in self.attempts(message, 2)}
        success, failure = by_endpoint[good], by_endpoint[bad]
        self.assertEqual((success.status, success.response), (api.MessageStatus.SUCCESS, "noted"))
        self.assertEqual(
            (failure.status, failure.response_status_code), (api.MessageStatus.FAIL, 500)
        )
        self.assertEqual(log.get("shop", message, success.id), success)
        self.assertEqual(
            [found.id for found in log.list_by_endpoint("shop", good).data], [success.id]
        )
        only_failed = api.MessageAttemptListByEndpointOptions(status=api.MessageStatus.FAIL)
        self.assertEqual(log.list_by_endpoint("shop", good, only_failed).data, [])
        only_2xx = api.MessageAttemptListByMsgOptions(status_code_class=api.StatusCodeClass.CODE2XX)
        self.assertEqual(
            [found.id for found in log.list_by_msg("shop", message, only_2xx).data], [success.id]
        )

        (retrying,) = log.list_attempted_messages("shop", bad).data
        self.assertEqual((retrying.id, retrying.status), (message, api.MessageStatus.SENDING))
        self.assertGreater(retrying.next_attempt, failure.timestamp)
        destinations = log.list_attempted_destinations("shop", message).data
        self.assertEqual(
            {found.id: found.status.value for found in destinations}, {good: 0, bad: 3}
        )
        stats = [self.svix.endpoint.get_stats("shop", endpoint) for endpoint in (good, bad)]
        self.assertEqual(
            [(it.success, it.sending, it.fail) for it in stats], [(1, 0, 0), (0, 1, 0)]
        )

        log.expunge_content("shop", message, success.id)
        self.assertEqual(log.get("shop", message, success.id).response, "EXPUNGED")
        log.resend("shop", message, good)
        both = wait_for(
            "a resend",
            lambda: (
                log.list_by_endpoint("shop", good).data[1:]
                and log.list_by_endpoint("shop", good).data
            ),
        )
        self.assertEqual([attempt.trigger_type.value for attempt in both], [1, 0])

    def test_examples_and_recovery(self) -> None:
        endpoints, endpoint = self.svix.endpoint, self.endpoint()
        entry = api.EventTypeIn(name="order.paid", description="", schemas={"1": SCHEMA})
        self.svix.event_type.create(entry)
        example = endpoints.send_example(
            "shop", endpoint, api.EventExampleIn(event_type=entry.name)
        )
        self.assertEqual((example.payload, self.arrival(1).body), ({"total": 5}, b'{"total":5}'))
        self.attempts(example.id, 1)

        endpoints.patch("shop", endpoint, api.EndpointPatch(disabled=True))
        missed = self.send()
        endpoints.patch("shop", endpoint, api.EndpointPatch(disabled=False))
        since = datetime.now(timezone.utc) - timedelta(hours=1)
        task = endpoints.recover("shop", endpoint, api.RecoverIn(since=since))
        self.assertEqual(task.task, api.BackgroundTaskType.ENDPOINT_RECOVER)
        self.assertEqual(self.arrival(2).headers["svix-id"], missed.id)
