"""Receives webhooks over HTTPS, and acknowledges an event only once it is verified and stored."""

import logging
import re
import socket
import sqlite3
import ssl
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from hookpost_verify import Verifier, VerifyError

from .event import is_url_verification, parse_event
from .inbox import Inbox

# Hookpost's largest event is 1 MiB by default, before the envelope is added.
MAX_BODY_BYTES = 2 * 1024 * 1024

log = logging.getLogger(__name__)


class Server(ThreadingHTTPServer):
    # Hookpost opens up to 64 connections at once.
    request_queue_size = 128

    def __init__(
        self, address: tuple[str, int], tls: ssl.SSLContext, verifier: Verifier, inbox: Inbox
    ) -> None:
        super().__init__(address, Handler)
        self.tls, self.verifier, self.inbox = tls, verifier, inbox

    def get_request(self) -> tuple[socket.socket, Any]:
        plain, address = super().get_request()
        # The TLS handshake runs on the connection's thread, so a stalled client can't block others.
        return self.tls.wrap_socket(plain, server_side=True, do_handshake_on_connect=False), address


class Handler(BaseHTTPRequestHandler):
    server: Server
    timeout = 10

    def handle(self) -> None:
        try:
            super().handle()
        except OSError as error:
            log.warning("dropped a connection: %s", error)

    def do_POST(self) -> None:
        self.send_response(self.receive())
        self.send_header("Content-Length", "0")
        self.end_headers()

    def receive(self) -> HTTPStatus:
        length = self.headers.get("Content-Length", "")
        if not re.fullmatch("[0-9]{1,18}", length):
            return HTTPStatus.LENGTH_REQUIRED
        if int(length) > MAX_BODY_BYTES:
            return HTTPStatus.REQUEST_ENTITY_TOO_LARGE
        body = self.rfile.read(int(length))

        try:
            self.server.verifier.verify(self.headers, body)
        except VerifyError as error:
            # `open` doesn't sign its URL verification. It is safe to answer, as nothing is stored.
            if "X-Open-Signature" not in self.headers and is_url_verification(body):
                return HTTPStatus.OK
            log.warning("rejected a request: %s", error)
            return HTTPStatus.UNAUTHORIZED

        event = parse_event(body)
        if event is None:
            return HTTPStatus.OK if is_url_verification(body) else HTTPStatus.BAD_REQUEST
        try:
            self.server.inbox.add(event, body)
        except sqlite3.Error as error:
            log.error("can't store event %s: %s", event.event_id, error)
            return HTTPStatus.SERVICE_UNAVAILABLE
        return HTTPStatus.OK

    def log_message(self, format: str, *args: Any) -> None:
        """Keeps request lines out of the log, because a callback URL may contain a token."""
