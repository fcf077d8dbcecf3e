"""The filters that no index serves. They read the turns that the other filters leave."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from policies.causes.search import metadata_value
from policies.text import strict_json
from state.db.database import Database, marks


@dataclass(frozen=True, slots=True)
class Narrowing:
    served_model: str | None = None
    metadata: Mapping[str, str] = field(default_factory=dict)
    value: str | None = None  # whose score is meant. With none, any value's will do.
    min_score: float | None = None
    max_score: float | None = None

    @property
    def is_by_score(self) -> bool:
        return bool(self.value) or self.min_score is not None or self.max_score is not None

    def __bool__(self) -> bool:
        return bool(self.served_model or self.metadata or self.is_by_score)

    def among(self, db: Database, seqs: Sequence[int]) -> list[int]:
        """Those that match, in the same order."""
        kept = set(seqs)
        if self.served_model:
            rows = _read(db, "facts", "turns", kept)
            kept = {seq for seq, facts in rows.items() if self._was_served(facts)}
        if self.is_by_score:
            rows = _read(db, "result", "audits", kept)
            kept = {seq for seq, result in rows.items() if self._has_score(result)}
        for key, wanted in self.metadata.items():
            needle = strict_json.dumps(key) + b":"
            kept = {
                seq
                for seq, body in _read(db, "body", "texts", kept).items()
                if needle in body
                and metadata_value(json.loads(body).get("metadata"), key) == wanted
            }
        return [seq for seq in seqs if seq in kept]

    def _was_served(self, facts: str) -> bool:
        # Facts are compact JSON, in which no string can hold a bare quote.
        return f'"served_model":{json.dumps(self.served_model)}' in facts

    def _has_score(self, result: str) -> bool:
        low = -1 if self.min_score is None else self.min_score
        high = 1 if self.max_score is None else self.max_score
        scores = json.loads(result).get("scores") or {}
        return any(
            low <= score <= high
            for name, score in scores.items()
            if not self.value or name.casefold() == self.value.casefold()
        )


def _read(db: Database, column: str, table: str, seqs: set[int]) -> dict[int, Any]:
    listed = list(seqs)
    query = f"SELECT seq, {column} FROM {table} WHERE seq IN ({marks(listed) or 'NULL'})"
    return dict(db.run(query, *listed))
