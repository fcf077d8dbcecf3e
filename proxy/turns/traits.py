"""What the watcher is to know of a turn. It is all that watching costs on a request's path."""

from policies.behaviour import traits
from policies.behaviour.signals import RULE, shape_of
from policies.behaviour.traits import Traits
from policies.turn.result import Result
from proxy.wire.request import Request
from state.stored.details import TurnDetails

_MAX_TOOLS = 500
_MAX_NAME = 80


def note_request(details: TurnDetails, request: Request) -> None:
    details.follows = request.follows()
    if definitions := request.tool_definitions():
        details.tool_names = [name[:_MAX_NAME] for name in request.tool_names[:_MAX_TOOLS]]
        details.tools_checksum = traits.tools_checksum(definitions)


def traits_of(details: TurnDetails, result: Result, note: str | None) -> Traits:
    """Of a turn with a whole first draft."""
    first = result.attempts[0]
    shape = shape_of(first.draft[0], details.is_cut_off, details.tool_names, details.is_refusal)
    broken = [RULE + finding.rule for finding in first.findings if finding.status == "violation"]
    if broken:
        shape = shape._replace(signals=(*shape.signals, *dict.fromkeys(broken)))
    origin = details.origin
    name = origin.conversation_digest if origin.conversation else details.follows
    found = traits.traits_of(shape, result.conversation, name, origin.user_digest)
    if details.route == "responses" and details.response_id and not origin.conversation:
        found["continued_as"] = traits.conversation_key(f"response:{details.response_id}")
    if details.tools_checksum:
        found["tools"] = details.tools_checksum
    if note and (checksum := traits.note_checksum(note)):
        found["note"] = checksum
    return found
