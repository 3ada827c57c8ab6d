"""The durable queue between the server and the worker."""

import sqlite3
import threading


class Inbox:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._lock = threading.Lock()

    def add(self, event_id: str, body: bytes) -> None:
        """Stores the event on disk unless it is a duplicate. Raises sqlite3.Error on failure."""
        # The unique constraint detects duplicates. Checking with a SELECT first would let two
        # concurrent copies through.
        insert = (
            "INSERT INTO inbox (event_id, body) VALUES (?, ?) ON CONFLICT (event_id) DO NOTHING"
        )
        with self._lock:
            self._db.execute(insert, (event_id, body))
