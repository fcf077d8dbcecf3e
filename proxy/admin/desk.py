"""All that an operator can ask and do, as plain data. The API and the pages both come here."""

import asyncio
import io
import time
from collections.abc import AsyncIterator, Mapping
from functools import partial
from typing import Any

from policies import strict_json
from policies.corpus import EXPECTATIONS, Case, parse_corpus
from policies.diff import diff
from policies.documents import FileFault
from policies.draft import Choice
from policies.enforcement import Finding
from policies.report import delivered_text, report_on, try_case
from proxy.errors import Failure, bad_request
from proxy.services import Services
from proxy.settings import Agent, Settings
from state import audits, history, trends
from state.database import Database
from state.history import Filter

Json = dict[str, Any]
MAX_COMMENT = 2000


class Desk:
    def __init__(self, services: Services) -> None:
        self._live, self._store = services.live, services.store

    @property
    def settings(self) -> Settings:
        return self._live.current

    def _agent(self, name: str) -> Agent:
        if not (agent := self.settings.agents.get(name)):
            raise Failure(404, "unknown_agent", "The config has no agent of that name.")
        return agent

    async def agents(self, since: float | None = None, points: int = 0) -> list[Json]:
        """Those that need attention first. With `points`, each has its latest audits too."""

        def read(db: Database, agent: Agent) -> Json:
            found = _standing(db, agent) | {"activity": trends.activity(db, agent.name, since)}
            if points:
                found["series"] = trends.series(db, agent.name, agent.policy.values, None, points)
            return found

        agents = self.settings.agents.values()
        found = await self._store.report(lambda db: [read(db, agent) for agent in agents])
        return sorted(found, key=lambda a: (not a["alarm"], not a["failing_judges"], a["name"]))

    async def agent(self, name: str, since: float | None = None) -> Json:
        agent = self._agent(name)
        return await self._store.report(
            lambda db: _standing(db, agent) | {"activity": trends.activity(db, name, since)}
        )

    async def trend(self, name: str, since: float | None) -> Json:
        values = self._agent(name).policy.values

        def read(db: Database) -> Json:
            series = trends.series(db, name, values, since)
            alarm = audits.load_memory(db, name).alarm.episode or {}
            weakest = trends.weakest_turns(db, name, alarm.get("values", ()))
            turns = history.turns_at(db, weakest, with_diff=False)
            return {
                "series": series,
                "events": trends.events(db, name, since or 0),
                "weakest_turns": sorted(turns, key=lambda turn: weakest.index(turn["number"])),
            }

        return await self._store.report(read)

    async def acknowledge(self, name: str) -> None:
        self._agent(name)
        if not await self._store.write(lambda db: audits.acknowledge(db, name, time.time())):
            raise Failure(409, "no_alarm", "The agent has no alarm to acknowledge.")

    async def reset_baseline(self, name: str) -> None:
        self._agent(name)
        await self._store.write(lambda db: audits.reset_baseline(db, name, time.time()))

    async def turns(self, wanted: Filter) -> Json:
        turns = await self._store.report(
            lambda db: history.turns_at(db, history.find(db, wanted), with_diff=False)
        )
        return {
            "turns": turns,
            "before": turns[-1]["number"] if len(turns) == wanted.limit else None,
        }

    async def turn(self, turn_id: str) -> Json:
        if not (turn := await self._store.report(lambda db: history.turn_by_id(db, turn_id))):
            raise Failure(404, "unknown_turn", "The record has no turn of that ID.")
        return turn

    async def review(self, turn_id: str, fields: Mapping[str, str]) -> None:
        turn, verdict = await self.turn(turn_id), fields.get("verdict")
        decision, comment = turn["decision"], fields.get("comment", "")
        if decision == "failed":
            raise Failure(409, "nothing_to_review", "A failed turn has no decision to review.")
        if verdict not in ("right", "wrong"):
            raise bad_request("`verdict` must be right or wrong")
        others = [name for name in EXPECTATIONS if name != decision]
        expect = decision if verdict == "right" else fields.get("expect", others[0])
        if verdict == "wrong" and expect not in others:
            raise bad_request(f"`expect` must be one of {', '.join(others)}")
        if len(comment) > MAX_COMMENT:
            raise bad_request(f"`comment` is over {MAX_COMMENT} characters")
        await self._store.write(
            lambda db: history.review(db, turn["number"], verdict, expect, comment, time.time())
        )

    async def corpus(self, agent: str | None) -> AsyncIterator[bytes]:
        after = 0
        while True:
            after, cases = await self._store.report(
                partial(history.reviewed_cases, after=after, agent=agent)
            )
            yield b"".join(strict_json.dumps(case) + b"\n" for case in cases)
            if not after:
                return

    async def evaluate(self, name: str, corpus: bytes) -> Json:
        policy = self._agent(name).policy
        lines = io.TextIOWrapper(io.BytesIO(corpus), "utf-8-sig", newline="")
        try:
            return await asyncio.to_thread(report_on, policy, parse_corpus(lines, "corpus"))
        except (FileFault, UnicodeDecodeError) as fault:
            raise bad_request(str(fault)) from None

    async def try_reply(self, name: str, fields: Mapping[str, str]) -> Json:
        """What the agent's rules do to a reply. It calls no model and records nothing."""
        policy, reply = self._agent(name).policy, fields.get("reply", "")
        if not reply:
            raise bad_request("`reply` is missing")
        case = Case(0, Choice.of(reply), fields.get("prompt", ""), fields.get("system", ""))
        trial = await asyncio.to_thread(try_case, policy, case)
        delivered = delivered_text(policy, trial)
        return {
            "decision": trial.decision,
            "error": "; ".join(trial.faults) or None,
            "draft": reply,
            "delivered": delivered,
            "diff": await asyncio.to_thread(diff, reply, delivered),
            "rules": [
                _shown(finding) for finding in (trial.verdict.findings if trial.verdict else ())
            ],
            "request_rules": [_shown(finding) for finding in trial.request_findings],
        }


def _shown(finding: Finding) -> Json:
    span = finding.span
    place = {"span": span.text, "start": span.start, "end": span.end} if span else {}
    return finding._asdict() | place


def _standing(db: Database, agent: Agent) -> Json:
    spec, policy = agent.spec, agent.policy
    return trends.standing(db, agent.name, policy.values, time.time()) | {
        "policy_version": policy.version,
        "values": [value.name for value in policy.values],
        **spec.model_dump(include={"mode", "stream", "coaching", "holdout", "audit_rate"}),
    }
