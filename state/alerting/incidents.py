"""Conditions that begin and end with an alert. The database decides, so that workers agree."""

from collections.abc import Mapping, Sequence
from typing import Any

from policies.checks.enforcement import DECISIONS
from state.alerting import alerts
from state.db.database import Database

FAILURES_IN_A_ROW = 5
BACKLOG_SECONDS = 600
BACKLOG_TURNS = 1000
RECENT_TURNS = 100
FEWEST_TURNS = 20
_RECOVERED_BELOW = 0.75  # of the limit, so that a share that hovers at it is one episode


def of_agent(db: Database, agent: str) -> dict[str, int]:
    return dict(db.run("SELECT kind, streak FROM incidents WHERE agent = ? AND streak > 0", agent))


def agents_with(db: Database, kind: str) -> set[str]:
    return {
        name
        for (name,) in db.run("SELECT agent FROM incidents WHERE kind = ? AND streak > 0", kind)
    }


def _set(db: Database, agent: str, kind: str, streak: int) -> None:
    update = "(agent, kind) DO UPDATE SET streak = excluded.streak"
    db.insert("incidents (agent, kind, streak)", [(agent, kind, streak)], update)


def turn_to(
    db: Database,
    agent: str,
    kind: str,
    is_on: bool,
    event: str,
    detail: Mapping[str, Any],
    now: float,
) -> None:
    """Alert, unless another worker already has."""
    if is_on != (kind in of_agent(db, agent)):
        alerts.post(db, agent, event, detail, now)
        _set(db, agent, kind, int(is_on))


def failing_judges(incidents: Mapping[str, int]) -> list[str]:
    return [j for j in ("will", "conscience") if incidents.get(j, 0) >= FAILURES_IN_A_ROW]


def track_judge(db: Database, judge: str, calls: Sequence[tuple[str, bool]], now: float) -> None:
    """Follow each agent's calls, as (agent, worked). An episode takes a run of either kind."""
    detail = {"judge": judge, "calls": FAILURES_IN_A_ROW}
    for agent in {agent for agent, _ in calls}:
        streak = before = of_agent(db, agent).get(judge, 0)
        for worked in (worked for name, worked in calls if name == agent):
            if streak < FAILURES_IN_A_ROW:
                streak = 0 if worked else streak + 1
                if streak == FAILURES_IN_A_ROW:
                    alerts.post(db, agent, "judge_failing", detail, now)
            else:  # Above the mark it counts successes, so that a flaky judge is one episode.
                streak = streak + 1 if worked else FAILURES_IN_A_ROW
                if streak == 2 * FAILURES_IN_A_ROW:
                    alerts.post(db, agent, "judge_recovered", detail, now)
                    streak = 0
        if streak != before:
            _set(db, agent, judge, streak)


def track_backlog(db: Database, agent: str, pending: int, seconds: float, now: float) -> None:
    strain = max(pending / BACKLOG_TURNS, seconds / BACKLOG_SECONDS)
    if not 0.1 <= strain < 1:
        event = "backlog" if strain >= 1 else "backlog_cleared"
        turn_to(
            db, agent, "backlog", strain >= 1, event, {"pending": pending, "seconds": seconds}, now
        )


def latest_decisions(db: Database, agent: str, count: int = RECENT_TURNS) -> list[tuple[int, str]]:
    """Newest first. It is one short scan of the index for each decision."""
    newest = (
        "SELECT seq, decision FROM turns WHERE agent = ? AND decision = ? ORDER BY seq DESC LIMIT ?"
    )
    query = " UNION ALL ".join(f"SELECT * FROM ({newest}) AS {name}" for name in DECISIONS)
    rows = db.run(query, *(cell for name in DECISIONS for cell in (agent, name, count)))
    return sorted(rows, reverse=True)[:count]


def agents_with_turns_after(db: Database, seq: int) -> set[str]:
    return {name for (name,) in db.run("SELECT DISTINCT agent || '' FROM turns WHERE seq > ?", seq)}


def shares_that_crossed(
    db: Database, agent: str, limits: Mapping[str, float]
) -> list[dict[str, Any]]:
    recent, raised = [decision for _, decision in latest_decisions(db, agent)], of_agent(db, agent)
    crossed = []
    for decision, limit in limits.items() if len(recent) >= FEWEST_TURNS else ():
        share = recent.count(decision) / len(recent)
        if share <= limit * _RECOVERED_BELOW if decision in raised else share > limit:
            crossed.append(
                {"decision": decision, "share": share, "limit": limit, "turns": len(recent)}
            )
    return crossed


def track_shares(db: Database, agent: str, limits: Mapping[str, float], now: float) -> None:
    for detail in shares_that_crossed(db, agent, limits):
        is_on = detail["share"] > detail["limit"]
        turn_to(
            db,
            agent,
            detail["decision"],
            is_on,
            "share_high" if is_on else "share_recovered",
            detail,
            now,
        )
