"""The decision sequence's parties in a running process: threads, the analyzer and the Will."""

import asyncio
import hmac
import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from policies.answers import Ruling
from policies.draft import Choice, Draft
from policies.folding import MATCH_SECONDS
from policies.parties import Parties
from policies.patterns import PatternTimeout
from policies.result import Result
from proxy.analyzer import Analyzer
from proxy.judges import Judges
from proxy.judging.calls import JudgeContext
from proxy.settings import Agent
from state.turn import Circumstances

if TYPE_CHECKING:
    from proxy.tracing import TurnTrace

T = TypeVar("T")

# A thread costs more than most checks do. It gets those that would hold up other requests.
INLINE_SECONDS = 0.02
_INLINE_CHARS = 200_000
_INLINE_CHARS_TO_MASK = 20_000


class Helpers(NamedTuple):
    """What one process keeps for all its turns."""

    judges: Judges
    analyzer: Analyzer
    placeholder_key: bytes = Parties.placeholder_key


class Stopwatch:
    """Times the stages of one turn, for its record and its trace."""

    def __init__(self, noted: Circumstances, trace: "TurnTrace | None" = None) -> None:
        self.noted, self.trace = noted, trace

    def timed(self, stage: str) -> AbstractContextManager[None]:
        timer = _Timer(self.noted.seconds, stage)
        return _both(timer, self.trace.stage(stage)) if self.trace and stage != "total" else timer


@dataclass(slots=True)
class _Timer:
    seconds: dict[str, float]
    stage: str
    began: float = 0.0

    def __enter__(self) -> None:
        self.began = time.perf_counter()

    def __exit__(self, *_: object) -> None:
        spent = time.perf_counter() - self.began
        self.seconds[self.stage] = self.seconds.get(self.stage, 0.0) + spent


@contextmanager
def _both(timer: _Timer, span: AbstractContextManager[None]) -> Iterator[None]:
    with timer, span:
        yield


class AgentParties(Parties):
    """For drafts that are already written, with the agent's own analyzer and Will."""

    asks_will = True

    def __init__(self, helpers: Helpers, agent: Agent, watch: Stopwatch, *drafts: Draft) -> None:
        super().__init__(*drafts)
        self.agent, self.watch, self._helpers = agent, watch, helpers
        self.judge_context = JudgeContext((), watch.noted.asked_model, watch.noted.route)
        if agent.policy.privacy:
            secret = (
                os.environ.get("SPIRITLEVEL_PRIVACY_KEY", "").encode() or helpers.placeholder_key
            )
            self.placeholder_key = hmac.digest(secret, agent.name.encode(), "sha256")

    async def compute(self, work: Callable[[float], T], size: int) -> T:
        with self.watch.timed("rules"):
            try:
                if size <= (_INLINE_CHARS_TO_MASK if self.agent.policy.privacy else _INLINE_CHARS):
                    return work(INLINE_SECONDS)
            except PatternTimeout:
                pass
            return await asyncio.to_thread(work, MATCH_SECONDS)

    async def analyze(self, texts: Sequence[str]) -> Sequence[tuple[str, str]]:
        privacy = self.agent.policy.privacy
        if not (privacy and privacy.analyzer):
            return ()
        with self.watch.timed("analyzer"):
            return await self._helpers.analyzer.find(privacy.analyzer, texts)

    async def rule(self, so_far: Result, choices: Sequence[Choice]) -> Sequence[Ruling] | None:
        if not self.asks_will:
            return None
        context, judges = self.judge_context, self._helpers.judges
        context.conversation = so_far.conversation
        with self.watch.timed("will"):
            rulings = await asyncio.gather(*(judges.rule(self.agent, context, c) for c in choices))
            self.watch.noted.will_tokens = context.tokens
        return rulings
