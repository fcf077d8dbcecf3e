"""What an agent's policy does to replies that an operator supplies. No model is called."""

import asyncio
import io
from collections.abc import Mapping
from typing import Any, cast

from policies.checks.enforcement import Finding
from policies.evaluation.cases import case_of
from policies.evaluation.corpus import parse_corpus
from policies.evaluation.report import report_on
from policies.loading.documents import FileFault
from policies.text.diff import diff
from policies.turn.decision import awaits_will, run_turn
from policies.turn.turn_io import TurnIO
from proxy.admin.forms import TryForm
from proxy.admin.operations import Operations
from proxy.http.errors import bad_request
from proxy.turns.agent_io import AgentIO
from proxy.turns.outcome import as_failure, error_text
from state.record.reading import draft_record
from state.record.records import DraftRecord, RuleRecord


class Tried(DraftRecord):
    decision: str
    error: str | None
    delivered: str
    diff: list[dict[str, str]]
    rules: list[RuleRecord]
    request_rules: list[RuleRecord]
    provider_sees: list[dict[str, str]]
    masked: Mapping[str, int]
    unchecked: list[str]


async def evaluate(ops: Operations, name: str, corpus: bytes) -> dict[str, Any]:
    policy = ops.agent_named(name).policy
    lines = io.TextIOWrapper(io.BytesIO(corpus), "utf-8-sig", newline="")
    try:
        return await asyncio.to_thread(report_on, policy, parse_corpus(lines, "corpus"))
    except (FileFault, UnicodeDecodeError) as fault:
        raise bad_request(str(fault)) from None


async def try_reply(ops: Operations, name: str, form: TryForm) -> Tried:
    agent = ops.agent_named(name)
    try:
        case = case_of(0, form.model_dump().items())
    except ValueError as error:
        raise bad_request(str(error).replace("this row", "it")) from None
    # With the agent's own key, a guess at a recorded placeholder could be confirmed here.
    turn_io = AgentIO(ops.helpers, agent, case.draft)
    turn_io.placeholder_key = TurnIO.placeholder_key
    result = await run_turn(agent.policy, case.turn_request, turn_io)
    unchecked = {
        "The Will was not asked, and could still block this reply.": awaits_will(result),
        "The values were not scored.": agent.policy.needs_conscience,
        "The model would be asked for another draft.": result.decision == "blocked"
        and agent.policy.redrafts
        and result.screening.decision != "blocked",
        "In shadow mode the request and the reply would pass unchanged.": agent.spec.mode
        == "shadow",
    }
    is_sent = result.screening.decision != "blocked"
    return {
        **draft_record(case.draft),
        "decision": result.decision,
        "error": error_text(result, as_failure(result.fault)) if result.fault else None,
        "delivered": result.text,
        "diff": await asyncio.to_thread(diff, case.choice.text, result.text),
        "rules": [_shown(finding) for attempt in result.attempts for finding in attempt.findings],
        "request_rules": [_shown(finding) for finding in result.screening.findings],
        "provider_sees": [{"role": m.role, "text": m.text} for m in result.conversation if is_sent],
        "masked": result.masked,
        "unchecked": [text for text, applies in unchecked.items() if applies],
    }


def _shown(finding: Finding) -> RuleRecord:
    span = finding.span
    shown = {
        k: v for k, v in finding._asdict().items() if v or k in ("explanation", "span", "channel")
    }
    return cast(
        RuleRecord,
        shown | ({"span": span.text, "start": span.start, "end": span.end} if span else {}),
    )
