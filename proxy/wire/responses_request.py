"""A request to /v1/responses."""

from typing import Any

from policies import strict_json
from proxy.errors import Failure, bad_request
from proxy.wire import responses_blocked
from proxy.wire.frames import Frame
from proxy.wire.reply import Reply
from proxy.wire.request import Request, call_as_text, role_of, text_slots
from proxy.wire.responses import ResponsesReply


class ResponsesRequest(Request):
    name, path = "responses", "/responses"

    def _read(self) -> None:
        body = self.body
        if body.get("background"):
            why = "`background` is not supported: its output is fetched later, and so unchecked."
            raise Failure(400, "background_not_supported", why)
        self._instructions = body.get("instructions")
        if not isinstance(self._instructions, str | None):
            raise bad_request("`instructions` must be text")
        if self._instructions:
            self._add("system", [(body, "instructions")])
        items = body.get("input")
        if isinstance(items, str):
            self._add("user", [(body, "input")])
        elif isinstance(items, list) and all(isinstance(item, dict) for item in items):
            for item in items:
                self._item(item)
        elif items is not None:
            raise bad_request("`input` must be text or a list of objects")

    def _item(self, item: dict[str, Any]) -> None:
        kind = str(item.get("type") or "message")
        if kind == "message" and "content" in item:
            self._add(role_of(item), text_slots(item, "content"))
        elif kind.endswith("_output"):
            is_text = isinstance(item.get("output"), str | list)  # A screenshot is an object.
            self._add("tool", text_slots(item, "output") if is_text else [])
        elif kind.endswith("_call"):
            arguments = item.get("arguments", item.get("input", item.get("action")))
            self._add("assistant", [], [call_as_text(item.get("name", kind), arguments)])

    @property
    def json_mode(self) -> bool:
        text = self.body.get("text")
        form = text.get("format") if isinstance(text, dict) else None
        return isinstance(form, dict) and form.get("type") in ("json_object", "json_schema")

    def continues(self) -> list[str]:
        items = self.body.get("input")
        if not (
            items and isinstance(items, list) and str(items[-1].get("type")).endswith("_output")
        ):
            return []
        return [f"call:{items[-1].get('call_id') or ''}", *filter(None, [self.follows()])]

    def follows(self) -> str | None:
        previous = self.body.get("previous_response_id")
        return f"response:{previous}" if previous else None

    def opening(self) -> str:
        kept = self.body.get("conversation")
        return (
            str(kept.get("id") if isinstance(kept, dict) else kept) if kept else super().opening()
        )

    def _add_note(self, note: str) -> None:
        own = self._instructions
        self.body["instructions"] = f"{own}\n\n{note}" if own else note

    def _append(self, said: list[dict[str, str]]) -> None:
        items = self.body.get("input") or []
        self.body["input"] = (
            [{"role": "user", "content": items}] if isinstance(items, str) else items
        ) + said

    def new_reply(self, is_stream: bool) -> Reply:
        return ResponsesReply(
            is_stream, self.note, self.body | {"instructions": self._instructions}
        )

    def refusal(self, message: str, reply_id: str) -> bytes:
        response = responses_blocked.envelope(self.body, {"id": f"resp_{reply_id}"})
        if not self.is_stream:
            return strict_json.dumps(responses_blocked.refused(response, message))
        events = responses_blocked.events([], response, message)
        numbered = (event | {"sequence_number": number} for number, event in enumerate(events))
        return b"".join(Frame.of(event, str(event["type"])).to_bytes() for event in numbered)

    def error_frame(self, error: dict[str, Any], reply: Reply | None) -> bytes:
        # The flat keys are the event's own form. The SDK raises only when it sees `error`.
        flat = {
            "code": str(error.get("code") or "provider_error"),
            "message": str(error.get("message")),
            "param": None,
        }
        number = reply.next_number if isinstance(reply, ResponsesReply) else 0
        event = {"type": "error", **flat, "sequence_number": number, "error": error}
        return Frame.of(event, "error").to_bytes()
