"""The database schema, and how to open a connection."""

import sqlite3
from pathlib import Path

SCHEMA = """
-- A row is kept after it is processed, because its key is needed to detect duplicates.
CREATE TABLE IF NOT EXISTS inbox (
    event_id TEXT NOT NULL UNIQUE,
    body     BLOB NOT NULL,
    failures INTEGER NOT NULL DEFAULT 0,
    due_at   REAL DEFAULT 0  -- Unix seconds; NULL once processed
);
CREATE INDEX IF NOT EXISTS inbox_due ON inbox (due_at) WHERE due_at IS NOT NULL;

-- The messageId of each stored event, if the protocol is `open`.
CREATE TABLE IF NOT EXISTS messages (
    message_id  TEXT NOT NULL,
    event_type  TEXT NOT NULL,
    resource_id TEXT,
    version     INTEGER
);
CREATE INDEX IF NOT EXISTS messages_by_id ON messages (message_id);

CREATE TABLE IF NOT EXISTS newest (
    resource_id TEXT PRIMARY KEY,
    version     INTEGER,
    occurred_at REAL NOT NULL
);

CREATE TABLE IF NOT EXISTS orders (order_id TEXT PRIMARY KEY, data TEXT NOT NULL);
"""


def connect(path: Path) -> sqlite3.Connection:
    # The sender waits 8 s for a response, so a locked database must cause a 503 sooner than that.
    db = sqlite3.connect(path, timeout=5, isolation_level=None, check_same_thread=False)
    db.execute("PRAGMA journal_mode = WAL")
    # A commit must survive a power cut, because the sender does not retry after a 200 response.
    db.execute("PRAGMA synchronous = FULL")
    db.executescript(SCHEMA)
    return db
