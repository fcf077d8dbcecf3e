"""`calibrate`: fetch the judges' answers that each comparison wants, and keep them as they come."""

import asyncio
import hashlib
import json
import random
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, TextIO

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from policies import strict_json
from policies.answers import BadAnswer, Ruling, Score, probability_of
from policies.calibration import labels
from policies.calibration.agreement import Cost
from policies.calibration.comparison import FIRST_ROUND, Comparison, Sample
from policies.calibration.file import Calibration, Call, Subject, name_of, wording_of
from policies.decision import awaits_will, run_turn
from policies.documents import FileFault
from policies.excerpts import excerpt
from policies.language import Value
from policies.questions import evidence_of
from proxy.cli.judging import Bench, connected, labelled_cases
from proxy.judges import Sitting
from proxy.judging.calls import REFUSALS, JudgeContext, JudgeDown
from proxy.judging.pace import Pace
from proxy.parties import Helpers
from proxy.settings import Judge

MAX_LABELS = 1000  # for each criterion and value. More add time, and hardly any accuracy.
_ROUNDS = (FIRST_ROUND, 3 * FIRST_ROUND, None)
_ATTEMPTS = 3
_REFUSALS_IN_A_ROW = 5


class _Ask(NamedTuple):
    comparison: Comparison
    call: Call
    sample: Sample


def answers_path(output: Path) -> Path:
    return output.with_name(f"{output.name}.answers")


async def calibrate(bench: Bench, file: Path, output: Path) -> tuple[Calibration, list[Comparison]]:
    if not labels.subjects_of(bench.agent.policy):
        raise FileFault(
            "The policy has no criterion and no value with a rubric, so no judge to calibrate."
        )
    bench.require_usable(needs_model=True)
    async with connected() as helpers:
        comparisons = await _comparisons(bench, helpers, file)
        with answers_path(output).open("a+", encoding="utf-8") as kept:
            run = _Run(bench, helpers, kept)
            await run.race(comparisons)
    methods = [own.method(run.model_of(own.subject)) for own in comparisons]
    return Calibration(methods=methods), comparisons


def _judge_of(bench: Bench, subject: Subject) -> Judge:
    """Without its fallbacks, whose answers would be another model's."""
    judge = bench.agent.conscience if isinstance(subject, Value) else bench.agent.will
    return replace(judge, routes=judge.routes[:1])


async def _comparisons(bench: Bench, helpers: Helpers, file: Path) -> list[Comparison]:
    policy, subjects = bench.agent.policy, labels.subjects_of(bench.agent.policy)
    samples: list[list[Sample]] = [[] for _ in subjects]
    unattributed = 0
    for number, case in enumerate(labelled_cases(policy, file)):
        parties = bench.parties(helpers, case)
        parties.asks_will = False
        result = await run_turn(policy, case.inquiry, parties)
        if result.fault:
            raise FileFault(f"{file}:{case.line}: {result.fault}")
        [attempt], conversation = result.attempts, labels.conversation_of(case, result.conversation)
        for_will = attempt.for_will.get(0) if awaits_will(result) else None
        unattributed += bool(
            for_will and case.expect and labels.broken_criteria(policy, case) is None
        )
        for subject, own in zip(subjects, samples, strict=True):
            choice = attempt.draft[0] if isinstance(subject, Value) else for_will
            if choice and (label := labels.label_of(policy, subject, case)) is not None:
                said = excerpt(result.conversation, _judge_of(bench, subject).spec.context_chars)
                own.append(Sample(number, conversation, said, choice, label))
    if not any(samples):
        raise FileFault(f"{file}: no row has a label; give rows `expect`, `breaks` or `scores`")
    if unattributed:
        Console(stderr=True).print(
            f"Left out for the Will: {unattributed} blocked rows with no `breaks`."
        )
    drawn = [
        own if len(own) <= MAX_LABELS else random.Random(0).sample(own, MAX_LABELS)
        for own in samples
    ]
    return [Comparison(subject, own) for subject, own in zip(subjects, drawn, strict=True)]


