"""A fast provider, with judges and a webhook, on loopback: `python -m benchmarks.mock PORT`.

A request's model says what to answer: `bytes=2000+chunks=200+wait=1`, with `burst=1` for a stream
in one write. POST /set changes `faults`, the share of calls that go wrong, and `score`, the
Conscience's mean. GET /hooks lists the alerts.
"""

import asyncio
import json
import math
import random
import sys
from functools import lru_cache

import httptools
import uvloop

from benchmarks.rig import STARTER
from tests.harness import replies

PROSE = (
    "Here’s a well‑known approach that doesn’t need much set‑up: keep the “before” and “after” "
    "states side by side — then compare them. For example, a nightly job can copy the 12 largest "
    "tables, and you can check each one in about 3–5 minutes. I’d start with the smallest.\n\n"
)
CHUNK_PAUSE = 0.005
VALUES = {value["name"]: value["ask"] for value in STARTER["values"]}
_VALUE_QUESTIONS = [question.encode() for question in VALUES.values()]
_STREAM_HEAD = (
    b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"
)


def prose(size: int) -> str:
    return (PROSE * (size // len(PROSE) + 1)).encode()[:size].decode(errors="ignore")


def whole(body: object, status: int = 200) -> bytes:
    data = json.dumps(body, ensure_ascii=False).encode()
    return b"HTTP/1.1 %d OK\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n%s" % (
        status,
        len(data),
        data,
    )


@lru_cache(maxsize=64)
def yes_or_no(probability: float) -> bytes:
    odds = {"yes": probability, "no": 1 - probability}
    answer = replies.completion(max(odds, key=odds.get))
    likely = [{"token": word, "logprob": math.log(odds[word])} for word in odds]
    answer["choices"][0]["logprobs"] = {"content": [{"top_logprobs": likely}]}
    return whole(answer)


@lru_cache(maxsize=64)
def answer_for(model: str, is_stream: bool) -> tuple[float, list[bytes]]:
    """How long to wait, and then what to write."""
    # Not commas: LiteLLM would take the name for a list of models.
    wanted = dict(part.split("=") for part in model.split("+") if "=" in part)
    wait, text = (
        float(wanted.get("wait", 0)),
        wanted.get("say") or prose(int(wanted.get("bytes", 2000))),
    )
    if not is_stream:
        return wait, [whole(replies.completion(text))]
    text = prose(8 * int(wanted.get("chunks", 4)))
    pieces = [text[n : n + 5] for n in range(0, len(text), 5)][: int(wanted.get("chunks", 4))]
    frames = [b"%x\r\n%s\r\n" % (len(frame), frame) for frame in replies.chat_stream(*pieces)]
    writes = [
        _STREAM_HEAD + frames[0] + frames[1],
        *frames[2:-2],
        b"".join(frames[-2:]) + b"0\r\n\r\n",
    ]
    return wait, [b"".join(writes)] if "burst" in wanted else writes


class Connection(asyncio.Protocol):
    def __init__(self, state: dict) -> None:
        self._state, self._parser, self._body = state, httptools.HttpRequestParser(self), []

    def connection_made(self, transport) -> None:
        self._transport = transport

    def data_received(self, data: bytes) -> None:
        self._parser.feed_data(data)

    def on_url(self, url: bytes) -> None:
        self._url = url

    def on_body(self, body: bytes) -> None:
        self._body.append(body)

    def on_message_complete(self) -> None:
        raw, self._body, state = b"".join(self._body), [], self._state
        body = json.loads(raw or "{}")
        if self._url == b"/set":
            state.update(body)
        if self._url == b"/hook":
            state["hooks"].append(body)
        if "model" not in body:
            return self._transport.write(whole(state["hooks"]))
        wait, writes = answer_for(body["model"], bool(body.get("stream")))
        if b"Answer yes or no." in raw:
            is_about_a_value = any(map(raw.__contains__, _VALUE_QUESTIONS))
            score = state["score"] - random.choice([0.02, 0.1]) if is_about_a_value else -0.98
            wait, writes = 0, [yes_or_no((score + 1) / 2)]
        if random.random() < state["faults"]:
            cut = [writes[0][: len(writes[0]) // 2], None]
            writes = random.choice(
                [[whole({}, 500)], [whole({}, 429)], [whole(replies.completion("?"))], cut]
            )
        self._later(wait, writes, 0) if wait else self._write(writes, 0)

    def _later(self, wait: float, writes: list, position: int) -> None:
        asyncio.get_running_loop().call_later(wait, self._write, writes, position)

    def _write(self, writes: list, position: int) -> None:
        if self._transport.is_closing() or writes[position] is None:
            return self._transport.close()
        self._transport.write(writes[position])
        if position + 1 < len(writes):
            self._later(CHUNK_PAUSE, writes, position + 1)


async def serve(port: int) -> None:
    state = {"faults": 0, "score": 1, "hooks": []}
    server = await asyncio.get_running_loop().create_server(
        lambda: Connection(state), "127.0.0.1", port, backlog=4096
    )
    await server.serve_forever()


if __name__ == "__main__":
    uvloop.run(serve(int(sys.argv[1])))
