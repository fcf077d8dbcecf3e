"""Times as people type them, in filters and flags. With no zone, they are UTC."""

import re
from datetime import UTC, datetime


def start_of(text: str) -> float:
    """Raises ValueError."""
    try:
        # An unescaped + arrives in a query as a space.
        moment = datetime.fromisoformat(
            re.sub(r"(:\d\d(?:\.\d+)?) (\d\d:?\d\d)$", r"\1+\2", text.strip())
        )
        return max(1.0, moment.replace(tzinfo=moment.tzinfo or UTC).timestamp())
    except (ValueError, OverflowError):
        raise ValueError(
            "expected a date or a time, such as 2026-01-31 or 2026-01-31T09:00Z"
        ) from None


def end_of(text: str) -> float:
    """A bare date takes in its whole day, and a time with no seconds its whole minute."""
    start, clock = start_of(text), re.search(r"[T ](\d\d(?::\d\d)*)", text.strip())
    return start + (86400 if not clock else {2: 3600, 5: 60}.get(len(clock[1]), 0))
