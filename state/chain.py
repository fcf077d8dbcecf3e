"""The hash chain over the record, and its verification."""

import hashlib
import json
from collections.abc import Sequence
from typing import NamedTuple

from policies.policy import version_of
from state.database import Database
from state.schema import get_meta, set_meta

_PAGE = 500


class Link(NamedTuple):
    seq: int = 0
    hash: str = "0" * 64
    at: float = 0.0


def read_link(db: Database, name: str) -> Link:
    """`head` is the newest turn. `anchor` is the last one that retention removed."""
    return Link(*json.loads(get_meta(db, name) or "[]"))


def write_link(db: Database, name: str, link: Link) -> None:
    set_meta(db, name, json.dumps(link))


def text_digest(salt: bytes, body: bytes) -> str:
    # The salt goes with the text, after which no guess at the text can be confirmed.
    return hashlib.sha256(salt + body).hexdigest()


def next_hash(previous: str, row: Sequence[object]) -> str:
    """`row` is a turn's columns up to its hash. None of them can hold a newline."""
    return hashlib.sha256("\n".join([previous, *map(str, row)]).encode()).hexdigest()


class Verification(NamedTuple):
    turns: int
    erased: int
    head: str
    fault: str | None = None


def verify(db: Database, known_head: str | None = None) -> Verification:
    last, head = read_link(db, "anchor"), read_link(db, "head")
    intact = {
        version
        for version, source, outline in db.run("SELECT version, source, outline FROM policies")
        if version_of(source, outline) == version
    }
    turns = erased = 0
    has_met = known_head in (None, last.hash)
    page = (
        "SELECT t.*, x.salt, x.body FROM turns t LEFT JOIN texts x ON x.seq = t.seq "
        f"WHERE t.seq > ? ORDER BY t.seq LIMIT {_PAGE}"
    )
    while rows := db.run(page, last.seq if turns else -1):
        for *row, stored_hash, salt, body in rows:
            seq, turn_id, _, _, _, version, _, digest = row
            fault = None
            if seq != last.seq + 1:
                fault = "the turn before it is missing"
            elif next_hash(last.hash, row) != stored_hash:
                fault = "its record was changed"
            elif version not in intact:
                fault = f"its policy {version} was changed or removed"
            elif body is not None and text_digest(_bytes(salt), _bytes(body)) != digest:
                fault = "its text was changed"
            if fault:
                return Verification(
                    turns, erased, last.hash, f"turn {turn_id} (number {seq}): {fault}"
                )
            last, turns, erased = Link(seq, stored_hash), turns + 1, erased + (body is None)
            has_met = has_met or stored_hash == known_head
    if last[:2] != head[:2]:
        return Verification(turns, erased, last.hash, f"turns after number {last.seq} are missing")
    fault = None if has_met else "the given head is not in the chain"
    return Verification(turns, erased, last.hash, fault)


def _bytes(cell: object) -> bytes:
    # SQLite lets an edit leave text where a blob was.
    return cell if isinstance(cell, bytes) else str(cell).encode()


def first_seq_from(db: Database, moment: float) -> int:
    """The first turn at or after `moment`. Times never fall along the chain, so bisect it."""
    low, high = read_link(db, "anchor").seq + 1, read_link(db, "head").seq + 1
    while low < high:
        middle = (low + high) // 2
        if (db.value("SELECT at FROM turns WHERE seq = ?", middle) or 0) < moment:
            low = middle + 1
        else:
            high = middle
    return low
