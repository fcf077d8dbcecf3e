"""Calls to the Will and the Conscience, in the form of output that each provider accepts."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from policies import strict_json
from policies.answers import BadAnswer, Ruling, Score, read_ruling, read_scores
from policies.draft import Choice, Message
from policies.language import Value
from policies.questions import Question, conscience_question, will_question
from proxy.errors import Failure
from proxy.settings import Agent, Judge, Route
from proxy.upstream import Call, Unreachable, Upstream, deserves_fallback
from proxy.wire.chat import ChatReply
from proxy.wire.frames import Frame

_REMEMBERED_MODELS = 1000


class JudgeDown(Exception):
    """No answer came. `status` is 0 if no connection was made."""

    def __init__(self, status: int, why: str) -> None:
        super().__init__(why)
        self.status = status


@dataclass(slots=True)
class Hearing:
    """What the judges are told of one turn, and the tokens that they have spent on it."""

    conversation: Sequence[Message]
    model: str
    caller_key: str | None = None
    tokens: tuple[int, int] = (0, 0)


class Judges:
    def __init__(self, upstream: Upstream) -> None:
        self._upstream = upstream
        self._accepted: dict[tuple[str, str], str] = {}  # the form, by address and model

    async def rule(self, agent: Agent, hearing: Hearing, choice: Choice) -> Ruling:
        question = will_question(agent.policy.will.criteria, hearing.conversation, choice)
        try:
            return read_ruling(await self._ask(agent.will, question, hearing))
        except JudgeDown as down:
            return Ruling("error", str(down))
        except BadAnswer as fault:
            return Ruling("error", f"Its answer cannot be used: {fault}.")

    async def score(
        self, agent: Agent, hearing: Hearing, choice: Choice, values: Sequence[Value]
    ) -> list[Score]:
        """Raises JudgeDown or BadAnswer."""
        question = conscience_question(values, hearing.conversation, choice)
        return read_scores(await self._ask(agent.conscience, question, hearing), values)

    async def _ask(self, judge: Judge, question: Question, hearing: Hearing) -> str:
        for route in judge.routes[:-1]:
            try:
                return await self._ask_at(route, judge, question, hearing)
            except JudgeDown as down:
                if down.status and not deserves_fallback(down.status):
                    raise
        return await self._ask_at(judge.routes[-1], judge, question, hearing)

    async def _ask_at(
        self, route: Route, judge: Judge, question: Question, hearing: Hearing
    ) -> str:
        provider, model = route.provider, route.model_for(hearing.model)
        forms, known = provider.preset.judge_formats, self._accepted.get((provider.base_url, model))
        try:
            async with asyncio.timeout(judge.spec.timeout):
                for form in forms[forms.index(known) if known in forms else 0 :]:
                    body = _chat_body(question, model, form, provider.preset.takes_bounds)
                    body[provider.preset.token_cap or "max_tokens"] = judge.spec.max_tokens
                    status, answer = await self._post(route, body, hearing.caller_key)
                    if status not in (400, 422):  # Models differ, even at one provider.
                        break
        except TimeoutError:
            why = f"The provider {provider.name} did not answer within {judge.spec.timeout:g} s."
            raise JudgeDown(504, why) from None
        except Failure as failure:
            is_offline = isinstance(failure, Unreachable) and failure.status == 502
            raise JudgeDown(0 if is_offline else failure.status, str(failure)) from None
        if status >= 300:
            raise JudgeDown(status, f"The provider {provider.name} answered with status {status}.")
        if len(self._accepted) < _REMEMBERED_MODELS:
            self._accepted[provider.base_url, model] = form
        return _text_of(answer, hearing)

    async def _post(self, route: Route, body: dict[str, Any], key: str | None) -> tuple[int, bytes]:
        call = Call("/chat/completions", lambda _: strict_json.dumps(body), key)
        with await self._upstream.send(route, call) as response:
            return response.status, await response.whole()


def _chat_body(question: Question, model: str, form: str, is_bounded: bool) -> dict[str, Any]:
    """It sets no temperature, which reasoning models reject."""
    messages = [
        {"role": "system", "content": question.instructions},
        {"role": "user", "content": question.evidence},
    ]
    shape = question.bounded_schema if is_bounded else question.schema
    schema = {"name": question.name, "strict": True, "schema": shape}
    formats: dict[str, dict[str, Any]] = {
        "json_schema": {"response_format": {"type": form, "json_schema": schema}},
        "json_object": {"response_format": {"type": form}},
    }
    return {"model": model, "messages": messages, **formats.get(form, {})}


def _text_of(answer: bytes, hearing: Hearing) -> str:
    reply = ChatReply(False, None)
    try:
        reply.take(Frame(answer, False))
        text = reply.draft()[0].text
    except Failure as failure:
        raise JudgeDown(502, str(failure)) from None
    with suppress(KeyError, TypeError, ValueError, OverflowError):  # Not all servers report usage.
        usage = strict_json.loads(answer)["usage"]
        read, written = int(usage["prompt_tokens"]), int(usage["completion_tokens"])
        hearing.tokens = hearing.tokens[0] + read, hearing.tokens[1] + written
    return text