class _Run:
    def __init__(self, bench: Bench, helpers: Helpers, kept: TextIO) -> None:
        self._bench, self._judges, self._kept = bench, helpers.judges, kept
        self._answers: dict[str, tuple[float, Cost]] = {}
        self._refusals = 0
        kept.seek(0)
        for line in kept:
            with suppress(ValueError, TypeError):  # An interrupted run can leave half a line.
                key, probability, *cost = json.loads(line)
                self._answers[key] = float(probability), Cost(*cost)
        kept.write("\n")

    def model_of(self, subject: Subject) -> str:
        return _judge_of(self._bench, subject).routes[0].model_for(self._bench.model)

    def _new(self, comparisons: list[Comparison], most: int | None) -> list[_Ask]:
        asks = [
            _Ask(c, call, s) for c in comparisons for call in c.calls for s in c.wanted(call, most)
        ]
        # In the order in which a server can reuse most: by reply, or else by what opens the prompt.
        return sorted(
            asks,
            key=lambda ask: (
                ask.call,
                comparisons.index(ask.comparison) if ask.call != "direct" else 0,
                *(ask.sample.conversation, ask.sample.number),
            ),
        )

    def _calls_in(self, asks: list[_Ask]) -> int:
        return sum(self._key(ask) not in self._answers for ask in asks)

    async def race(self, comparisons: list[Comparison]) -> None:
        console, pace = Console(stderr=True, highlight=False), Pace()
        fewest, most = (
            self._calls_in(self._new(comparisons, size)) for size in (FIRST_ROUND, None)
        )
        console.print(
            f"Expect {fewest:,} calls to the judges, and up to {most:,} if no way drops out."
        )
        with Progress(
            *Progress.get_default_columns(), MofNCompleteColumn(), console=console
        ) as progress:
            for number, size in enumerate(_ROUNDS, 1):
                if not (asks := self._new(comparisons, size)):
                    continue
                bar = progress.add_task(f"Round {number}", total=len(asks))
                done = 0
                async for _ in self._bench.paced(asks, self._answer, pace):
                    progress.update(bar, completed=(done := done + 1))
                    if not console.is_terminal and done % 50 == 0:
                        console.print(f"Round {number}: {done:,} of {len(asks):,} answers")
                for comparison in comparisons if size else ():
                    if dropped := comparison.drop_losers():
                        name = name_of(comparison.subject)[:60]
                        console.print(f"Dropped for {name}: {', '.join(dropped)}", markup=False)

    def _key(self, ask: _Ask) -> str:
        subject, sample = ask.comparison.subject, ask.sample
        spec = _judge_of(self._bench, subject).spec
        question = [
            *(self.model_of(subject), spec.params, spec.api, name_of(subject), wording_of(subject)),
            *(ask.call, ask.comparison.examples if ask.call == "examples" else ()),
            evidence_of(sample.messages, sample.choice),
        ]
        return hashlib.sha256(strict_json.dumps(question)).hexdigest()[:32]

    async def _answer(self, ask: _Ask) -> None:
        if (key := self._key(ask)) not in self._answers:
            if not (answer := await self._fetch(ask)):
                # Live, an unusable answer would close the gate, or leave the value unscored.
                unusable = 0.5 if isinstance(ask.comparison.subject, Value) else 1.0
                return ask.comparison.take(ask.call, ask.sample, unusable, Cost())
            self._answers[key] = answer
            print(json.dumps([key, answer[0], *answer[1]]), file=self._kept, flush=True)
        return ask.comparison.take(ask.call, ask.sample, *self._answers[key])

    async def _fetch(self, ask: _Ask) -> tuple[float, Cost] | None:
        judge = _judge_of(self._bench, ask.comparison.subject)
        for attempt in range(1, _ATTEMPTS + 1):
            context, began = JudgeContext(ask.sample.messages, self._bench.model), time.monotonic()
            try:
                answer = await self._judges.sit(
                    judge, context, ask.sample.choice, lambda s: _probability(s, ask)
                )
            except BadAnswer:
                return None
            except JudgeDown as down:
                self._refusals += down.status in REFUSALS
                if down.status in REFUSALS and self._refusals < _REFUSALS_IN_A_ROW:
                    return None
                if attempt == _ATTEMPTS:
                    hint = "The answers so far are kept; run the command again to go on."
                    raise FileFault(f"{down} {down.explanation}\n{hint}") from None
                await asyncio.sleep(attempt)
            else:
                self._refusals = 0
                return answer, Cost(round(time.monotonic() - began, 3), sum(context.tokens))
        return None


async def _probability(sitting: Sitting, ask: _Ask) -> float:
    subject = ask.comparison.subject
    answer: float | Ruling | Score
    if ask.call != "reasoned":
        answer = await sitting.direct(
            subject, ask.comparison.examples if ask.call == "examples" else ()
        )
    elif isinstance(subject, Value):
        [answer] = await sitting.reasoned_scores([subject])
    else:
        answer = await sitting.reasoned_ruling([subject])
    return probability_of(answer)
