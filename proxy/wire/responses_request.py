"""A request to /v1/responses."""

from collections.abc import Collection
from typing import Any

from policies import strict_json
from policies.messages import call_as_text, role_of, text_slots
from proxy.errors import Failure, bad_request
from proxy.wire import responses_blocked, responses_ids
from proxy.wire.reply import Reply
from proxy.wire.request import Request, hosted_among
from proxy.wire.responses import ResponsesReply, Sent


class ResponsesRequest(Request):
    name, path = "responses", "/responses"

    def _read(self) -> None:
        body, self._sent = self.body, Sent()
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
    def _items(self) -> list[dict[str, Any]]:
        items = self.body.get("input") or []
        return [{"role": "user", "content": items}] if isinstance(items, str) else items

    def _offered_tools(self) -> list[str]:
        lists = [
            self.body.get("tools"),
            *(item.get("tools") for item in self._items if item.get("type") != "mcp_list_tools"),
        ]
        return [name for tools in lists for name in hosted_among(tools)]

    def mend_history(self, block_messages: Collection[str]) -> None:
        previous, items = str(self.body.get("previous_response_id")), self._items
        is_ours = [str(item.get("id")).startswith(responses_ids.OWN_MESSAGE) for item in items]
        if not (previous.startswith(responses_ids.OWN_RESPONSE) or any(is_ours)):
            return
        items = [
            {"role": "assistant", "content": "".join(c[k] for c, k in text_slots(item, "content"))}
            if own
            else item
            for item, own in zip(items, is_ours, strict=True)
            if item.get("content") or not own
        ]
        if previous.startswith(responses_ids.OWN_RESPONSE):
            known, owed = responses_ids.read_id(self.body.pop("previous_response_id"))
            self.body |= {"previous_response_id": known} if known else {}
            given = responses_ids.results_in(items)
            items[:0] = [
                {"type": kind, "call_id": call, "output": responses_ids.WITHHELD}
                for kind, call in owed
                if (kind, call) not in given
            ]
        self.body["input"], self._raw = items, None
        self._read_messages()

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

    @property
    def kept_conversation(self) -> str | None:
        kept = self.body.get("conversation")
        return str(kept.get("id") if isinstance(kept, dict) else kept) if kept else None

    def _add_note(self, note: str) -> None:
        own = self._instructions
        self.body["instructions"] = f"{own}\n\n{note}" if own else note

    def _append(self, said: list[dict[str, str]], reasoning: str) -> None:
        self.body["input"] = self._items + said

    @property
    def _as_asked(self) -> dict[str, Any]:
        return self.body | {"instructions": self._instructions}

    def new_reply(self, is_stream: bool) -> Reply:
        return ResponsesReply(is_stream, self.note, self._as_asked, self.json_mode, self._sent)

    def _own_response(self, reply_id: str) -> dict[str, Any]:
        previous = self.body.get("previous_response_id")
        owed = responses_ids.results_in(self._items) if previous else []
        own_id = responses_ids.Continuation(previous, owed).as_id(reply_id)
        return responses_blocked.envelope(self._as_asked, {"id": own_id})

    def refusal(self, message: str, reply_id: str) -> bytes:
        part = responses_blocked.part_of(message, self.json_mode)
        response = self._own_response(reply_id)
        if not self.is_stream:
            return strict_json.dumps(responses_blocked.refused(response, part))
        return self._sent.own(responses_blocked.events([], response, part, self._sent.has_opened))

    def keep_alive(self, reply: Reply | None, reply_id: str) -> bytes:
        """Codex's idle timer takes no notice of a comment."""
        known = {"id": reply.id} if isinstance(reply, ResponsesReply) and reply.id else {}
        response = self._own_response(reply_id) | known | {"status": "in_progress"}
        kind = "response.in_progress" if self._sent.has_opened else "response.created"
        return self._sent.own([{"type": kind, "response": response}])

    def error_frame(self, error: dict[str, Any], is_final: bool = False) -> bytes:
        # The flat keys are the event's own form. The SDK raises only when it sees `error`.
        flat = {
            "code": str(error.get("code") or "provider_error"),
            "message": str(error.get("message")),
        }
        events: list[dict[str, Any]] = [{"type": "error", **flat, "param": None, "error": error}]
        if is_final:  # Codex reads no header and no `error` event. It gives up on this code.
            failed = {"status": "failed", "error": flat | {"code": "invalid_prompt"}}
            events.insert(
                0,
                {
                    "type": "response.failed",
                    "response": self._own_response("failed") | failed,
                    "error": error,
                },
            )
        return self._sent.own(events)
