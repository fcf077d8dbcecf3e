"""What counts towards a quota and is not in the record: embeddings, and shadow turns that wait."""

from collections.abc import Sequence
from typing import NamedTuple

from state.db.database import Database, marks
from state.record import tallies
from state.stored.details import new_id

MINUTE = 60
DAY = 86400


class Spending(NamedTuple):
    requests: int  # of the last minute
    oldest: float  # when the first of them was
    tokens: int  # of this UTC day


def _add(db: Database, request_id: str, agent: str, now: float, until: float, tokens: int) -> None:
    db.run("DELETE FROM unrecorded WHERE agent = ? AND until < ?", agent, now)
    row = (request_id, agent, now, until, tokens)
    db.insert("unrecorded (id, agent, at, until, tokens)", [row], "DO NOTHING")


def add_embedding(db: Database, agent: str, tokens: int, now: float) -> None:
    """Its tokens join the running counts, so its row is needed only for a minute."""
    _add(db, new_id(), agent, now, now + MINUTE, 0)
    tally = tallies.Tally()
    tally.add(agent, {"embedded_tokens": tokens})
    tally.save(db, now)


def add_turn(db: Database, turn_id: str, agent: str, tokens: int, now: float) -> None:
    _add(db, turn_id, agent, now, now + DAY, tokens)


def remove_turns(db: Database, ids: Sequence[str]) -> None:
    """From here on the record counts them."""
    db.run(f"DELETE FROM unrecorded WHERE id IN ({marks(ids)})", *ids)


def spending(db: Database, agent: str, now: float) -> Spending:
    midnight = now - now % DAY
    since = "FROM unrecorded WHERE agent = ? AND at >= ?"
    [(requests, oldest)] = db.run(f"SELECT count(*), min(at) {since}", agent, now - MINUTE)
    waiting = db.value(f"SELECT sum(tokens) {since}", agent, midnight) or 0
    embedded = tallies.counts_of(db, agent, midnight).get("embedded_tokens", 0)
    return Spending(requests, oldest or now, int(waiting) + int(embedded))
