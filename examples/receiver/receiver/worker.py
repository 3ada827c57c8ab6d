"""Processes each stored event once, skips stale ones, and retries its own failures."""

import logging
import sqlite3
import time
from typing import NoReturn

from . import orders
from .event import Event, parse_event

POLL_SECONDS = 0.1
LONGEST_DELAY_SECONDS = 3600
NEXT_DUE = "SELECT event_id, body, failures FROM inbox WHERE due_at <= ? ORDER BY due_at LIMIT 1"

log = logging.getLogger(__name__)


def work(db: sqlite3.Connection) -> NoReturn:
    while True:
        try:
            if due := db.execute(NEXT_DUE, (time.time(),)).fetchone():
                attempt(db, *due)
                continue
        except sqlite3.Error as error:
            log.error("the worker can't use the database: %s", error)
        time.sleep(POLL_SECONDS)


def attempt(db: sqlite3.Connection, event_id: str, body: bytes, failures: int) -> None:
    try:
        # One transaction applies the event and marks it as processed, so a crash can't cause the
        # event to be applied twice or lost.
        with db:
            db.execute("BEGIN IMMEDIATE")
            mark = "UPDATE inbox SET due_at = NULL WHERE event_id = ? AND due_at IS NOT NULL"
            if db.execute(mark, (event_id,)).rowcount:
                process(db, body)
    except Exception:
        # The sender already got a 200 response and will not resend the event, so retry forever.
        delay = min(2**failures, LONGEST_DELAY_SECONDS)
        log.exception("event %s failed, and is tried again in %d s", event_id, delay)
        db.execute(
            "UPDATE inbox SET failures = failures + 1, due_at = ?"
            " WHERE event_id = ? AND due_at IS NOT NULL",
            (time.time() + delay, event_id),
        )


def process(db: sqlite3.Connection, body: bytes) -> None:
    event = parse_event(body)
    if event is None:
        raise ValueError("the stored body is not an event")
    if advance(db, event):
        orders.handle(db, event)
    else:
        log.info("event %s is stale, and was skipped", event.event_id)


def advance(db: sqlite3.Connection, event: Event) -> bool:
    """Records the event as its resource's newest, or returns False if a newer one is recorded.

    An event with an equal version or time is not stale.
    """
    if event.resource_id is None:
        return True
    # If either version is missing, the comparison is NULL and the times are compared instead.
    upsert = """
        INSERT INTO newest (resource_id, version, occurred_at) VALUES (?, ?, ?)
        ON CONFLICT (resource_id) DO UPDATE
        SET version = coalesce(excluded.version, version), occurred_at = excluded.occurred_at
        WHERE coalesce(excluded.version >= version, excluded.occurred_at >= occurred_at)
    """
    row = event.resource_id, event.resource_version, event.occurred_at.timestamp()
    return db.execute(upsert, row).rowcount == 1
