"""The tables, and how to reach them."""

import sqlite3
from pathlib import Path

SCHEMA = """
-- A row stays after it is processed, because its key is what recognises a repeat.
CREATE TABLE IF NOT EXISTS inbox (
    event_id TEXT NOT NULL UNIQUE,
    body     BLOB NOT NULL,
    failures INTEGER NOT NULL DEFAULT 0,
    due_at   REAL DEFAULT 0  -- Unix seconds; NULL once processed
);
CREATE INDEX IF NOT EXISTS inbox_due ON inbox (due_at) WHERE due_at IS NOT NULL;

CREATE TABLE IF NOT EXISTS newest (
    resource_id TEXT PRIMARY KEY,
    version     INTEGER,
    occurred_at REAL NOT NULL
);

CREATE TABLE IF NOT EXISTS orders (order_id TEXT PRIMARY KEY, data TEXT NOT NULL);
"""


def connect(path: Path) -> sqlite3.Connection:
    # Senders wait 8 s for an answer, so a locked database must become a 503 sooner than that.
    db = sqlite3.connect(path, timeout=5, isolation_level=None, check_same_thread=False)
    db.execute("PRAGMA journal_mode = WAL")
    # A commit must survive a power cut, since the sender forgets the event at our 200.
    db.execute("PRAGMA synchronous = FULL")
    db.executescript(SCHEMA)
    return db
