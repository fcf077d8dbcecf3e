"""All the words of a turn, in one row, so that erasing them is deleting it."""

import json
from collections.abc import Mapping, Sequence
from typing import Literal

from state.db.database import Database, marks
from state.record import names
from state.stored.turn import Turn

_COLUMNS = "seq, user_digest, conversation_digest, trace_digest, salt, padding, body"


def put(db: Database, rows: Sequence[tuple[int, Turn, bytes, bytes]]) -> None:
    """Each row is a turn's number, the turn, its salt and its words."""
    db.insert(
        f"texts ({_COLUMNS})",
        [(seq, *turn.digests, salt, db.padding(len(body)), body) for seq, turn, salt, body in rows],
    )
    shown: list[tuple[int, names.Kind, str | None, str | None]] = []
    for seq, turn, _, _ in rows:
        origin = turn.origin
        if turn.keep_text and origin.user_digest:
            shown.append((seq, "user", origin.user, origin.user_digest))
        if turn.keep_text:
            shown.append((seq, "conversation", origin.conversation, origin.conversation_digest))
    names.add_aliases(db, shown)


def amend(db: Database, column: Literal["reasons", "comment"], cells: Mapping[int, bytes]) -> None:
    """Add to turns whose text is still kept. The padding changes in the same statement."""
    if not cells:
        return
    other = "comment" if column == "reasons" else "reasons"
    seqs = list(cells)
    sizes = db.run(
        f"SELECT seq, length(body) + coalesce(length({other}), 0) FROM texts "
        f"WHERE seq IN ({marks(seqs)})",
        *seqs,
    )
    if sizes:
        cases = f"CASE seq {'WHEN ? THEN ? ' * len(sizes)}END"
        db.run(
            f"UPDATE texts SET {column} = {cases}, padding = {cases} WHERE seq IN ({marks(seqs)})",
            *(cell for seq, _ in sizes for cell in (seq, cells[seq])),
            *(cell for seq, size in sizes for cell in (seq, db.padding(size + len(cells[seq])))),
            *seqs,
        )


def of_same_name(db: Database, seq: int) -> list[int]:
    """The turns of its conversation, if that has a name. Unnamed ones can open alike by chance."""
    rows = db.run("SELECT conversation_digest, body FROM texts WHERE seq = ?", seq)
    if not (rows and json.loads(rows[0][1]).get("name")):
        return []
    return [
        own for (own,) in db.run("SELECT seq FROM texts WHERE conversation_digest = ?", rows[0][0])
    ]
