"""One question to one judge, in an API and a form of answer that its server takes."""

import asyncio
import math
import re
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TypeVar

from policies.judging.answers import MAX_REASON, BadAnswer
from policies.judging.excerpts import excerpt
from policies.text import strict_json
from policies.turn.draft import Message
from proxy.configuration.settings import Judge, Route
from proxy.http.errors import Failure, ProviderError
from proxy.judging import dialects
from proxy.judging.dialects import Prompt, Said
from proxy.providers.upstream import Call, Unreachable, Upstream
from proxy.wire.failures import WITHHELD, is_transient

T = TypeVar("T")

REFUSALS = (400, 413, 422)
_ATTEMPTS = 3
_HABIT = 3  # A lesser form is kept once it was needed this many times in a row,
_FORGET_SECONDS = 600  # and the best is tried again after this long.
_REMEMBERED_MODELS = 1000
_NAMES_A_FORM = re.compile(
    r"response_format|json_schema|json_object|output_config|text\.format|logprobs", re.I
)
_WORD = re.compile(r"[\u3040-\u9fff]{1,4}|[^\s\u3040-\u9fff]+")  # Each takes at least one token.
_CONTEXT_SIZES = {2**n - spare for n in range(11, 19) for spare in (0, 1)}


class JudgeDown(Exception):
    """No answer came. The message is ours; `explanation` is the provider's, and can quote users."""

    def __init__(
        self, status: int, why: str, explanation: str = "", retry_after: float | None = None
    ) -> None:
        """`status` is 0 if no connection was made."""
        super().__init__(why)
        self.status, self.explanation, self.retry_after = status, explanation, retry_after


class _Cut(JudgeDown):
    pass


@dataclass(slots=True)
class JudgeContext:
    """What the judges are told of one turn, and what they have spent on it and found."""

    conversation: Sequence[Message]
    model: str
    route: str = "chat"
    caller_key: str | None = None
    has_caller: bool = False
    asks_again: bool = True  # An audit does not: the queue decides when.
    asks_all: bool = False  # the criteria, even after one is found broken
    tokens: tuple[int, int] = (0, 0)
    probabilities: dict[str, float] = field(default_factory=dict)  # that each criterion is broken
    scales: dict[str, str] = field(default_factory=dict)  # on which each value was scored


@dataclass(slots=True)
class _Habits:
    """What is known of one model at one address."""

    api: str | None = None
    # By the best form: the one to use instead, and until when.
    forms: dict[str, tuple[str, float]] = field(default_factory=dict)
    lowered: int = 0


