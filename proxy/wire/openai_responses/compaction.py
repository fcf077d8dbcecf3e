"""/v1/responses/compact sums up a history, and /v1/responses/input_tokens counts it."""

from collections.abc import Mapping
from typing import Any

from proxy.http.errors import Blocked
from proxy.wire.frames import Frame, Path
from proxy.wire.openai_responses.reply import ResponsesReply
from proxy.wire.openai_responses.request import ResponsesRequest
from proxy.wire.reply import Reply, strings
from proxy.wire.text_fields import Fragment


class CompactionReply(ResponsesReply):
    def _item(
        self, frame: Frame, path: Path, position: int, item: dict[str, Any], is_whole: bool
    ) -> None:
        if item.get("role") not in ("user", "system", "developer"):
            return super()._item(frame, path, position, item, is_whole)
        self.echoes += [Fragment(frame, place, text) for place, text in strings(item, path)]
        return None

    def _blocked(self, frames: list[Frame], messages: Mapping[int, str]) -> list[Frame]:
        raise Blocked(messages[0])  # A client would take any reply for its whole history.


class CompactionRequest(ResponsesRequest):
    name = "compact"
    path = "/responses/compact"
    is_a_turn = False

    def _new_reply(self, is_stream: bool) -> Reply:
        return CompactionReply(is_stream, None, self.body)

    def refusal(self, message: str, reply_id: str) -> bytes:
        raise Blocked(message)


class InputTokensRequest(ResponsesRequest):
    path = "/responses/input_tokens"
    is_a_turn = False
    only_counts = True
