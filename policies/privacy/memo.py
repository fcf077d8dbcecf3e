"""Where the values are in texts that were seen before, since every request resends its history.

It keeps salted digests and offsets, and never a text or a value.
"""

import hashlib
import secrets
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Sized
from typing import Generic, TypeVar

T = TypeVar("T", bound=Sized)
_CAPACITY = 100_000  # texts and places together, at some 200 bytes each
_SALT = secrets.token_bytes(16)


def digest_of(text: str) -> bytes:
    return hashlib.sha256(_SALT + text.encode("utf-8", "surrogatepass")).digest()


class Memo(Generic[T]):
    """What was used longest ago goes first. Threads share it."""

    def __init__(self) -> None:
        self._places: OrderedDict[Hashable, T] = OrderedDict()
        self._size = 0
        self._lock = threading.Lock()

    def get(self, key: Hashable) -> T | None:
        with self._lock:
            if key in self._places:
                self._places.move_to_end(key)
            return self._places.get(key)

    def put(self, key: Hashable, places: T) -> None:
        with self._lock:
            if key in self._places or len(places) >= _CAPACITY:
                return
            self._places[key] = places
            self._size += 1 + len(places)
            while self._size > _CAPACITY:
                self._size -= 1 + len(self._places.popitem(last=False)[1])

    def recall(self, key: Hashable, find: Callable[[], T]) -> T:
        places = self.get(key)
        if places is None:
            places = find()
            self.put(key, places)
        return places
