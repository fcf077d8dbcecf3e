"""Shadow turns between their reply and their checks, kept so that a crash loses none."""

import json
from collections.abc import Sequence
from typing import Any

from state.database import Database, marks
from state.queue import LEASE_SECONDS
from state.turn import Exchange, Turn


def pack(turn: Turn) -> bytes:
    more = json.dumps([turn.user, turn.asked_model]).encode()
    return b'{"more":%s,"facts":%s,"words":%s}' % (more, turn.facts().encode(), turn.words())


def unpack(turn: Turn, packed: dict[str, Any]) -> Turn:
    """Fill a new turn in with what was packed."""
    facts, exchange = packed["facts"], Exchange.from_words(packed["words"])
    turn.user, turn.asked_model = packed["more"]
    turn.excerpt, turn.draft = exchange.conversation, exchange.draft
    turn.seconds = {stage: spent / 1000 for stage, spent in facts["ms"].items()}
    for name in ("route", "provider", "model", "json_mode", "error"):
        setattr(turn, name, facts[name])
    return turn


def put(db: Database, turn: Turn, body: bytes, now: float) -> None:
    db.insert("inbox", [(turn.id, turn.agent, now + LEASE_SECONDS, body)])


def renew(db: Database, ids: Sequence[str], now: float) -> None:
    db.run(f"UPDATE inbox SET due = ? WHERE id IN ({marks(ids)})", now + LEASE_SECONDS, *ids)


def has_orphans(db: Database, now: float) -> bool:
    return bool(db.run("SELECT 1 FROM inbox WHERE due <= ? LIMIT 1", now))


def adopt(db: Database, count: int, now: float) -> list[tuple[str, str, dict[str, Any]]]:
    """Lease turns whose worker has gone: each one's id, agent and packed body."""
    rows = db.run(
        "UPDATE inbox SET due = ? WHERE id IN "
        "(SELECT id FROM inbox WHERE due <= ? ORDER BY id LIMIT ?) RETURNING id, agent, body",
        *(now + LEASE_SECONDS, now, count),
    )
    return [(turn_id, agent, json.loads(body)) for turn_id, agent, body in sorted(rows)]
