"""Work off the audit queue: ask the Conscience about many turns at once, and store its scores."""

import asyncio
import logging
import time
from collections import Counter
from contextlib import suppress

from policies.answers import BadAnswer, Score
from policies.questions import excerpt
from proxy.judges import Hearing, JudgeDown, Judges
from proxy.outcome import as_failure
from proxy.settings import Agent, Settings
from state import queue
from state.database import Database, StoreError
from state.queue import Job, Outcome
from state.store import Store
from state.tallies import token_counts

_STRIKES = 6  # An audit is given up at this many.
_BAD_ANSWER_STRIKES = 2
_OUTAGE_AFTER = 3  # failures in a row; from then on an agent's judge is tried once at a time
_LONGEST_WAIT = 5.0
_POLL_SECONDS = 0.5
log = logging.getLogger(__name__)


def _backoff(failures: int) -> float:
    return min(_LONGEST_WAIT, 0.125 * 2.0 ** min(failures, 10))


class Auditor:
    def __init__(self, store: Store, judges: Judges) -> None:
        self._store, self._judges = store, judges
        self._running: dict[int, tuple[str, asyncio.Task[None]]] = {}
        self._finished: list[Outcome] = []
        self._failures: Counter[str] = Counter()  # in a row, by agent
        self._quiet_until: dict[str, float] = {}
        self._renewed = 0.0
        self._has_news = asyncio.Event()

    def wake(self) -> None:
        self._has_news.set()

    async def work(self, settings: Settings) -> None:
        """Store what is finished, take more from the queue, and wait for news."""
        self._has_news.clear()
        due, ready = await self._store.read(lambda db: queue.agents_with_work(db, time.time()))
        wanted = self._room_for([name for name in due if name in settings.agents], settings)
        finished, running = self._finished[:], list(self._running)
        must_renew = bool(running) and time.monotonic() - self._renewed > queue.LEASE_SECONDS / 4

        def exchange(db: Database) -> list[Job]:
            now = time.time()
            if must_renew:
                queue.renew(db, running, now)
            queue.settle(db, finished, ready, now)
            return [
                job
                for name, (count, in_turn) in wanted.items()
                for job in queue.claim(db, name, count, now, in_turn)
            ]

        if finished or ready or wanted or must_renew:
            jobs = await self._store.write(exchange)
            del self._finished[: len(finished)]
            if must_renew:
                self._renewed = time.monotonic()
            for job in (job for job in jobs if job.seq not in self._running):
                task = asyncio.create_task(self._audit(settings.agents[job.agent], job))
                self._running[job.seq] = job.agent, task
        with suppress(TimeoutError):
            async with asyncio.timeout(0 if ready else _POLL_SECONDS):
                await self._has_news.wait()

    async def close(self) -> None:
        """Keep the answers that were paid for. Other audits pass on when their lease ends."""
        for _, task in self._running.values():
            task.cancel()
        with suppress(StoreError):
            await self._store.write(lambda db: queue.settle(db, self._finished, (), time.time()))

    def _room_for(self, names: list[str], settings: Settings) -> dict[str, tuple[int, bool]]:
        busy, room = Counter(name for name, _ in self._running.values()), {}
        for name in names:
            is_up = self._failures[name] < _OUTAGE_AFTER
            may_probe = time.monotonic() >= self._quiet_until.get(name, 0)
            count = (settings.spec.limits.audits if is_up else int(may_probe)) - busy[name]
            if count > 0:
                room[name] = count, is_up
        return room

    async def _audit(self, agent: Agent, job: Job) -> None:
        hearing = Hearing((), job.model)
        try:
            outcome = await self._outcome(agent, job, hearing)
        except Exception as error:
            outcome = _setback(
                job, str(as_failure(error)), 0 if isinstance(error, StoreError) else 1
            )
        outcome.counts = token_counts("conscience", hearing.tokens)
        outcome.counts["failures:conscience"] = int(outcome.judge_worked is False)
        if outcome.status == "failed":
            log.warning("An audit of %s is given up. %s", agent.name, outcome.reason)
        del self._running[job.seq]
        self._finished.append(outcome)
        self.wake()

    async def _outcome(self, agent: Agent, job: Job, hearing: Hearing) -> Outcome:
        if not job.exchange:
            return Outcome(job, "skipped", reason="its text was erased")
        try:
            return Outcome(job, "done", await self._score(agent, job, hearing), judge_worked=True)
        except BadAnswer as fault:
            return _setback(job, f"The answer cannot be used: {fault}.", _BAD_ANSWER_STRIKES)
        except JudgeDown as down:
            self._failures[agent.name] = failures = self._failures[agent.name] + 1
            self._quiet_until[agent.name] = time.monotonic() + _backoff(failures)
            if failures == _OUTAGE_AFTER:
                log.warning("Audits of %s wait for the Conscience. %s", agent.name, down)
            may_be_the_turn = job.attempts and down.status not in (0, 429)
            strike = may_be_the_turn and await self._scores_another(agent, job, hearing)
            return _setback(job, str(down), int(strike))

    async def _scores_another(self, agent: Agent, job: Job, hearing: Hearing) -> bool:
        """Tell a turn that the judge cannot take from a judge that is down."""
        if witness := await self._store.read(lambda db: queue.witness(db, job)):
            with suppress(BadAnswer, JudgeDown):
                return bool(await self._score(agent, witness, hearing))
        return False

    async def _score(self, agent: Agent, job: Job, hearing: Hearing) -> list[Score]:
        assert job.exchange
        hearing.model = job.model
        hearing.conversation = excerpt(
            job.exchange.conversation, agent.conscience.spec.context_chars
        )
        scores = await self._judges.score(agent, hearing, job.exchange.draft[0], job.values)
        self._failures[agent.name] = 0
        return scores


def _setback(job: Job, reason: str, strikes: int) -> Outcome:
    status = "failed" if job.strikes + strikes >= _STRIKES else "retry"
    return Outcome(job, status, (), reason, strikes, _backoff(job.attempts), judge_worked=False)
