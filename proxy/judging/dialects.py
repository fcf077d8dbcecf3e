"""A question to a judge in each of the three APIs, and its answer."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from policies.judging.questions import Question
from policies.text import strict_json
from policies.turn.draft import Message
from proxy.configuration.config import JudgeSpec
from proxy.providers.presets import Preset
from proxy.wire.anthropic.reply import MessagesReply
from proxy.wire.failures import error_object
from proxy.wire.frames import Frame
from proxy.wire.openai_chat.reply import ChatReply
from proxy.wire.openai_responses.reply import ResponsesReply

PATHS = {"chat": "/chat/completions", "responses": "/responses", "messages": "/messages"}
_ALTERNATIVES = 5  # Some providers give no more log-probabilities than these.


class Prompt(NamedTuple):
    messages: Sequence[Message]  # The first is the system's.
    question: Question | None = None  # if the answer is to be JSON


class Said(NamedTuple):
    text: str
    odds: Mapping[str, float]  # the log-probability of each likely first token
    tokens: tuple[int, int] | None


def forms_of(api: str, preset: Preset, prompt: Prompt) -> tuple[str, ...]:
    """The forms of answer to ask for, the best first."""
    if prompt.question:
        return tuple(f for f in preset.judge_formats if api != "messages" or f != "json_object")
    # A model that reasons first has used up one token before it says anything.
    return ("token", "word") if api == "chat" and preset.gives_logprobs else ("word",)


def body_of(
    api: str, form: str, prompt: Prompt, model: str, preset: Preset, spec: JudgeSpec
) -> dict[str, Any]:
    system, *rest = said = [{"role": m.role, "content": m.text} for m in prompt.messages]
    schema, shape = {}, {"type": form} if form == "json_object" else None
    if prompt.question and form == "json_schema":
        is_bounded = preset.takes_bounds and api != "messages"
        own = prompt.question.bounded_schema if is_bounded else prompt.question.schema
        schema = {"name": prompt.question.name, "strict": True, "schema": own}
    body: dict[str, Any]
    if api == "chat":
        shape_of_chat = {"type": form, "json_schema": schema} if schema else shape
        cap = {preset.token_cap or "max_tokens": 1 if form == "token" else spec.max_tokens}
        body = {"messages": said, "response_format": shape_of_chat, **cap}
        body |= {"logprobs": True, "top_logprobs": _ALTERNATIVES} if form == "token" else {}
    elif api == "responses":
        shape_of_text = {"type": form, **schema} if schema else shape
        body = {"input": said, "max_output_tokens": spec.max_tokens, "store": False}
        body["text"] = shape_of_text and {"format": shape_of_text}
    else:
        body = {"system": system["content"], "messages": rest, "max_tokens": spec.max_tokens}
        body["output_config"] = (
            {"format": {"type": form, "schema": schema["schema"]}} if schema else None
        )
    body |= {"model": model, "temperature": 0 if preset.takes_temperature else None}
    for key, value in spec.params.items():
        is_nested = isinstance(value, dict) and isinstance(body.get(key), dict)
        body[key] = body[key] | value if is_nested else value
    return {key: value for key, value in body.items() if value is not None}


def read(api: str, form: str, answer: bytes) -> Said:
    """Raises Failure if it is not a reply of that API."""
    reply = (
        {"chat": ChatReply, "messages": MessagesReply}[api](False, None)
        if api != "responses"
        else ResponsesReply(False, None, {})
    )
    reply.take(Frame(answer, False))
    choice, data = reply.draft()[0], reply.frames[0].peek()
    text, odds = choice.text, {}
    first = (data.get("choices") or [{}])[0] if api == "chat" else data
    is_cut = (
        first.get("finish_reason") == "length"
        or first.get("stop_reason") == "max_tokens"
        or first.get("status") == "incomplete"
    )
    if form == "token":
        with suppress(LookupError, TypeError, ValueError):
            likely = first["logprobs"]["content"][0]["top_logprobs"] if text.strip() else ()
            for row in reversed(likely):
                odds[str(row["token"])] = float(row["logprob"])
    elif is_cut and "</think>" not in text and not text.lstrip().startswith(("{", "```")):
        text = ""  # It may be thinking whose end never came.
    elif not (text.strip() or is_cut):  # Some servers file the whole answer as reasoning.
        text = next((p.text for p in choice.passages if p.channel == "reasoning"), "")
    return Said(text, odds, reply.usage)


def explanation_in(answer: bytes) -> str:
    error = error_object(answer) or {}
    said = error.get("message") or error.get("detail") or answer.decode(errors="replace")
    return strict_json.as_text(said)
