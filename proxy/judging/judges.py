"""The Will and the Conscience: each criterion and value asked in the way that suits it."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from policies.judging.answers import (
    BadAnswer,
    Ruling,
    Score,
    probability_of,
    read_ruling,
    read_scores,
    read_yes,
)
from policies.judging.direct import Example, direct_messages, question_for
from policies.judging.excerpts import excerpt
from policies.judging.questions import Question, conscience_question, will_question
from policies.loading.language import Criterion, Value
from policies.policy import Policy
from policies.turn.draft import Choice, Message
from proxy.configuration.settings import Agent, Judge, Route
from proxy.http.access import is_loopback
from proxy.judging.calls import JudgeCalls, JudgeContext, JudgeDown
from proxy.judging.dialects import Prompt, Said
from proxy.providers.upstream import Upstream, address_of, deserves_fallback

if TYPE_CHECKING:
    from policies.calibration.file import Method

T = TypeVar("T")
APPROVAL = Ruling("approve", "No criterion is broken.")


class JudgeSession:
    """One judge, at one provider, on one reply."""

    def __init__(
        self, calls: JudgeCalls, judge: Judge, route: Route, context: JudgeContext, choice: Choice
    ) -> None:
        self.context, self.choice, self.model = context, choice, route.model_for(context.model)
        self._calls, self._judge, self._route = calls, judge, route
        self._deadline = time.monotonic() + judge.spec.timeout

    async def _ask(
        self, prompt_for: Callable[[Sequence[Message]], Prompt], read: Callable[[Said], T]
    ) -> T:
        return await self._calls.ask(
            self._judge, self._route, self.context, prompt_for, read, self._deadline
        )

    async def reasoned_ruling(self, criteria: Sequence[Criterion]) -> Ruling:
        texts = [criterion.text for criterion in criteria]
        return await self._ask(
            lambda said: _prompt(will_question(texts, said, self.choice)),
            lambda answer: read_ruling(answer.text),
        )

    async def reasoned_scores(self, values: Sequence[Value]) -> list[Score]:
        return await self._ask(
            lambda said: _prompt(conscience_question(values, said, self.choice)),
            lambda answer: read_scores(answer.text, values),
        )

    async def direct(
        self, subject: Criterion | Value, examples: Sequence[Example] = ()
    ) -> float | Ruling | Score:
        """The probability of yes, or the JSON of a judge that answers in no other way."""
        question = question_for(subject, self.context.conversation)

        def read(answer: Said) -> float | Ruling | Score:
            with suppress(BadAnswer):
                if isinstance(subject, Value):
                    return read_scores(answer.text, [subject])[0]
                return read_ruling(answer.text)
            return read_yes(answer.text, answer.odds)

        return await self._ask(
            lambda said: Prompt(direct_messages(question, said, self.choice, examples)), read
        )

    def calibrated(self, method: "Method", answer: float) -> float:
        said = excerpt(self.context.conversation, self._judge.spec.context_chars)
        return method.probability(answer, said, self.choice)

    async def each(
        self, questions: Sequence[Callable[[], Coroutine[Any, Any, T]]], until: Callable[[T], bool]
    ) -> list[T]:
        """In turn for a local server, which reuses its work; all at once for a hosted one."""
        provider, answers = self._route.provider, []
        if len(questions) > 1 and not (
            provider.preset.is_local or is_loopback(address_of(provider.base_url, "")[0].host)
        ):
            try:
                async with asyncio.TaskGroup() as group:
                    tasks = [group.create_task(question()) for question in questions]
            except* (JudgeDown, BadAnswer) as faults:
                raise faults.exceptions[0] from None
            return [task.result() for task in tasks]
        for question in questions:
            answers.append(await question())
            if until(answers[-1]):
                break
        return answers


def _prompt(question: Question) -> Prompt:
    return Prompt(
        [Message("system", question.instructions), Message("user", question.evidence)], question
    )


class Judges:
    def __init__(self, upstream: Upstream) -> None:
        self._calls = JudgeCalls(upstream)

    async def in_session(
        self,
        judge: Judge,
        context: JudgeContext,
        choice: Choice,
        work: Callable[[JudgeSession], Awaitable[T]],
    ) -> T:
        """At the judge's provider, or at its fallbacks. Raises JudgeDown or BadAnswer."""

        async def at(route: Route) -> T:
            try:
                async with asyncio.timeout(judge.spec.timeout):
                    return await work(JudgeSession(self._calls, judge, route, context, choice))
            except TimeoutError:
                name, seconds = route.provider.name, judge.spec.timeout
                why = f"The provider {name} did not answer within {seconds:g} s."
                raise JudgeDown(504, why) from None

        for route in judge.routes[:-1]:
            try:
                return await at(route)
            except JudgeDown as down:
                if down.status and not deserves_fallback(down.status):
                    raise
        return await at(judge.routes[-1])

    async def rule(self, agent: Agent, context: JudgeContext, choice: Choice) -> Ruling:
        try:
            return await self.in_session(
                agent.will, context, choice, partial(_ruling, agent.policy)
            )
        except JudgeDown as down:
            return Ruling("error", f"{down}\n{down.explanation}".strip())
        except BadAnswer as fault:
            return Ruling("error", f"Its answer cannot be used: {fault}.")

    async def score(
        self, agent: Agent, context: JudgeContext, choice: Choice, values: Sequence[Value]
    ) -> list[Score]:
        """Raises JudgeDown or BadAnswer."""
        judged = [value for value in values if value.rubric]
        return await self.in_session(
            agent.conscience, context, choice, partial(_scores, agent.policy, judged)
        )


