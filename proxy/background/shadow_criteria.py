"""Ask the criteria with `mode: shadow`, once a turn is recorded. No caller waits for them."""

import asyncio
import logging
import time
from collections.abc import Sequence
from dataclasses import replace

from policies.judging.inputs import Submission, gravest
from policies.turn.result import Result
from proxy.configuration.settings import Agent
from proxy.judge_client.calls import JudgeContext
from proxy.judge_client.criteria import rule_on_each
from proxy.judge_client.judges import Judges
from state.db.database import StoreError
from state.jobs import shadow_verdicts
from state.record import history
from state.store import Store
from state.stored import criteria

_AT_ONCE = 16  # for each agent, so that a trial does not crowd out the judge's other work
_MOST_WAITING = 500
_MOST_CHARS = 64 << 20
_READER_SECONDS = 0.5
_CLOSING_SECONDS = 1.0
log = logging.getLogger(__name__)


class ShadowCriteria:
    """What waits is kept in memory alone: a trial can spare the turns of a worker that stops."""

    def __init__(self, store: Store, judges: Judges) -> None:
        self._store = store
        self._judges = judges
        self._waiting: dict[str, asyncio.Task[None]] = {}  # by the turn's ID
        self._chars = 0
        self._room: dict[str, asyncio.Semaphore] = {}  # by agent

    def ask_later(self, agent: Agent, context: JudgeContext, turn_id: str, result: Result) -> None:
        from policies.turn.submissions import first_draft_for_will, submissions_for

        submissions = submissions_for(agent.policy.shadow_criteria, agent.policy, result)
        if not submissions or turn_id in self._waiting:
            return
        if len(self._waiting) >= _MOST_WAITING or self._chars >= _MOST_CHARS:
            log.warning("Too many turns await shadow criteria. Turn %s is left out.", turn_id)
            return
        chars = sum(len(message.text) for message in result.conversation)

        def forget(_: object) -> None:
            del self._waiting[turn_id]
            self._chars -= chars

        own = replace(context, asks_all=True, tokens=(0, 0))
        work = self._ask(agent, own, turn_id, submissions, first_draft_for_will(result))
        self._chars += chars
        self._waiting[turn_id] = asyncio.create_task(work)
        self._waiting[turn_id].add_done_callback(forget)

    async def _ask(
        self,
        agent: Agent,
        context: JudgeContext,
        turn_id: str,
        submissions: Sequence[Submission],
        draft: int | None,
    ) -> None:
        async with self._room.setdefault(agent.name, asyncio.Semaphore(_AT_ONCE)):
            if await self._may_be_erased(turn_id):
                return
            rulings = await rule_on_each(self._judges, agent, context, submissions)
        if fault := next((own for own in rulings if own.decision == "error"), None):
            why = fault.reason.partition("\n")[0]  # The provider's part can quote users.
            log.warning("A shadow criterion got no answer on turn %s. %s", turn_id, why)
        verdicts = criteria.stored(gravest(rulings).criteria, draft)
        try:
            await self._store.write(
                lambda db: shadow_verdicts.add(db, turn_id, verdicts, context.tokens, time.time())
            )
        except StoreError as error:
            log.error("The shadow criteria of turn %s are not recorded: %s", turn_id, error)

    async def _may_be_erased(self, turn_id: str) -> bool:
        try:
            return await self._store.read(lambda db: history.is_erased(db, turn_id))
        except StoreError as error:
            log.error("The shadow criteria of turn %s are not asked: %s", turn_id, error)
            return True

    async def settled(self, turn_id: str | None = None) -> None:
        """Wait a moment, so that whoever looks just after a turn finds a quick judge's answers."""
        tasks = [task for own, task in self._waiting.items() if turn_id in (None, own)]
        if tasks:
            await asyncio.wait(tasks, timeout=_READER_SECONDS)

    async def close(self) -> None:
        if self._waiting:
            _, unfinished = await asyncio.wait(self._waiting.values(), timeout=_CLOSING_SECONDS)
            for task in unfinished:
                task.cancel()
