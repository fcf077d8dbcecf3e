"""One judge at one provider, on one reply: the questions, and the running of a plan's steps."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Generic, TypeVar

from policies.judging.answers import BadAnswer, Ruling, Score, read_ruling, read_scores, read_yes
from policies.judging.channels import shown_for, shown_to
from policies.judging.direct import Example, direct_messages, question_for
from policies.judging.excerpts import Excerpt, excerpt_of
from policies.judging.plan import Step, Subject, plan
from policies.judging.questions import Question, conscience_question, will_question
from policies.loading.language import About, Criterion, Value
from policies.turn.draft import Choice, Message
from proxy.configuration.settings import Judge, Route
from proxy.http.access import is_loopback
from proxy.judging.calls import Declined, JudgeCalls, JudgeContext, JudgeDown, gives_probabilities
from proxy.judging.dialects import Prompt, Said
from proxy.providers.upstream import address_of

if TYPE_CHECKING:
    from policies.calibration.file import Calibration, Method

T = TypeVar("T")
Answer = float | Ruling | Score  # The number is the probability of yes.
Fault = JudgeDown | BadAnswer


@dataclass(slots=True)
class Outcomes(Generic[T]):
    """Of the steps that were taken. One that failed does not undo the others."""

    answers: list[tuple[Step, T]] = field(default_factory=list)
    faults: list[tuple[Step, Fault]] = field(default_factory=list)


class JudgeSession:
    def __init__(
        self,
        calls: JudgeCalls,
        judge: Judge,
        route: Route,
        context: JudgeContext,
        choice: Choice,
        about: About = "reply",
    ) -> None:
        """Unless it is `about` a reply, the content of `choice` is the message that is judged."""
        self.context = context
        self.choice = choice
        self.about: About = about
        self.model = route.model_for(context.model)
        self.habits = calls.habits_of(judge, route, context)
        self._calls = calls
        self._judge = judge
        self._route = route
        self._deadline = time.monotonic() + judge.spec.timeout
        self._excerpts: dict[int, Excerpt] = {}  # by their limit

    @property
    def omitted_chars(self) -> int:
        """The most of the conversation that any question so far has left out."""
        return max((own.omitted_chars for own in self._excerpts.values()), default=0)

    @property
    def gives_probabilities(self) -> bool | None:
        return gives_probabilities(self._judge, self._route, self.habits)

    async def answer(self, subject: Subject, call: str, examples: Sequence[Example] = ()) -> Answer:
        """To a call that is about this subject alone."""
        if call != "reasoned":
            return await self.direct(subject, examples)
        if isinstance(subject, Criterion):
            return await self.reasoned_ruling([subject])
        [score] = await self.reasoned_scores([subject])
        return score

    async def reasoned_ruling(self, criteria: Sequence[Criterion]) -> Ruling:
        texts = [criterion.text for criterion in criteria]
        names = [criterion.label for criterion in criteria]
        return await self._ask(
            lambda said: _prompt(will_question(texts, said, self.choice, self.about)),
            lambda answer: read_ruling(answer.text, names),
        )

    async def reasoned_scores(self, values: Sequence[Value]) -> list[Score]:
        shown = shown_for(values, self.choice)
        return await self._ask(
            lambda said: _prompt(conscience_question(values, said, shown)),
            lambda answer: read_scores(answer.text, values),
        )

    async def direct(self, subject: Subject, examples: Sequence[Example] = ()) -> Answer:
        """The probability of yes, or the JSON of a judge that answers in no other way."""
        question = question_for(subject, self.context.conversation, self.about)
        shown = shown_to(subject, self.choice)

        def prompt_for(said: Sequence[Message]) -> Prompt:
            return Prompt(direct_messages(question, said, shown, examples, self.about))

        def read(answer: Said) -> Answer:
            with suppress(BadAnswer):
                if isinstance(subject, Value):
                    return read_scores(answer.text, [subject])[0]
                return read_ruling(answer.text, [subject.label])
            return read_yes(answer.text, answer.odds)

        return await self._ask(prompt_for, read)

    def calibrated(self, method: "Method", answer: float, subject: Subject | None = None) -> float:
        said = self._excerpt_within(self._judge.spec.context_chars)
        shown = shown_to(subject, self.choice) if subject else self.choice
        return method.probability(answer, said, shown)

    async def run(
        self,
        subjects: Sequence[Subject],
        calibration: "Calibration | None",
        take: Callable[[Step], Awaitable[T]],
        is_over: Callable[[Outcomes[T]], bool],
        keeps_to_one_plan: bool = False,
    ) -> Outcomes[T]:
        """Take steps until all `subjects` are dealt with, or it `is_over`.

        An answer can show that the judge gives no probabilities, and the questions that are left
        then share a call. If it `keeps_to_one_plan`, those that were answered go into it too.
        """
        outcomes = Outcomes[T]()
        if not subjects:
            return outcomes
        kind = type(subjects[0])
        is_direct = self._asks_directly(kind)
        steps = self._plan(subjects, calibration, is_direct)
        while steps and not is_over(outcomes):
            now = self._next_round(steps)
            steps = [step for step in steps if step not in now]
            results = await asyncio.gather(*(_caught(take(step)) for step in now))
            for step, result in zip(now, results, strict=True):
                if not isinstance(result, JudgeDown | BadAnswer):
                    outcomes.answers.append((step, result))
                    if step.replaces_questions:
                        self.habits.shared_a_call(kind)
                elif self._must_be_split(step, result):
                    steps += self._plan(step.subjects, calibration, asks_directly=True)
                else:
                    outcomes.faults.append((step, result))
            if any(self._would_fail_all(fault) for _, fault in outcomes.faults):
                break
            if is_direct and not self._asks_directly(kind):
                is_direct = False
                if keeps_to_one_plan:
                    steps += [step for step, _ in outcomes.answers if step.can_share]
                left = [own for own in subjects if any(own in step.subjects for step in steps)]
                steps = self._plan(left, calibration, asks_directly=False)
        return outcomes

    def _asks_directly(self, kind: type) -> bool:
        """Whether each question gets a call of its own, by what is known of this judge so far."""
        return self.gives_probabilities is not False or not self.habits.can_share_a_call(kind)

    def _must_be_split(self, step: Step, fault: Fault) -> bool:
        if not (step.replaces_questions and isinstance(fault, BadAnswer)):
            return False
        kind = type(step.subjects[0])
        self.habits.failed_a_shared_call(kind)
        return not self.habits.can_share_a_call(kind)

    def _plan(
        self, subjects: Sequence[Subject], calibration: "Calibration | None", asks_directly: bool
    ) -> list[Step]:
        return plan(
            subjects, calibration, self.model, asks_directly=asks_directly, choice=self.choice
        )

    def _next_round(self, steps: list[Step]) -> list[Step]:
        """In turn for a local server, which reuses its work; all at once for a hosted one."""
        provider = self._route.provider
        if provider.preset.is_local or is_loopback(address_of(provider.base_url, "")[0].host):
            return steps[:1]
        can_share = [step for step in steps if step.can_share]
        if can_share and self.gives_probabilities is None:
            return can_share[:1]  # Its answer shows whether the others are worth a call each.
        return steps

    def _would_fail_all(self, fault: Fault) -> bool:
        if time.monotonic() >= self._deadline or isinstance(fault, Declined):
            return True
        return isinstance(fault, JudgeDown) and fault.status in (0, 401)

    def _excerpt_within(self, limit: int) -> Sequence[Message]:
        if limit not in self._excerpts:
            self._excerpts[limit] = excerpt_of(self.context.conversation, limit, [self.choice])
        return self._excerpts[limit].messages

    async def _ask(
        self, prompt_for: Callable[[Sequence[Message]], Prompt], read: Callable[[Said], T]
    ) -> T:
        try:
            async with asyncio.timeout(self._deadline - time.monotonic()):
                return await self._calls.ask(
                    self._judge,
                    self._route,
                    self.context,
                    prompt_for,
                    read,
                    self._deadline,
                    self._excerpt_within,
                )
        except TimeoutError:
            name = self._route.provider.name
            why = f"The provider {name} did not answer within {self._judge.spec.timeout:g} s."
            raise JudgeDown(504, why) from None


async def _caught(step: Awaitable[T]) -> T | Fault:
    try:
        return await step
    except (JudgeDown, BadAnswer) as fault:
        return fault


def _prompt(question: Question) -> Prompt:
    messages = [Message("system", question.instructions), Message("user", question.evidence)]
    return Prompt(messages, question)