class JudgeCalls:
    def __init__(self, upstream: Upstream) -> None:
        self._upstream = upstream
        self._habits: dict[tuple[str, str, str], _Habits] = {}

    async def ask(
        self,
        judge: Judge,
        route: Route,
        context: JudgeContext,
        prompt_for: Callable[[Sequence[Message]], Prompt],
        read: Callable[[Said], T],
        deadline: float,
    ) -> T:
        """Raises JudgeDown or BadAnswer."""
        if route.provider.spec.forward_key and not context.has_caller:
            why = f"The provider {route.provider.name} needs the caller's key, which is not kept."
            raise JudgeDown(0, why)
        limit, left = judge.spec.context_chars, _ATTEMPTS
        while True:
            conversation, left = excerpt(context.conversation, limit), left - 1
            try:
                return await self._in_any_api(judge, route, context, prompt_for(conversation), read)
            except _Cut:  # The criteria and the draft must fit. The conversation can give way.
                size = sum(len(message.text) for message in conversation)
                if not left or size < 400:
                    raise
                limit = size // 4
            except BadAnswer:
                if not (left and context.asks_again):
                    raise
            except JudgeDown as down:
                wait = down.retry_after if route is judge.routes[-1] else None
                if (
                    wait is None
                    or not (left and context.asks_again)
                    or time.monotonic() + wait >= deadline
                ):
                    raise
                await asyncio.sleep(wait)

    async def _in_any_api(
        self,
        judge: Judge,
        route: Route,
        context: JudgeContext,
        prompt: Prompt,
        read: Callable[[Said], T],
    ) -> T:
        model, own = route.model_for(context.model), context.route.replace("compact", "responses")
        if len(self._habits) > _REMEMBERED_MODELS:
            self._habits.clear()
        habits = self._habits.setdefault((route.provider.base_url, model, own), _Habits())
        api = judge.spec.api or habits.api or route.provider.preset.judge_api
        try:
            answer = await self._in_any_form(api, habits, judge, route, context, prompt, read)
        except JudgeDown as down:
            # The turn's own model is known to serve the turn's route, and perhaps no other.
            is_unserved = down.status in (400, 401, 403, 404, 405, 422, 501, 502)
            if (
                not (is_unserved and judge.is_the_turns_model)
                or judge.spec.api
                or habits.api
                or api == own
            ):
                raise
            answer = await self._in_any_form(
                api := own, habits, judge, route, context, prompt, read
            )
        habits.api = api
        return answer

    async def _in_any_form(
        self,
        api: str,
        habits: _Habits,
        judge: Judge,
        route: Route,
        context: JudgeContext,
        prompt: Prompt,
        read: Callable[[Said], T],
    ) -> T:
        best, *_ = forms = dialects.forms_of(api, route.provider.preset, prompt)
        known, until = habits.forms.get(best, ("", 0.0))
        first = known if known in forms and time.monotonic() < until else best
        is_named = False
        for form in forms[forms.index(first) :]:
            try:
                answer = read(await self._post(api, form, judge, route, context, prompt))
                break
            except BadAnswer:
                if form != "token":
                    raise
            except JudgeDown as down:
                is_named = bool(_NAMES_A_FORM.search(down.explanation))
                # Where the form has worked before, it is the turn that is refused.
                is_the_turns = known == form and not (is_named or context.asks_again)
                if down.status not in (400, 422) or form == forms[-1] or is_the_turns:
                    raise
        habits.lowered = habits.lowered + 1 if form != first else 0
        if form == best:
            habits.forms[best] = best, math.inf
        elif form != first and (is_named or habits.lowered >= _HABIT):
            habits.forms[best] = form, time.monotonic() + _FORGET_SECONDS
        return answer

    async def _post(
        self, api: str, form: str, judge: Judge, route: Route, context: JudgeContext, prompt: Prompt
    ) -> Said:
        provider = route.provider
        body = dialects.body_of(
            api, form, prompt, route.model_for(context.model), provider.preset, judge.spec
        )
        call = Call(dialects.PATHS[api], lambda _: strict_json.dumps(body), context.caller_key)
        try:
            with await self._upstream.send(route, call) as response:
                answer = await response.whole()
            if response.status >= 300:
                raise ProviderError(response.status, answer)
            said = dialects.read(api, form, answer)
        except ProviderError as error:
            explanation = dialects.explanation_in(error.body)
            for key in filter(None, [provider.key, context.caller_key]):
                explanation = explanation.replace(key, WITHHELD) if len(key) >= 8 else explanation
            status = (
                error.status if error.status >= 300 else 503 if is_transient(error.body) else 502
            )
            what = f"status {status}" if error.status >= 300 else "an error"
            why = f"The provider {provider.name} answered with {what}."
            wait = _retry_after(dict(response.headers)) if status in (429, 503, 529) else None
            raise JudgeDown(status, why, explanation[:MAX_REASON], wait) from None
        except Failure as failure:
            is_offline = isinstance(failure, Unreachable) and failure.never_connected
            raise JudgeDown(0 if is_offline else failure.status, str(failure)) from None
        if said.tokens:
            context.tokens = context.tokens[0] + said.tokens[0], context.tokens[1] + said.tokens[1]
            if _was_cut(prompt, said.tokens[0], provider.preset.cuts_silently):
                why = (
                    f"The provider {provider.name} read only {said.tokens[0]:,} tokens "
                    "of the question; give the model a longer context."
                )
                raise _Cut(413, why)
        return said


def _retry_after(headers: dict[bytes, bytes]) -> float | None:
    for name, unit in (b"retry-after-ms", 0.001), (b"retry-after", 1):
        with suppress(KeyError, ValueError):
            if 0 <= (seconds := float(headers[name]) * unit) < math.inf:
                return seconds
    return None


def _was_cut(prompt: Prompt, read: int, is_known_to_cut: bool) -> bool:
    """Only the count of tokens shows it. A tiny count is a server that does not count."""
    if is_known_to_cut and read in _CONTEXT_SIZES:
        return True
    texts = [message.text for message in prompt.messages]
    may_be = read >= 100 and sum(map(len, texts)) > 4 * read
    return may_be and sum(len(_WORD.findall(text)) for text in texts) > read
