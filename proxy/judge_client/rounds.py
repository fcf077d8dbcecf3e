"""Take a plan's steps a round at a time, so that one that hangs does not hold up the rest."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Generic, TypeVar

from policies.judging.answers import BadAnswer
from policies.judging.plan import Step
from proxy.judge_client.calls import JudgeDown

T = TypeVar("T")
Fault = JudgeDown | BadAnswer


class Rounds(Generic[T]):
    def __init__(self, take: Callable[[Step], Awaitable[T]]) -> None:
        self._take = take
        self._running: dict[asyncio.Task[T | Fault], Step] = {}

    @property
    def unanswered(self) -> list[Step]:
        return list(self._running.values())

    async def take(
        self, steps: Sequence[Step], patience: float | None
    ) -> list[tuple[Step, T | Fault]]:
        """Begin `steps`, wait for up to `patience` seconds, and return all that have ended.

        A slow step goes on, and a later round returns it. A round of no steps waits for one such.
        """
        begun = {asyncio.create_task(self._caught(step)): step for step in steps}
        self._running |= begun
        if begun:
            await asyncio.wait(begun, timeout=patience)
        else:
            await asyncio.wait(self._running, return_when=asyncio.FIRST_COMPLETED)
        ended = [task for task in self._running if task.done()]
        return [(self._running.pop(task), task.result()) for task in ended]

    def close(self) -> None:
        for task in self._running:
            task.cancel()

    async def _caught(self, step: Step) -> T | Fault:
        try:
            return await self._take(step)
        except (JudgeDown, BadAnswer) as fault:
            return fault
