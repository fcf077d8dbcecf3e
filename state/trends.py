"""What the admin API says of an agent: where it stands, and how it got there."""

import json
from collections.abc import Sequence
from typing import Any

from policies.enforcement import DECISIONS
from policies.language import Value
from policies.report import rule_rates
from state import alerts, audits, queue, spirit, tallies
from state.alarm import MEAN
from state.database import Database, marks

POINTS = 240
EVENT_KINDS = ("alarm", "recovery", "acknowledged", "reset", "policy", "model", "note")


def standing(db: Database, agent: str, values: Sequence[Value], now: float) -> dict[str, Any]:
    memory, totals = audits.load_memory(db, agent), tallies.counts_of(db, agent)
    weights, baselines = spirit.weights_of(values), memory.alarm.baselines()
    levels = spirit.levels_of(memory.averages, weights)
    pending, waited = queue.backlog(db, agent, totals, now)
    decisions, outcomes = tallies.under(totals, "decision"), tallies.under(totals, "audits")
    episode = memory.alarm.episode
    return {
        "name": agent,
        "turns": decisions.total(),
        "audited": memory.audited,
        "pending": pending,
        "pending_seconds": waited,
        "audits_failed": outcomes["failed"],
        "audits_skipped": outcomes["skipped"],
        "coherence": memory.coherence,
        "drift": memory.drift,
        "mu": spirit.mu_of(memory.averages, weights),
        "levels": levels,
        "level": _overall(levels, weights),
        "baseline": baselines.pop(MEAN, None),
        "baselines": baselines,
        "note": memory.note.text,
        "alarm": episode
        and alerts.with_dates(episode) | {"summary": alerts.describe_alarm(episode)},
        "effect": memory.effect.estimate(),
        "failing_judges": alerts.failing_judges(db, agent),
        "decisions": {decision: decisions[decision] for decision in DECISIONS},
        "judge_tokens": _tokens(totals),
    }


def _overall(levels: dict[str, float], weights: dict[str, float]) -> float | None:
    total = sum(weights.get(name, 0) for name in levels)
    return (
        sum(weights.get(name, 0) * level for name, level in levels.items()) / total
        if total
        else None
    )


def _tokens(counts: tallies.Counts) -> dict[str, dict[str, int]]:
    spent = tallies.under(counts, "tokens")
    return {
        j: {way: spent[f"{j}:{way}"] for way in ("input", "output")} for j in ("will", "conscience")
    }


def activity(db: Database, agent: str, since: float | None) -> dict[str, Any]:
    counts = tallies.counts_of(db, agent, since)
    decisions = tallies.under(counts, "decision")
    report: dict[str, Any] = {
        "since": since and alerts.timestamp(tallies.hour_of(since) * 3600),
        "turns": decisions.total(),
        "decisions": {decision: decisions[decision] for decision in DECISIONS},
        "judge_tokens": _tokens(counts),
        "judge_failures": dict(tallies.under(counts, "failures")),
        "latency": {stage: _latency(counts, stage) for stage in tallies.under(counts, "seconds")},
    }
    for section in ("rules", "request_rules"):
        names = dict.fromkeys(key.rpartition(":")[0] for key in tallies.under(counts, section))
        report[section] = {n: rule_rates(tallies.under(counts, f"{section}:{n}")) for n in names}
    return report


def _latency(counts: tallies.Counts, stage: str) -> dict[str, Any]:
    found, seen, buckets = tallies.under(counts, f"latency:{stage}"), 0, []
    for index, bound in enumerate(tallies.LATENCY_BOUNDS):
        seen += found[str(index)]
        buckets.append((bound, seen))
    return {
        "count": found.total(),
        "seconds": counts[f"seconds:{stage}"],
        "p95_at_most": next((bound for bound, n in buckets if n >= 0.95 * found.total()), None),
        "buckets": buckets,
    }


def series(
    db: Database, agent: str, values: Sequence[Value], since: float | None, points: int = POINTS
) -> list[dict[str, Any]]:
    """The latest audits, or an even sample of those from `since` on."""
    last = db.value("SELECT max(number) FROM audits WHERE agent = ?", agent)
    first = max(1, (last or 0) - points + 1)
    if since is not None:
        first = db.value(
            "SELECT number FROM audits WHERE agent = ? AND at >= ? AND number + 0 IS NOT NULL "
            "ORDER BY at LIMIT 1",
            *(agent, since),
        )
    if not (first and last):
        return []
    numbers = sorted({first + round(n * (last - first) / (points - 1)) for n in range(points)})
    rows = db.run(
        "SELECT a.number, a.at, a.result, t.id FROM audits a JOIN turns t ON t.seq = a.seq "
        f"WHERE a.agent = ? AND a.number IN ({marks(numbers)}) ORDER BY a.number",
        *(agent, *numbers),
    )
    weights, found = spirit.weights_of(values), []
    for number, at, stored, turn_id in rows:
        result = json.loads(stored)
        point = {key: result[key] for key in ("coherence", "drift", "mean", "levels")}
        place = {"audit": number, "at": alerts.timestamp(at), "turn": turn_id}
        found.append(place | point | {"level": _overall(result["levels"], weights)})
    return found


def events(db: Database, agent: str, since: float) -> list[dict[str, Any]]:
    """The newest few of each kind, so that a restless note hides no alarm."""
    query = (
        "SELECT at, kind, detail FROM events WHERE agent = ? AND kind = ? AND at >= ? "
        "ORDER BY at DESC LIMIT 12"
    )
    rows = [row for kind in EVENT_KINDS for row in db.run(query, agent, kind, since)]
    return [
        {"at": alerts.timestamp(at), "kind": kind, "detail": alerts.with_dates(json.loads(detail))}
        for at, kind, detail in sorted(rows)
    ]


def weakest_turns(db: Database, agent: str, names: Sequence[str], count: int = 5) -> list[int]:
    """Of the latest 100 audits, those that scored lowest on `names`, or else overall."""
    query = (
        "SELECT seq, result FROM audits WHERE agent = ? AND number > 0 "
        "ORDER BY number DESC LIMIT 100"
    )
    ranked = []
    for seq, stored in db.run(query, agent):
        result = json.loads(stored)
        own = [result["scores"][name] for name in names if name in result["scores"]]
        if min(result["scores"].values()) < 0.5 or (own and min(own) < 1):
            ranked.append((sum(own) / len(own) if own else result["mean"], -seq))
    return [-seq for _, seq in sorted(ranked)[:count]]
