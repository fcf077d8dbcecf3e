"""Times as people type them, in filters and flags. With no zone, they are UTC."""

import re
from datetime import UTC, datetime

_CLOCK = re.compile(r"[T ](\d\d(?::?\d\d){0,2})(?:[.,](\d+))?")
_SECONDS_BY_DIGITS = {2: 3600, 4: 60, 6: 1}


def start_of(text: str) -> float:
    """Raises ValueError."""
    text = re.sub(r"(?i)\s*UTC$", "", text.strip())  # as the pages print it
    # An unescaped + arrives in a query as a space.
    text = re.sub(r"(:\d\d(?:\.\d+)?) (\d\d:?\d\d)$", r"\1+\2", text)
    try:
        moment = datetime.fromisoformat(text)
        return max(1.0, moment.replace(tzinfo=moment.tzinfo or UTC).timestamp())
    except (ValueError, OverflowError):
        raise ValueError(
            "expected a date or a time, such as 2026-01-31 or 2026-01-31T09:00Z"
        ) from None


def end_of(text: str) -> float:
    """The last unit that is given counts whole, be it a day, a minute or a millisecond."""
    start = start_of(text)
    if not (clock := _CLOCK.search(text.strip())):
        return start + 86400
    if fraction := clock[2]:
        return round(start + 10.0 ** -len(fraction[:6]), 6)
    return start + _SECONDS_BY_DIGITS[len(clock[1].replace(":", ""))]
