"""Remove text, and old turns, in ways that leave the chain and Spirit's memory valid."""

from collections.abc import Sequence

from state import chain
from state.database import Database, marks
from state.tallies import hour_of
from state.turn import user_digest

BATCH = 1000
THREAD_SECONDS = 30 * 86400  # for as long as providers keep a response to continue from


def expire(db: Database, text_seconds: float, turn_seconds: float, now: float) -> int:
    """Remove one batch of what is past its time, and say how many rows went."""
    gone = db.run(
        "DELETE FROM texts WHERE seq IN (SELECT seq FROM texts WHERE seq < ? AND NOT EXISTS "
        "(SELECT 1 FROM queue WHERE queue.seq = texts.seq) ORDER BY seq LIMIT ?) RETURNING seq",
        *(chain.first_seq_from(db, now - text_seconds), BATCH),
    )
    gone += db.run(
        "DELETE FROM threads WHERE seq IN "
        "(SELECT seq FROM threads WHERE seq < ? ORDER BY seq LIMIT ?) RETURNING seq",
        *(chain.first_seq_from(db, now - THREAD_SECONDS), BATCH),
    )
    return len(gone) + _prune_turns(db, now - turn_seconds)


def _prune_turns(db: Database, before: float) -> int:
    anchor = chain.read_link(db, "anchor")
    unaudited = db.value("SELECT min(seq) FROM queue") or 2**62
    last = min(chain.first_seq_from(db, before), unaudited, anchor.seq + BATCH + 1) - 1
    rows = db.run("SELECT seq, hash, at FROM turns WHERE seq = ?", last)
    if not rows:
        return 0
    chain.write_link(db, "anchor", chain.Link(*rows[0]))
    for table in ("turns", "texts", "violations", "reviews", "audits", "threads"):
        db.run(f"DELETE FROM {table} WHERE seq <= ?", last)
    db.run("DELETE FROM events WHERE at < ?", before)
    db.run("DELETE FROM tallies WHERE hour > 0 AND hour < ?", hour_of(before))
    return last - anchor.seq


def turns_of_user(db: Database, user: str) -> list[int]:
    return [
        seq for (seq,) in db.run("SELECT seq FROM texts WHERE user_digest = ?", user_digest(user))
    ]


def erase(db: Database, seqs: Sequence[int]) -> int:
    """Remove the words of up to BATCH turns. An audit that still waited for them is skipped."""
    db.run(f"DELETE FROM threads WHERE seq IN ({marks(seqs)})", *seqs)
    return len(db.run(f"DELETE FROM texts WHERE seq IN ({marks(seqs)}) RETURNING seq", *seqs))
