"""Ask the Conscience about candidates' drafts, each after the audit of its own turn."""

import asyncio
import logging
import time
from contextlib import suppress
from typing import Any

from policies.candidate.measures import VALUE, of_scores
from policies.judging.answers import BadAnswer, Score
from proxy.configuration.settings import Agent, Settings
from proxy.judge_client.calls import REFUSALS, JudgeContext, JudgeDown
from proxy.judge_client.judges import Judges
from proxy.turns.outcome import as_failure
from state.candidate import pairs
from state.db.database import StoreError
from state.jobs.queue import LEASE_SECONDS
from state.record.tallies import token_counts
from state.store import Store
from state.stored.words import Exchange

_AT_ONCE = 8
_TRIES = 8  # with waits that double, so over some two minutes
_POLL_SECONDS = 0.5
log = logging.getLogger(__name__)


class Scorer:
    def __init__(self, store: Store, judges: Judges) -> None:
        self._store = store
        self._judges = judges
        self._running: dict[int, asyncio.Task[None]] = {}
        self._renewed = 0.0

    async def work(self, settings: Settings) -> None:
        """Take what is ready, hold on to what runs, and wait for room or for news."""
        store = self._store
        if self._running and time.monotonic() - self._renewed > LEASE_SECONDS / 4:
            self._renewed = time.monotonic()
            seqs = list(self._running)
            await store.write(lambda db: pairs.renew(db, seqs, time.time()))
        room = min(_AT_ONCE, settings.spec.limits.audits) - len(self._running)
        if room > 0 and await store.read(lambda db: pairs.has_work(db, time.time())):
            for job in await store.write(lambda db: pairs.claim(db, room, time.time())):
                seq = job.pair.measured.seq
                if seq not in self._running:
                    self._running[seq] = asyncio.create_task(self._settle(settings, job))
        if self._running:
            tasks = self._running.values()
            await asyncio.wait(tasks, timeout=_POLL_SECONDS, return_when=asyncio.FIRST_COMPLETED)
        else:
            await asyncio.sleep(_POLL_SECONDS)

    def close(self) -> None:
        """The pairs pass on when their lease ends."""
        for task in self._running.values():
            task.cancel()

    async def _settle(self, settings: Settings, job: pairs.Job) -> None:
        pair = job.pair
        seq = pair.measured.seq
        asked = pair.to_score or {}
        context = JudgeContext((), asked["model"], asked["route"], asks_again=False)
        is_scored = False
        may_pass = False
        try:
            is_scored = await self._score(settings.agents.get(pair.measured.agent), job, context)
        except BadAnswer:
            may_pass = True
        except JudgeDown as down:
            may_pass = down.status not in REFUSALS
        except Exception as error:
            log.warning("A candidate's draft is not scored. %s", as_failure(error))
        del self._running[seq]

        now = time.time()
        counts = token_counts("judges", context.tokens)
        with suppress(StoreError):  # Its lease then ends, and it is scored again.
            if may_pass and job.attempts + 1 < _TRIES:
                await self._store.write(lambda db: pairs.postpone(db, seq, now + 2**job.attempts))
            else:
                await self._store.write(lambda db: pairs.finish(db, pair, is_scored, counts, now))

    async def _score(self, agent: Agent | None, job: pairs.Job, context: JudgeContext) -> bool:
        """False if its comparison is over, or the agent's own draft has no scores to compare."""
        pair = job.pair
        asked = pair.to_score or {}
        if not (agent and agent.candidate and agent.candidate.id == pair.measured.comparison):
            return False
        if asked["current"]:
            current = of_scores(await self._ask(agent, context, asked["current"]))
        elif job.audit:
            current = {VALUE + value: score for value, score in job.audit.items()}
        else:
            return False
        scores = await self._ask(agent, context, asked["candidate"])
        pair.measured.current.update(current)
        pair.measured.candidate.update(of_scores(scores))
        pair.shown["reasons"] = {score.value: score.reason for score in scores}
        return True

    async def _ask(self, agent: Agent, context: JudgeContext, words: dict[str, Any]) -> list[Score]:
        exchange = Exchange.from_words(words)
        context.conversation = exchange.conversation
        return await self._judges.score(agent, context, exchange.draft[0], agent.policy.values)
