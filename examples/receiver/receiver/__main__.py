"""Receive webhooks over HTTPS, and process each one once."""

import argparse
import contextlib
import logging
import ssl
import threading
from pathlib import Path

from hookpost_verify import SecretError, Verifier

from .database import connect
from .inbox import Inbox
from .server import Server
from .worker import work


def main() -> None:
    parser = argparse.ArgumentParser(prog="receiver", description=__doc__)
    parser.add_argument("--scheme", choices=["open", "wk", "standard"], default="standard")
    parser.add_argument("--secrets-file", type=Path, required=True, help="one secret per line")
    parser.add_argument("--tls-cert", type=Path, required=True)
    parser.add_argument("--tls-key", type=Path, required=True)
    parser.add_argument("--database", type=Path, default=Path("receiver.db"))
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=8443)
    options = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")

    try:
        secrets = [line.strip() for line in options.secrets_file.read_text().splitlines()]
        verifier = Verifier(options.scheme, filter(None, secrets))
    except (OSError, SecretError) as error:
        parser.error(f"--secrets-file: {error}")
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        tls.load_cert_chain(options.tls_cert, options.tls_key)
    except OSError as error:
        parser.error(f"--tls-cert, --tls-key: {error}")

    inbox = Inbox(connect(options.database), deduplicate_messages=options.scheme == "open")
    server = Server((options.host, options.port), tls, verifier, inbox)
    worker_db = connect(options.database)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print(f"listening on https://{options.host}:{server.server_port}", flush=True)
    # The worker runs on the main thread, so that if it crashes, the process stops accepting events.
    with contextlib.suppress(KeyboardInterrupt):
        work(worker_db)


if __name__ == "__main__":
    main()
