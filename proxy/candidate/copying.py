"""Which requests a candidate may get, and the request as it gets it."""

from collections.abc import Iterator, Mapping
from typing import Any

from policies.text import strict_json
from proxy.configuration.settings import Agent, Candidate
from proxy.http.caller import Caller, Event
from proxy.wire.request import Request

# Any other header may be a credential or a setting for the agent's own provider.
_FOR_ANY_PROVIDER = ("anthropic-version", "anthropic-beta", "openai-beta", "user-agent")
_KEPT_FOR_A_REQUEST = ("prompt", "container", "cached_content")
_SIGNATURES = ("signature", "thought_signature", "encrypted_content")
_SEALED_TYPES = ("redacted_thinking", "reasoning.encrypted")


def is_same_provider(agent: Agent, candidate: Candidate) -> bool:
    return candidate.route.provider.base_url == agent.routes[0].provider.base_url


def obstacle_to(request: Request, agent: Agent, candidate: Candidate) -> str | None:
    """Why the request must not be copied, as one of `SKIP_REASONS`."""
    if request.hosted_tools:
        return "hosted_tools"
    is_same = is_same_provider(agent, candidate)
    is_key_for_it = is_same and agent.routes[0].provider.spec.forward_key
    if candidate.route.provider.spec.forward_key and not is_key_for_it:
        return "callers_key"
    if request.provider_keeps_history or any(map(request.body.get, _KEPT_FOR_A_REQUEST)):
        return "kept_history"
    for node in _objects_in([request.body.get("messages"), request.body.get("input")]):
        if _is_only_a_reference(node) or (node.get("file_id") and not is_same):
            return "kept_history"
        if _is_signed(node) and (candidate.system or not is_same):
            return "signed_thinking"
    return None


def _objects_in(value: Any) -> Iterator[dict[str, Any]]:
    """A tool call's `input` is left out: its keys are the caller's own, and mean nothing here."""
    if isinstance(value, list):
        for item in value:
            yield from _objects_in(item)
    elif isinstance(value, dict):
        yield value
        yield from _objects_in([child for key, child in value.items() if key != "input"])


def _is_only_a_reference(node: dict[str, Any]) -> bool:
    is_given = node.get("encrypted_content") or node.get("content")
    return node.get("type") == "reasoning" and "id" in node and not is_given


def _is_signed(node: dict[str, Any]) -> bool:
    has_signature = any(node.get(key) and isinstance(node[key], str) for key in _SIGNATURES)
    return has_signature or node.get("type") in _SEALED_TYPES


def copy_of(request: Request, body: dict[str, Any], system: str | None) -> Request:
    """`body` is the request's, as it was for the first draft."""
    copy = type(request)(strict_json.dumps(body), request.model)
    copy.messages = list(request.messages)  # without the note, which an estimate would count twice
    copy.note = request.note
    copy.reminder = request.reminder
    if system:
        copy.replace_system(system)
    copy.forbid_storing()
    return copy


def silent_caller(caller: Caller, agent: Agent, candidate: Candidate) -> Caller:
    """It stands in for the caller at the candidate's provider, and leads nowhere."""
    is_same = is_same_provider(agent, candidate)
    scope = {"method": "POST", "query_string": b"", "headers": []}
    silent = Caller(scope, _nothing, _nowhere)
    silent.headers = _headers_for(caller.headers, is_same)
    silent.query = caller.query if is_same else ""
    return silent


def _headers_for(headers: Mapping[str, str], is_same: bool) -> dict[str, str]:
    if is_same:  # With the same key of idempotency, it would answer with the agent's own reply.
        return {name: value for name, value in headers.items() if "idempotency" not in name}
    return {name: value for name, value in headers.items() if name in _FOR_ANY_PROVIDER}


async def _nothing() -> Event:
    return {"type": "http.disconnect"}


async def _nowhere(event: Event) -> None:
    """Whatever is written is dropped."""
