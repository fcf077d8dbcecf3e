"""One live request. Start at `enforcing.py`, which shows a turn from top to bottom."""
