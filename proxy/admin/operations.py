"""What an operator can ask about agents, and do to them. The API and the pages both come here."""

import time
from typing import TypedDict

from proxy.admin.sign_in import Operator
from proxy.background.services import Services
from proxy.configuration.settings import Agent, Settings
from proxy.http.errors import Failure
from proxy.judging.measured import Measured, measurements
from state.alerting.alerts import timestamp
from state.alerting.incidents import BACKLOG_SECONDS
from state.db.database import Database
from state.drift import audits
from state.record import actions, history
from state.record.records import Action, Activity, EventRecord, Point, Standing, TurnRecord
from state.reports import trends

IDLE_SECONDS = 86400
_FAILING_AFTER = 3


class AgentReport(Standing):
    status: str
    policy_version: str
    policy_fault: str | None
    values: list[str]
    judges: list[Measured]
    mode: str
    stream: str
    coaching: str
    holdout: float
    audit_rate: float
    quota: dict[str, int] | None
    activity: Activity
    series: list[Point]  # only for the overview


class Trend(TypedDict):
    series: list[Point]
    events: list[EventRecord]
    events_left_out: int
    weakest_turns: list[TurnRecord]


# The first that fits is an agent's status, and the overview lists them in this order.
STATUSES = (
    *("alarm", "failing", "judge_failing", "share_high", "behind"),
    *("no_traffic", "idle", "no_values", "learning", "steady"),
)
_NEED_ATTENTION = STATUSES[:5]


class Operations:
    def __init__(self, services: Services) -> None:
        self.live, self.store, self.helpers = services.live, services.store, services.helpers

    @property
    def settings(self) -> Settings:
        return self.live.current

    def agent_named(self, name: str) -> Agent:
        if not (agent := self.settings.agents.get(name)):
            raise Failure(404, "unknown_agent", "The config has no agent of that name.")
        return agent

    async def agents(self, since: float | None = None, points: int = 0) -> list[AgentReport]:
        """Those that need attention first. With `points`, each has its latest audits too."""

        def read(db: Database) -> list[AgentReport]:
            start, found = trends.exact_start(db, since), []
            for agent in self.settings.agents.values():
                found.append(report := self._report(db, agent, *start))
                if points:
                    report["series"] = trends.series(
                        db, agent.name, agent.policy.values, None, points
                    )
            return found

        def urgency(agent: AgentReport) -> tuple[int, str]:
            return min(STATUSES.index(agent["status"]), len(_NEED_ATTENTION)), agent["name"]

        return sorted(await self.store.report(read), key=urgency)

    async def agent(self, name: str, since: float | None = None) -> AgentReport:
        agent = self.agent_named(name)
        return await self.store.report(
            lambda db: self._report(db, agent, *trends.exact_start(db, since))
        )

    def _report(self, db: Database, agent: Agent, since: float | None, early: range) -> AgentReport:
        spec, policy, now = agent.spec, agent.policy, time.time()
        standing = trends.standing(db, agent.name, policy.values, now)
        return {
            **standing,
            "status": _status(standing, bool(policy.values), now),
            "policy_version": policy.version,
            "policy_fault": self.settings.faults.get(agent.name),
            "values": [value.name for value in policy.values],
            "judges": measurements(policy, agent),
            "mode": spec.mode,
            "stream": spec.stream,
            "coaching": spec.coaching,
            "holdout": spec.holdout,
            "audit_rate": spec.audit_rate,
            "quota": spec.quota.model_dump(exclude_none=True) if spec.quota else None,
            "activity": trends.activity(db, agent.name, since, early),
            "series": [],
        }

    async def trend(self, name: str, since: float | None, operator: Operator) -> Trend:
        values = self.agent_named(name).policy.values

        def read(db: Database) -> Trend:
            start, weakest = trends.exact_start(db, since)[0], []
            if operator.has_role("reviewer"):
                weakest = trends.weakest_turns(db, name, audits.load_memory(db, name).alarm.episode)
            events = trends.events(db, name, start or 0)
            return {
                "series": trends.series(db, name, values, start),
                "events": events,
                "events_left_out": trends.event_count(db, name, start or 0) - len(events),
                "weakest_turns": history.turns_at(db, weakest, with_diff=False),
            }

        return await self.store.report(read)

    async def acknowledge(self, name: str, seen: str | None, operator: Operator) -> None:
        self.agent_named(name)
        if await self.store.write(
            lambda db: audits.acknowledge(db, name, time.time(), operator.name, seen)
        ):
            return
        if alarm := (await self.agent(name))["alarm"]:
            why = (
                "The alarm has changed, so nothing was acknowledged. "
                f"It is now {alarm['id']}: {alarm['summary']}"
            )
            raise Failure(409, "alarm_changed", why)
        raise Failure(409, "no_alarm", "The agent has no alarm to acknowledge.")

    async def reset_baseline(self, name: str, operator: Operator) -> None:
        self.agent_named(name)
        await self.store.write(
            lambda db: audits.reset_baseline(db, name, time.time(), operator.name)
        )

    async def actions(self) -> list[Action]:
        return await self.store.report(actions.latest)


def _status(standing: Standing, has_values: bool, now: float) -> str:
    fits = (
        standing["alarm"],
        standing["failed_in_a_row"] >= max(1, min(_FAILING_AFTER, standing["turns"])),
        standing["failing_judges"],
        standing["high_shares"],
        standing["pending_seconds"] >= BACKLOG_SECONDS,
        not standing["turns"],
        (standing["last_turn"] or "") < timestamp(now - IDLE_SECONDS),
        not has_values,
        standing["baseline"] is None,
        True,
    )
    return next(status for status, fit in zip(STATUSES, fits, strict=True) if fit)
