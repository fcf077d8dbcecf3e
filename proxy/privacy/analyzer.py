"""Ask a service that speaks Presidio's analyzer API for the names and addresses in texts."""

import asyncio
import hashlib
import re
from collections.abc import Sequence

import aiohttp

from policies.loading.language import AnalyzerSpec
from policies.text import strict_json
from proxy.http.errors import Failure
from proxy.providers.upstream import Upstream

SECONDS = 30
_AT_ONCE = 8
_REMEMBERED = 20_000
_HAS_WORD = re.compile(r"[^\W_]{2}")

Places = list[tuple[str, int, int]]


class Analyzer:
    def __init__(self, upstream: Upstream) -> None:
        self._upstream = upstream
        # Each request resends its history. Only digests and offsets are kept, never a text.
        self._known: dict[bytes, Places] = {}

    async def find(self, spec: AnalyzerSpec, texts: Sequence[str]) -> list[tuple[str, str]]:
        """Each kind and value. Raises Failure unless every text was read."""
        left = iter(dict.fromkeys(strict_json.unescape(t) for t in texts if _HAS_WORD.search(t)))
        found: list[tuple[str, str]] = []

        async def work() -> None:
            for text in left:
                places = await self._places(spec, text)
                found.extend((kind, text[start:end].strip()) for kind, start, end in places)

        try:
            async with asyncio.TaskGroup() as workers:
                for _ in range(_AT_ONCE):
                    workers.create_task(work())
        except* Failure as failures:
            raise failures.exceptions[0] from None
        # A value may be named as two kinds. The order decides, so it must not depend on timing.
        return sorted({(kind, part) for kind, value in found for part in _within_strings(value)})

    async def _places(self, spec: AnalyzerSpec, text: str) -> Places:
        body = strict_json.dumps(
            {"text": text, "language": spec.language, "entities": spec.entities}
        )
        key = hashlib.sha256(spec.url.encode() + body).digest()
        if (places := self._known.get(key)) is None:
            self._known[key] = places = await self._ask(spec, body, len(text))
            if len(self._known) > _REMEMBERED:
                del self._known[next(iter(self._known))]
        return places

    async def _ask(self, spec: AnalyzerSpec, body: bytes, size: int) -> Places:
        try:
            status, answer = await self._upstream.post(spec.url, body, SECONDS)
            if status != 200:
                raise _failed(f"answered with status {status}")
            rows = strict_json.loads(answer)
            places = [(str(r["entity_type"]).lower(), int(r["start"]), int(r["end"])) for r in rows]
            if not isinstance(rows, list) or not all(0 <= a < b <= size for _, a, b in places):
                raise ValueError
        except (aiohttp.ClientError, TimeoutError):
            raise _failed("cannot be reached, or did not answer in time") from None
        except (ValueError, TypeError, KeyError):
            raise _failed("answered in a form that is not Presidio's") from None
        wanted = {entity.lower() for entity in spec.entities}
        return [place for place in places if place[0] in wanted]


def _within_strings(value: str) -> list[str]:
    """In JSON, a model's idea of a name can run on past the closing quote."""
    return [part for piece in value.split('"') if _HAS_WORD.search(part := piece.strip(" ,:[]{}"))]


def _failed(what: str) -> Failure:
    return Failure(503, "analyzer_failed", f"The policy's privacy analyzer {what}.", 1)
