"""The application's own work. Replace this file with yours."""

import json
import sqlite3

from .event import Event


def handle(db: sqlite3.Connection, event: Event) -> None:
    """Runs inside the worker's transaction. Raise an exception to roll back and retry later."""
    if event.event_type.startswith("order.") and event.resource_id is not None:
        row = event.resource_id, json.dumps(event.data)
        db.execute("REPLACE INTO orders (order_id, data) VALUES (?, ?)", row)
