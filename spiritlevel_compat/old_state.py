"""Functions of `state` that 0.1 or 0.2 had, on today's tables."""

import json
from collections.abc import Sequence
from typing import Any, Literal

from state.alerting import alerts, incidents
from state.db.database import Database, Row
from state.drift.shapes import Episode
from state.jobs import inbox, queue
from state.reports import trends
from state.stored.details import Origin, TurnDetails, name_digest
from state.stored.turn import Turn, encode_facts
from state.stored.words import Exchange

Name = Literal["user", "conversation", "trace"]
_PAGE = 200


def describe_alarm(episode: Episode) -> str:
    return alerts.shown(episode)["summary"]


def failing_judges(db: Database, agent: str) -> list[str]:
    return incidents.failing_judges(incidents.of_agent(db, agent))


def user_digest(user: str) -> str:
    return name_digest(user) or ""


def named(db: Database, kind: Name, name: str) -> list[int]:
    query = f"SELECT seq FROM texts WHERE {kind}_digest = ? ORDER BY seq"
    return [seq for (seq,) in db.run(query, name_digest(name))]


def facts_of(self: Turn) -> str:
    return encode_facts(self.lasting())


def turns_of_user(db: Database, user: str) -> list[int]:
    return named(db, "user", user)


def ids_of(
    db: Database, user: str | None, conversation: str | None, ids: Sequence[str]
) -> list[str]:
    return inbox.ids_among(db, [name_digest(user) or ""], [name_digest(conversation) or ""], ids)


def page_after(
    db: Database, seq: int, agent: str | None = None, reviewed: bool = False
) -> list[Row]:
    """Stored rows, in 0.1's columns. A turn that has several reviews shows its last."""
    query = """
        SELECT t.seq, t.id, t.at, t.agent, t.decision, t.policy_version, t.facts, t.hash, p.outline,
               x.body, x.reasons, x.comment, a.result, r.at, r.verdict, r.expect, q.seq
        FROM turns t LEFT JOIN policies p ON p.version = t.policy_version
        LEFT JOIN texts x ON x.seq = t.seq LEFT JOIN audits a ON a.seq = t.seq
        LEFT JOIN queue q ON q.seq = t.seq LEFT JOIN reviews r ON r.seq = t.seq
            AND r.number = (SELECT max(number) FROM reviews WHERE seq = t.seq)
        WHERE t.seq > ?"""
    parameters: list[object] = [seq]
    if reviewed:
        query += " AND r.seq IS NOT NULL"
    if agent:
        query += " AND t.agent = ?"
        parameters.append(agent)
    return db.run(f"{query} ORDER BY t.seq LIMIT {_PAGE}", *parameters)


def pack(waiting: inbox.Waiting | Turn | None = None, turn: Turn | None = None) -> bytes:
    """0.1 packed a `Turn`, in the form that is still read as format 1."""
    if isinstance(waiting, inbox.Waiting):
        return inbox.pack(waiting)
    own = waiting or turn
    if own is None:
        raise TypeError("pack() needs a turn")
    more = json.dumps([own.user, own.asked_model]).encode()
    return b'{"more":%s,"facts":%s,"words":%s}' % (more, facts_of(own).encode(), own.words())


def unpack(turn: Turn, packed: dict[str, Any]) -> Turn:
    facts = packed["facts"]
    exchange = Exchange.from_words(packed["words"])
    turn.user, turn.asked_model = packed["more"]
    turn.excerpt = exchange.conversation
    turn.draft = exchange.draft
    turn.seconds = {stage: spent / 1000 for stage, spent in facts["ms"].items()}
    for name in ("route", "provider", "model", "json_mode", "error"):
        setattr(turn, name, facts[name])
    return turn


def put(
    db: Database,
    noted: TurnDetails | Turn | None = None,
    body: bytes = b"",
    now: float = 0.0,
    turn: Turn | None = None,
) -> None:
    details = noted or turn
    if details is None:
        raise TypeError("put() needs a turn")
    if isinstance(details, Turn):
        details = TurnDetails(
            details.agent,
            details.route,
            details.mode,
            details.asked_model,
            details.json_mode,
            origin=Origin(details.user, user_digest=name_digest(details.user)),
            id=details.id,
        )
    inbox.put(db, details, body, now)


def agents_with_work(db: Database, now: float) -> tuple[list[str], list[str]]:
    waiting = queue.work(db, now)
    due = [work.agent for work in waiting if work.has_new or work.has_retry]
    return due, [work.agent for work in waiting if work.can_fold]


def claim(
    db: Database,
    agent: str,
    count: int,
    now: float,
    retries: int | None = None,
    in_turn: bool | None = None,
) -> list[queue.Job]:
    """0.1 had `in_turn` in the place of `retries`. The queue now picks the order itself."""
    return queue.claim(db, agent, count, now, None if isinstance(retries, bool) else retries)


def witness(db: Database, job: queue.Job) -> queue.Job | None:
    """A later turn that the judge has scored."""
    rows = db.run(
        "SELECT seq, attempts, own_failures, job, result FROM queue "
        "WHERE agent = ? AND seq > ? AND result IS NOT NULL ORDER BY seq LIMIT 50",
        job.agent,
        job.seq,
    )
    scored = [row[:4] for row in rows if json.loads(row[4]).get("scores")]
    return next((other for other in queue._jobs(db, job.agent, scored[:1]) if other.exchange), None)


def weakest_turns(
    db: Database,
    agent: str,
    alarm: Episode | Sequence[str] | None = None,
    count: int | None = None,
    names: Sequence[str] | None = None,
) -> list[int]:
    """0.1 took the `names` of values in the place of an alarm, and searched 100 audits."""
    if isinstance(alarm, Sequence):
        names = alarm
        alarm = None
    if names is None:
        by_value = trends.weakest_by_value(db, agent, alarm)
        return [seq for own in by_value.values() for seq in own][:count]
    ranked = []
    for seq, stored in db.run(
        "SELECT seq, result FROM audits WHERE agent = ? AND number > 0 "
        "ORDER BY number DESC LIMIT 100",
        agent,
    ):
        result = json.loads(stored)
        named = [result["scores"][name] for name in names if name in result["scores"]]
        if min(result["scores"].values(), default=1) < 0.5 or min(named, default=1) < 1:
            ranked.append((sum(named) / len(named) if named else result["mean"], -seq))
    return [-seq for _, seq in sorted(ranked)[: count or 5]]
