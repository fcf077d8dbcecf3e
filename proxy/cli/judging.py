"""`eval --config`: a corpus before the real Will and Conscience, many cases side by side."""

import asyncio
from collections import deque
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import track

from policies.answers import BadAnswer, rule_scores
from policies.corpus import Case, read_corpus
from policies.documents import FileFault
from policies.draft import Message
from policies.enforcement import worst
from policies.questions import excerpt
from policies.report import Report, Trial, try_case
from proxy.judges import Hearing, JudgeDown, Judges
from proxy.settings import Agent, Judge
from proxy.upstream import Upstream

_AT_ONCE = 16


async def judged_report(agent: Agent, file: Path, model: str | None) -> dict[str, Any]:
    model = model or agent.spec.model or ""
    _require_usable(agent, model)
    total = sum(1 for _ in read_corpus(file))  # A fault in its last row shows before any call.
    upstream, report = Upstream(), Report(agent.policy)
    judges, window = Judges(upstream), deque[asyncio.Task[Trial]]()
    try:
        for case in track(read_corpus(file), "Judging", total, console=Console(stderr=True)):
            window.append(asyncio.create_task(_judge(judges, agent, case, model)))
            if len(window) == _AT_ONCE:
                report.add(await window.popleft())
        for task in window:
            report.add(await task)
    finally:
        await upstream.close()
    return report.to_json()


def _require_usable(agent: Agent, model: str) -> None:
    policy = agent.policy
    for judge in [agent.will] * bool(policy.will.criteria) + [
        agent.conscience
    ] * policy.needs_conscience:
        route = judge.routes[0]
        provider = route.provider
        if provider.preset.needs_key and not provider.key:
            raise FileFault(
                f"The provider {provider.name} has no key; set {provider.preset.key_variable}."
            )
        if provider.preset.needs_key and not (route.model or model):
            raise FileFault("The config names no model for the judges; pass --model.")


async def _judge(judges: Judges, agent: Agent, case: Case, model: str) -> Trial:
    policy, trial = agent.policy, try_case(agent.policy, case)
    if not (verdict := trial.verdict):
        return trial
    said = [Message("system", case.system), Message("user", case.prompt)]

    def hearing(judge: Judge) -> Hearing:
        return Hearing(excerpt(said, judge.spec.context_chars), model)

    async def will() -> None:
        if policy.will.criteria and trial.decision != "blocked":
            trial.ruling = ruling = await judges.rule(agent, hearing(agent.will), verdict.fixed)
            if ruling.decision == "violation":
                trial.decision = "blocked"
            elif ruling.decision == "error":
                trial.faults.append(f"Will: {ruling.reason}")
                trial.decision = worst(
                    [trial.decision, "failed" if policy.will.on_error == "block" else "escalated"]
                )

    async def conscience() -> None:
        broken = [finding.rule for finding in verdict.findings if finding.status == "violation"]
        trial.scores = scores = rule_scores(policy.values, broken)
        try:
            if policy.needs_conscience:
                scores += await judges.score(
                    agent, hearing(agent.conscience), case.choice, policy.values
                )
        except (BadAnswer, JudgeDown) as fault:
            trial.faults.append(f"Conscience: {fault}")

    await asyncio.gather(will(), conscience())
    return trial
