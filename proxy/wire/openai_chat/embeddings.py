"""The tokens that a reply to /v1/embeddings reports, found without parsing its vectors."""

import re

_COUNT = re.compile(rb'"(?:prompt|total)_tokens"\s*:\s*(\d{1,9})\D')
_OVERLAP = 64  # A count may lie across two pieces.
_BYTES_PER_TOKEN = 4


class EmbeddingUsage:
    def __init__(self, request_size: int) -> None:
        self._estimate = -(-request_size // _BYTES_PER_TOKEN)
        self._reported = 0
        self._tail = b""

    def feed(self, data: bytes) -> None:
        seen = self._tail + data
        for count in _COUNT.findall(seen):
            self._reported = max(self._reported, int(count))
        self._tail = seen[-_OVERLAP:]

    @property
    def tokens(self) -> int:
        """An estimate if the reply has no count, and none if there was no reply."""
        if not self._tail:
            return 0
        return self._reported or self._estimate
