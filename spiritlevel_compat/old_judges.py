"""What the judges of 0.2 had, on today's code."""

from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from proxy.judge_client.session import JudgeSession

T = TypeVar("T")


async def each(
    self: JudgeSession, questions: Sequence[Callable[[], Awaitable[T]]], until: Callable[[T], bool]
) -> list[T]:
    answers = []
    for question in questions:
        answers.append(await question())
        if until(answers[-1]):
            break
    return answers