def _method(policy: Policy, subject: Criterion | Value, session: JudgeSession) -> "Method | None":
    return policy.calibration.method_for(subject, session.model) if policy.calibration else None


def _unapplied(policy: Policy, subject: Criterion | Value, session: JudgeSession) -> str:
    why = policy.calibration and policy.calibration.mismatch(
        subject, session.model or "an unnamed one"
    )
    return f" Not calibrated: {why}." if why else ""


async def _ruling(policy: Policy, session: JudgeSession) -> Ruling:
    async def on(criterion: Criterion, method: "Method | None") -> Ruling:
        if method and method.call == "reasoned":
            answer: float | Ruling | Score = await session.reasoned_ruling([criterion])
        else:
            answer = await session.direct(criterion, method.examples if method else ())
        if isinstance(answer, Ruling):
            session.context.probabilities[criterion.label] = probability_of(answer)
            return answer
        broken = (
            session.calibrated(method, probability_of(answer)) if method else probability_of(answer)
        )
        session.context.probabilities[criterion.label] = broken
        return Ruling("violation", criterion.text) if broken > 0.5 else APPROVAL

    planned = [(criterion, _method(policy, criterion, session)) for criterion in policy.criteria]
    questions = [
        partial(on, criterion, method) for criterion, method in planned if method or criterion.ask
    ]
    if plain := [criterion for criterion, method in planned if not (method or criterion.ask)]:
        questions.append(partial(session.reasoned_ruling, plain))
    rulings = await session.each(
        questions, lambda ruling: ruling.decision == "violation" and not session.context.asks_all
    )
    if veto := next((ruling for ruling in rulings if ruling.decision == "violation"), None):
        return veto
    note = next(filter(None, (_unapplied(policy, c, session) for c in policy.criteria)), "")
    return Ruling("approve", rulings[-1].reason + note)


async def _scores(policy: Policy, values: Sequence[Value], session: JudgeSession) -> list[Score]:
    scales, methods = (
        session.context.scales,
        {value.name: _method(policy, value, session) for value in values},
    )
    scales.clear()

    def scored(value: Value, met: float, reason: str) -> Score:
        if method := methods[value.name]:
            met, reason = (
                session.calibrated(method, met),
                f"{reason} Calibrated, by {method.way}.".strip(),
            )
        scales[value.name] = method.scale if method else "direct"
        return Score(
            value.name, round(2 * met - 1, 4), 1.0, reason + _unapplied(policy, value, session)
        )

    async def alone(value: Value, method: "Method | None") -> list[Score]:
        if method and not method.call:
            return [scored(value, 0.5, "")]
        if method and method.call == "reasoned":
            [score] = await session.reasoned_scores([value])
            return [scored(value, probability_of(score), score.reason)]
        answer = await session.direct(value, method.examples if method else ())
        if isinstance(answer, Score):
            return [scored(value, probability_of(answer), answer.reason) if method else answer]
        assert isinstance(answer, float)
        return [
            scored(value, answer, f"“{question_for(value)}” Yes, with probability {answer:.2f}.")
        ]

    async def with_reasons(own: Sequence[Value]) -> list[Score]:
        return [
            score._replace(reason=score.reason + _unapplied(policy, value, session))
            for value, score in zip(own, await session.reasoned_scores(own), strict=True)
        ]

    plain = [v for v in values if not (methods[v.name] or v.ask)]
    questions = [
        partial(alone, value, methods[value.name]) for value in values if value not in plain
    ]
    questions += [partial(with_reasons, plain)] if plain else []
    return [score for scores in await session.each(questions, lambda _: False) for score in scores]
