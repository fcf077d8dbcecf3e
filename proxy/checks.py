"""The checks of one turn, run from the event loop and noted in its record."""

import asyncio
import random
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import TypeVar

from policies.answers import Ruling
from policies.draft import Draft, Message
from policies.enforcement import Verdict, enforce, merged, worst
from policies.folding import MATCH_SECONDS
from policies.language import Decision
from policies.patterns import PatternTimeout
from policies.predicates import Context
from policies.questions import excerpt
from policies.screening import Screening, screen
from proxy.errors import Failure
from proxy.judges import Hearing, Judges
from proxy.settings import Agent
from state.turn import Turn

Result = TypeVar("Result")

# A thread costs more than most checks do. It gets those that would hold up other requests.
INLINE_SECONDS = 0.02
_INLINE_CHARS = 500_000


class Checks:
    def __init__(
        self, judges: Judges, agent: Agent, turn: Turn, messages: Sequence[Message], key: str | None
    ) -> None:
        self.agent, self.turn = agent, turn
        self._judges, self._key = judges, key
        self._decisions: list[Decision] = []
        self._hear(messages)

    def _hear(self, messages: Sequence[Message]) -> None:
        self._messages = messages
        self.context = Context.of(messages, self.turn.json_mode, INLINE_SECONDS)
        limit = max(self.agent.will.spec.context_chars, self.agent.conscience.spec.context_chars)
        self.turn.excerpt = excerpt(messages, limit)

    @contextmanager
    def timed(self, stage: str) -> Iterator[None]:
        seconds, began = self.turn.seconds, time.perf_counter()
        try:
            yield
        finally:
            seconds[stage] = seconds.get(stage, 0.0) + time.perf_counter() - began

    async def request_rules(self, hosted_tools: Sequence[str]) -> Screening:
        policy, messages = self.agent.policy, self._messages
        if not (policy.request_rules or hosted_tools):
            return Screening()
        size = sum(len(message.text) for message in messages)
        screening = await self._run(lambda c: screen(policy, messages, hosted_tools, c), size)
        self.turn.request_findings = screening.findings
        self._decisions.append(screening.decision)
        if (
            screening.revisions
        ):  # What is kept from the provider is kept from judges and the record.
            revised = {n: Message(messages[n].role, r.text) for n, r in screening.revisions.items()}
            self._hear([revised.get(number, message) for number, message in enumerate(messages)])
        return screening

    async def rules(self, draft: Draft) -> list[Verdict]:
        turn, policy = self.turn, self.agent.policy
        if not turn.retries:
            turn.draft = draft
        size = sum(len(passage.text) for choice in draft for passage in choice.passages)
        verdicts = await self._run(lambda context: enforce(policy, draft, context), size)
        if not turn.retries:  # The record and the Conscience keep to the model's own first draft.
            turn.findings = merged(finding for verdict in verdicts for finding in verdict.findings)
            spec = self.agent.spec
            if policy.values and random.random() < spec.audit_rate:
                turn.audit = {"beta": self.agent.beta, "steady": spec.coaching != "every_turn"}
        return verdicts

    async def will(self, verdicts: list[Verdict]) -> list[Verdict]:
        """Mark the choices that the Will vetoes."""
        agent, turn = self.agent, self.turn
        asked = [number for number, verdict in enumerate(verdicts) if not verdict.blocked]
        if not (agent.policy.will.criteria and asked):
            return verdicts
        conversation = excerpt(self._messages, agent.will.spec.context_chars)
        hearing = Hearing(conversation, turn.asked_model, self._key, turn.will_tokens)
        with self.timed("will"):
            calls = [self._judges.rule(agent, hearing, verdicts[n].fixed) for n in asked]
            rulings: list[Ruling] = await asyncio.gather(*calls)
        turn.will_tokens = hearing.tokens
        turn.ruling = min(
            rulings, key=lambda r: ("violation", "error", "approve").index(r.decision)
        )
        if failed := next((ruling for ruling in rulings if ruling.decision == "error"), None):
            if agent.policy.will.on_error == "block":
                turn.ruling = failed
                raise Failure(502, "will_failed", f"The Will gave no verdict. {failed.reason}")
            self._decisions.append("escalated")
        vetoed = {
            n for n, ruling in zip(asked, rulings, strict=True) if ruling.decision == "violation"
        }
        return [replace(v, vetoed=True) if n in vetoed else v for n, v in enumerate(verdicts)]

    def decision(self, verdicts: Sequence[Verdict]) -> Decision:
        redrafted: Decision = "revised" if self.turn.retries else "allowed"
        return worst([*self._decisions, redrafted, *(verdict.decision for verdict in verdicts)])

    async def _run(self, check: Callable[[Context], Result], size: int) -> Result:
        with self.timed("rules"):
            try:
                if size <= _INLINE_CHARS:
                    return check(self.context)
            except PatternTimeout:
                pass
            return await asyncio.to_thread(check, replace(self.context, patience=MATCH_SECONDS))
