"""The audit queue. Workers lease rows; a lease that is not renewed passes to another worker."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from policies.judging.answers import Score
from policies.loading.language import Value
from policies.text import strict_json
from state.alerting import incidents
from state.db.database import Database, marks
from state.drift import audits
from state.record import tallies, texts
from state.record.turn import Exchange

LEASE_SECONDS = 4.0
GIVE_UP_SECONDS = 24 * 3600
EXPLANATION = ""  # Among an audit's reasons, this name holds the judge's refusal. No value has it.
# Each agent in the queue, by hops along its index. An agent with nothing to audit costs nothing.
_AGENTS = """
WITH RECURSIVE waiting (name) AS (
    SELECT min(agent) FROM queue UNION ALL
    SELECT (SELECT min(agent) FROM queue WHERE agent > name) FROM waiting WHERE name IS NOT NULL
)
"""


class Job(NamedTuple):
    seq: int
    agent: str
    attempts: int
    own_failures: int  # those that were put down to the turn, and not to the judge
    model: str
    values: Sequence[Value]
    exchange: Exchange | None  # None once the text has been erased
    route: str = "chat"
    newest_scored: int = 0  # the `seq` of the last turn in the queue that has its scores
    span: str | None = None


@dataclass(slots=True)
class Outcome:
    job: Job
    status: str  # done, failed, skipped, or retry
    scores: Sequence[Score] = ()
    reason: str | None = None  # in our own words only: it is never erased
    own_failures: int = 0
    retry_in: float = 0.0
    judge_worked: bool | None = None
    counts: tallies.Counts = field(default_factory=dict)
    scales: Mapping[str, str] = field(default_factory=dict)
    explanation: str = ""  # in the provider's words


class Work(NamedTuple):
    agent: str
    can_fold: bool
    has_new: bool
    has_retry: bool


def work(db: Database, now: float) -> list[Work]:
    unfinished = "EXISTS (SELECT 1 FROM queue WHERE agent = name AND result IS NULL AND"
    rows = db.run(
        f"{_AGENTS} SELECT name, "
        "(SELECT result IS NOT NULL FROM queue WHERE agent = name ORDER BY seq LIMIT 1), "
        f"{unfinished} due = 0), {unfinished} due > 0 AND due <= ?) "
        "FROM waiting WHERE name IS NOT NULL",
        now,
    )
    return [Work(name, *map(bool, flags)) for name, *flags in rows]


def claim(
    db: Database, agent: str, count: int, now: float, retries: int | None = None
) -> list[Job]:
    """Lease up to `retries` audits that were tried before, and then the oldest new ones."""

    def lease(which: str, most: int, *bound: float) -> list[tuple[Any, ...]]:
        query = (
            "UPDATE queue SET due = ? WHERE seq IN (SELECT seq FROM queue WHERE agent = ? AND "
            f"result IS NULL AND {which} LIMIT ?) RETURNING seq, attempts, own_failures, job"
        )
        return db.run(query, now + LEASE_SECONDS, agent, *bound, most) if most > 0 else []

    rows = lease("due > 0 AND due <= ? ORDER BY due", count if retries is None else retries, now)
    rows += lease("due = 0 ORDER BY seq", count - len(rows))
    return _jobs(db, agent, sorted(rows)) if rows else []


def _jobs(db: Database, agent: str, rows: Sequence[tuple[Any, ...]]) -> list[Job]:
    seqs = [row[0] for row in rows]
    bodies: dict[int, bytes] = dict(
        db.run(f"SELECT seq, body FROM texts WHERE seq IN ({marks(seqs)})", *seqs)
    )
    specs = [json.loads(row[3]) for row in rows]
    values = {version: audits.values_of(db, version) for version in {s["policy"] for s in specs}}
    scored = any(row[1] for row in rows) and db.value(
        "SELECT max(seq) FROM queue WHERE agent = ? AND result LIKE ?", agent, '{"status": "done"%'
    )
    return [
        Job(
            *(seq, agent, attempts, own_failures, spec["asked"], values[spec["policy"]]),
            exchange=_exchange(bodies.get(seq)),
            route=spec.get("route", "chat"),
            newest_scored=scored or 0,
            span=spec.get("span"),
        )
        for (seq, attempts, own_failures, _), spec in zip(rows, specs, strict=True)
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
    tally, results, reasons, unfinished = tallies.Tally(), {}, {}, []
    for outcome in outcomes:
        job = outcome.job
        tally.add(job.agent, outcome.counts)
        said = {score.value: score.reason for score in outcome.scores}
        reasons[job.seq] = said | (
            {EXPLANATION: outcome.explanation} if outcome.explanation else {}
        )
        if outcome.status == "retry":
            unfinished += db.run(
                "UPDATE queue SET due = ?, attempts = attempts + 1, "
                "own_failures = own_failures + ? "
                "WHERE seq = ? AND result IS NULL RETURNING seq",
                *(now + outcome.retry_in, outcome.own_failures, job.seq),
            )
            continue
        scores = [score[:3] for score in outcome.scores]
        result = {"status": outcome.status, "scores": scores, "reason": outcome.reason}
        results[job.seq] = json.dumps(
            result | ({"scales": outcome.scales} if outcome.scales else {})
        )
    own = _finish(db, results) + unfinished
    texts.amend(db, "reasons", {seq: strict_json.dumps(reasons[seq]) for (seq,) in own})
    for agent in {*ready, *(outcome.job.agent for outcome in outcomes)}:
        audits.fold_ready(db, agent, tally, now)
    calls = [(o.job.agent, o.judge_worked) for o in outcomes if o.judge_worked is not None]
    incidents.track_judge(db, "conscience", calls, now)
    tally.save(db, now)


def _finish(db: Database, results: Mapping[int, str]) -> list[tuple[Any, ...]]:
    """Only the first result counts, should two workers have held the same audit."""
    if not results:
        return []
    return db.run(
        f"UPDATE queue SET result = CASE seq {'WHEN ? THEN ? ' * len(results)}END "
        f"WHERE result IS NULL AND seq IN ({marks(list(results))}) RETURNING seq",
        *(cell for pair in results.items() for cell in pair),
        *results,
    )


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
    [(unchecked, oldest)] = db.run(
        "SELECT (SELECT count(*) FROM inbox WHERE agent = ?), "
        "(SELECT at FROM queue WHERE agent = ? ORDER BY seq LIMIT 1)",
        *(agent, agent),
    )
    waiting = counts["queued"] - counts["done"] - counts["failed"] - counts["skipped"]
    return waiting + unchecked, max(0.0, now - oldest) if oldest else 0.0


def backlogs(db: Database, now: float) -> dict[str, tuple[int, float]]:
    """Of the agents that have a backlog, or had one when they were last looked at."""
    names = {own.agent for own in work(db, now)} | incidents.agents_with(db, "backlog")
    names |= {name for (name,) in db.run("SELECT DISTINCT agent FROM inbox")}
    return {name: backlog(db, name, tallies.counts_of(db, name), now) for name in names}
