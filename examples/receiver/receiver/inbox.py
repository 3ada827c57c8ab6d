"""The durable queue between the server and the worker. It drops duplicates."""

import sqlite3
import threading

from .event import Event

INSERT_EVENT = "INSERT INTO inbox (event_id, body) VALUES (?, ?) ON CONFLICT (event_id) DO NOTHING"
INSERT_MESSAGE = "INSERT INTO messages VALUES (:message_id, :event_type, :resource_id, :version)"
# A new version of the resource is a new event, even with the same messageId.
FIND_MESSAGE = """
    SELECT 1 FROM messages
    WHERE message_id = :message_id AND event_type = :event_type AND resource_id IS :resource_id
        AND (:version IS NULL OR version = :version)
"""


class Inbox:
    def __init__(self, db: sqlite3.Connection, *, deduplicate_messages: bool) -> None:
        """Duplicates are always detected by `eventId`, and optionally by `messageId` too."""
        self._db = db
        self._deduplicate_messages = deduplicate_messages
        self._lock = threading.Lock()

    def add(self, event: Event, body: bytes) -> None:
        """Stores the event on disk unless it is a duplicate. Raises sqlite3.Error on failure."""
        has_message = self._deduplicate_messages and event.message_id is not None
        message = {
            "message_id": event.message_id,
            "event_type": event.event_type,
            "resource_id": event.resource_id,
            "version": event.resource_version,
        }
        with self._lock, self._db:
            # The write lock is taken before the SELECT. Otherwise two concurrent copies of a
            # message could both find nothing, and both be stored.
            self._db.execute("BEGIN IMMEDIATE")
            if has_message and self._db.execute(FIND_MESSAGE, message).fetchone():
                return
            is_new = self._db.execute(INSERT_EVENT, (event.event_id, body)).rowcount == 1
            if is_new and has_message:
                self._db.execute(INSERT_MESSAGE, message)
