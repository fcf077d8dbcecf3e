"""The audit queue. Workers lease rows; a lease that is not renewed passes to another worker."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from policies import strict_json
from policies.answers import Score
from policies.language import Value
from state import alerts, audits, tallies
from state.database import Database, marks
from state.turn import Exchange

LEASE_SECONDS = 4.0
GIVE_UP_SECONDS = 24 * 3600


class Job(NamedTuple):
    seq: int
    agent: str
    attempts: int
    strikes: int
    model: str
    values: Sequence[Value]
    exchange: Exchange | None  # None once the text has been erased


@dataclass(slots=True)
class Outcome:
    job: Job
    status: str  # done, failed, skipped, or retry
    scores: Sequence[Score] = ()
    reason: str | None = None
    strikes: int = 0
    retry_in: float = 0.0
    judge_worked: bool | None = None
    counts: tallies.Counts = field(default_factory=dict)


def agents_with_work(db: Database, now: float) -> tuple[list[str], list[str]]:
    """Those with an audit that a judge should be asked, and those with one ready to fold."""
    due, ready = [], []
    for agent in tallies.known_agents(db):
        first = db.run("SELECT result FROM queue WHERE agent = ? ORDER BY seq LIMIT 1", agent)
        if first and first[0][0]:
            ready.append(agent)
        unleased = "SELECT 1 FROM queue WHERE agent = ? AND result IS NULL AND due <= ? LIMIT 1"
        if first and db.run(unleased, agent, now):
            due.append(agent)
    return due, ready


def claim(db: Database, agent: str, count: int, now: float, in_turn: bool = True) -> list[Job]:
    """Lease the oldest audits, or else those that were tried longest ago."""
    rows = db.run(
        "UPDATE queue SET due = ? WHERE seq IN (SELECT seq FROM queue WHERE agent = ? "
        f"AND result IS NULL AND due <= ? ORDER BY {'seq' if in_turn else 'due'} LIMIT ?) "
        "RETURNING seq, attempts, strikes, job",
        *(now + LEASE_SECONDS, agent, now, count),
    )
    return _jobs(db, agent, sorted(rows))


def witness(db: Database, job: Job) -> Job | None:
    """A later turn that the judge has scored. If it still can, the fault lies with `job`."""
    rows = db.run(
        "SELECT seq, attempts, strikes, job, result FROM queue WHERE agent = ? AND seq > ? "
        "AND result IS NOT NULL ORDER BY seq LIMIT 50",
        *(job.agent, job.seq),
    )
    judged = [row[:4] for row in rows if json.loads(row[4]).get("scores")]
    return next((other for other in _jobs(db, job.agent, judged[:1]) if other.exchange), None)


def _jobs(db: Database, agent: str, rows: Sequence[tuple[Any, ...]]) -> list[Job]:
    if not rows:
        return []
    seqs = [row[0] for row in rows]
    bodies: dict[int, bytes] = dict(
        db.run(f"SELECT seq, body FROM texts WHERE seq IN ({marks(seqs)})", *seqs)
    )
    specs = [json.loads(row[3]) for row in rows]
    values = {version: audits.values_of(db, version) for version in {s["policy"] for s in specs}}
    return [
        Job(
            seq,
            agent,
            attempts,
            strikes,
            spec["asked"],
            values[spec["policy"]],
            _exchange(bodies.get(seq)),
        )
        for (seq, attempts, strikes, _), spec in zip(rows, specs, strict=True)
    ]


def _exchange(body: bytes | None) -> Exchange | None:
    try:
        return Exchange.from_words(json.loads(body)) if body else None
    except (ValueError, KeyError, TypeError):  # One damaged row must not stop the queue.
        return None


def renew(db: Database, seqs: Sequence[int], now: float) -> None:
    db.run(f"UPDATE queue SET due = ? WHERE seq IN ({marks(seqs)})", now + LEASE_SECONDS, *seqs)


def settle(db: Database, outcomes: Sequence[Outcome], ready: Sequence[str], now: float) -> None:
    """Store what the judge said, and fold what has thereby come into order."""
    tally, results, reasons = tallies.Tally(), {}, {}
    for outcome in outcomes:
        job = outcome.job
        tally.add(job.agent, outcome.counts)
        if outcome.status == "retry":
            db.run(
                "UPDATE queue SET due = ?, attempts = attempts + 1, strikes = strikes + ? "
                "WHERE seq = ?",
                *(now + outcome.retry_in, outcome.strikes, job.seq),
            )
            continue
        scores = [score[:3] for score in outcome.scores]
        results[job.seq] = json.dumps(
            {"status": outcome.status, "scores": scores, "reason": outcome.reason}
        )
        reasons[job.seq] = strict_json.dumps(
            {score.value: score.reason for score in outcome.scores}
        )
    # Only the first result counts, should two workers have held the same audit.
    first = _set_each(db, "queue", "result", results)
    _set_each(db, "texts", "reasons", {seq: reasons[seq] for seq in first})
    for agent in {*ready, *(outcome.job.agent for outcome in outcomes)}:
        audits.fold_ready(db, agent, tally, now)
    calls = [(o.job.agent, o.judge_worked) for o in outcomes if o.judge_worked is not None]
    alerts.track_judge(db, "conscience", calls, now)
    tally.save(db, now)


def _set_each(db: Database, table: str, column: str, values: Mapping[int, object]) -> list[int]:
    if not values:
        return []
    rows = db.run(
        f"UPDATE {table} SET {column} = CASE seq {'WHEN ? THEN ? ' * len(values)}END "
        f"WHERE {column} IS NULL AND seq IN ({marks(list(values))}) RETURNING seq",
        *(cell for pair in values.items() for cell in pair),
        *values,
    )
    return [seq for (seq,) in rows]


def give_up_on_old(db: Database, now: float) -> None:
    skipped = json.dumps({"status": "skipped", "reason": "no judge answered within 24 hours"})
    db.run(
        "UPDATE queue SET result = ? WHERE result IS NULL AND at < ?",
        skipped,
        now - GIVE_UP_SECONDS,
    )


def backlog(db: Database, agent: str, totals: tallies.Counts, now: float) -> tuple[int, float]:
    """How many turns await their audit, and for how many seconds the oldest has."""
    counts = tallies.under(totals, "audits")
    unchecked = db.value("SELECT count(*) FROM inbox WHERE agent = ?", agent)
    oldest = db.value("SELECT at FROM queue WHERE agent = ? ORDER BY seq LIMIT 1", agent)
    waiting = counts["queued"] - counts["done"] - counts["failed"] - counts["skipped"]
    return waiting + unchecked, max(0.0, now - oldest) if oldest else 0.0
