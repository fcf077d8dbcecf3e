"""Provider replies in each wire format."""

import json

USAGE = {"prompt_tokens": 7, "completion_tokens": 3, "total_tokens": 10}
HEAD = {"id": "chatcmpl-1", "created": 1, "model": "m"}
DONE = b"data: [DONE]\n\n"


def completion(content="Fine.", **message):
    finish = "tool_calls" if "tool_calls" in message else "stop"
    message = {"role": "assistant", "content": content, **message}
    choice = {"index": 0, "message": message, "finish_reason": finish}
    return HEAD | {"object": "chat.completion", "choices": [choice], "usage": USAGE}


def tool_call(name, arguments, call_id="call_0123456789abcdef"):
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}


def frame(data):
    return b"data: %s\n\n" % json.dumps(data).encode()


def chunk(delta=None, finish=None, index=0, **more):
    choice = {"index": index, "delta": delta or {}, "finish_reason": finish}
    return frame(HEAD | {"object": "chat.completion.chunk", "choices": [choice]} | more)


def chat_stream(*pieces):
    """A piece is content, or a whole delta."""
    deltas = [{"content": piece} if isinstance(piece, str) else piece for piece in pieces]
    finish = "tool_calls" if any("tool_calls" in delta for delta in deltas) else "stop"
    return [chunk({"role": "assistant"}), *map(chunk, deltas), chunk(finish=finish), DONE]


def message_item(*texts, item_id="msg_1"):
    parts = [{"type": "output_text", "text": t, "annotations": [], "logprobs": []} for t in texts]
    return {
        "type": "message",
        "id": item_id,
        "role": "assistant",
        "status": "completed",
        "content": parts,
    }


def call_item(name, arguments):
    ids = {"id": "fc_1", "call_id": "call_0123456789abcdef"}
    return {
        "type": "function_call",
        **ids,
        "name": name,
        "arguments": arguments,
        "status": "completed",
    }


def response(*items, **more):
    usage = {
        "input_tokens": 7,
        "output_tokens": 3,
        "total_tokens": 10,
        "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
        "output_tokens_details": {"reasoning_tokens": 0},
    }
    head = {
        "id": "resp_1",
        "object": "response",
        "created_at": 1,
        "model": "m",
        "status": "completed",
    }
    settings = {"parallel_tool_calls": True, "tool_choice": "auto", "tools": [], "metadata": {}}
    unset = dict.fromkeys(["error", "incomplete_details", "instructions", "temperature", "top_p"])
    return head | settings | unset | {"output": list(items), "usage": usage} | more


def response_stream(final, split=lambda text: [text[n : n + 3] for n in range(0, len(text), 3)]):
    opening = final | {"output": [], "status": "in_progress"}
    del opening["usage"]
    events = [("created", {"response": opening})]
    for index, item in enumerate(final["output"]):
        place, at = {"output_index": index}, {"output_index": index, "item_id": item["id"]}
        empty = {key: type(item[key])() for key in ("content", "arguments") if key in item}
        events.append(("output_item.added", place | {"item": item | empty}))
        for number, part in enumerate(item.get("content", ())):
            here = at | {"content_index": number}
            events.append(("content_part.added", here | {"part": part | {"text": ""}}))
            events += [
                ("output_text.delta", here | {"delta": d, "logprobs": []})
                for d in split(part["text"])
            ]
            events.append(("output_text.done", here | {"text": part["text"], "logprobs": []}))
            events.append(("content_part.done", here | {"part": part}))
        if "arguments" in item:
            events += [
                ("function_call_arguments.delta", at | {"delta": d})
                for d in split(item["arguments"])
            ]
            events.append(
                (
                    "function_call_arguments.done",
                    at | {key: item[key] for key in ("arguments", "name")},
                )
            )
        events.append(("output_item.done", place | {"item": item}))
    events.append(("completed", {"response": final}))
    return [
        f"event: response.{kind}\n".encode()
        + frame({"type": f"response.{kind}", "sequence_number": n} | body)
        for n, (kind, body) in enumerate(events)
    ]


def anthropic(*blocks):
    head = {"id": "msg_1", "type": "message", "role": "assistant", "model": "m"}
    stop = "tool_use" if blocks[-1]["type"] == "tool_use" else "end_turn"
    usage = {"input_tokens": 5, "cache_read_input_tokens": 2, "output_tokens": 3}
    return head | {
        "content": list(blocks),
        "stop_reason": stop,
        "stop_sequence": None,
        "usage": usage,
    }


def anthropic_stream(whole, split=lambda text: [text[n : n + 3] for n in range(0, len(text), 3)]):
    events = [("message_start", {"message": whole | {"content": [], "stop_reason": None}})]
    for index, block in enumerate(whole["content"]):
        kind = block["type"]
        if kind == "tool_use":
            opening = {"input": {}}
            deltas = [
                {"type": "input_json_delta", "partial_json": p}
                for p in split(json.dumps(block["input"]))
            ]
        else:
            opening = {kind: ""} | dict.fromkeys(block.keys() & {"signature"}, "")
            deltas = [{"type": f"{kind}_delta", kind: piece} for piece in split(block[kind])]
        if "signature" in block:
            deltas.append({"type": "signature_delta", "signature": block["signature"]})
        events.append(("content_block_start", {"index": index, "content_block": block | opening}))
        events += [("content_block_delta", {"index": index, "delta": delta}) for delta in deltas]
        events.append(("content_block_stop", {"index": index}))
    ending = {"delta": {"stop_reason": whole["stop_reason"]}, "usage": {"output_tokens": 3}}
    events += [("message_delta", ending), ("message_stop", {})]
    return [f"event: {kind}\n".encode() + frame({"type": kind} | body) for kind, body in events]


def events_in(body):
    lines = (line[5:].strip() for line in body.splitlines() if line.startswith(b"data:"))
    return [json.loads(line) for line in lines if line != b"[DONE]"]


def streamed_text(body, index=0):
    pieces = []
    for event in events_in(body):
        if event.get("type") == "response.output_text.delta":
            pieces.append(event["delta"])
        if event.get("type") == "content_block_delta":
            pieces.append(event["delta"].get("text", ""))
        for choice in event.get("choices", ()):
            content = choice.get("delta", {}).get("content") if choice["index"] == index else ""
            parts = content if isinstance(content, list) else [{"text": content}]
            pieces += [part.get("text") or "" for part in parts]
    return "".join(pieces)
