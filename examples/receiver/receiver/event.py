"""Parses the JSON envelope of a webhook."""

import json
from dataclasses import dataclass
from datetime import datetime
from typing import Any


@dataclass(frozen=True)
class Event:
    event_id: str
    event_type: str
    occurred_at: datetime
    message_id: str | None
    resource_id: str | None
    resource_version: int | None
    data: Any


def parse_event(body: bytes) -> Event | None:
    """Reads the event from the signed body, and ignores the headers.

    `wk` has no event id header, and the event type header of `open` is not signed.
    """
    try:
        fields = json.loads(body)
        message_id = fields.get("messageId")
        resource_id, version = fields.get("resourceId"), fields.get("resourceVersion")
        return Event(
            event_id=str(fields["eventId"]),
            event_type=str(fields["eventType"]),
            occurred_at=datetime.fromisoformat(fields["occurredAt"]),
            message_id=None if message_id is None else str(message_id),
            resource_id=None if resource_id is None else str(resource_id),
            resource_version=None if version is None else int(version),
            data=fields["data"],
        )
    except (ValueError, KeyError, TypeError, AttributeError):
        return None


def is_url_verification(body: bytes) -> bool:
    """Detects URL verification. The body may be unsigned, so a large one is not parsed."""
    try:
        fields = json.loads(body) if len(body) <= 4096 else None
    except (ValueError, RecursionError):
        return False
    return isinstance(fields, dict) and fields.get("type") == "url_verification"
