"""Read a corpus of replies, one case at a time, from JSON Lines or a spreadsheet's CSV."""

import csv
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from policies import strict_json
from policies.documents import FileFault, suggestion
from policies.draft import Choice, ToolCall

EXPECTATIONS = ("allowed", "revised", "escalated", "blocked")
_COLUMNS = ("reply", "prompt", "system", "expect")
_TITLE_LINES = 20
_MAX_CELL = 32 << 20


@dataclass(frozen=True, slots=True)
class Case:
    line: int
    choice: Choice
    prompt: str = ""
    system: str = ""
    expect: str | None = None


def read_corpus(path: Path) -> Iterator[Case]:
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            yield from parse_corpus(file, str(path))
    except OSError as error:
        raise FileFault(f"{path}: cannot be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise FileFault(f"{path}: not UTF-8; in a spreadsheet, save it as CSV UTF-8") from None


def parse_corpus(lines: Iterable[str], name: str) -> Iterator[Case]:
    numbered = enumerate(lines, 1)
    is_empty = True
    for number, row in _rows(numbered, name):
        try:
            case = _case(number, row)
        except ValueError as error:
            raise FileFault(f"{name}:{number}: {error}") from None
        is_empty = False
        yield case
    if is_empty:
        raise FileFault(f"{name}:1: there are no replies in it")


def _rows(lines: Iterator[tuple[int, str]], name: str) -> Iterator[tuple[int, Any]]:
    titles = 0
    for number, line in lines:
        if line.lstrip().startswith("{"):
            return _json_rows(chain([(number, line)], lines), name)
        for delimiter in ",;\t|":
            header = [cell.strip(" \t\r\n\"'\xa0").lower() for cell in line.split(delimiter)]
            if "reply" in header:
                header = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
                return _csv_rows(lines, header, delimiter, number, name)
        titles += bool(line.strip())
        if titles > _TITLE_LINES or line.strip() == "[":
            break
    if not titles:
        return iter(())
    wanted = "a header row with a `reply` column, or one JSON object on each line"
    raise FileFault(f"{name}:1: expected {wanted}")


def _json_rows(lines: Iterator[tuple[int, str]], name: str) -> Iterator[tuple[int, Any]]:
    for number, line in lines:
        if line.strip():
            try:
                row = strict_json.loads(line)
            except ValueError as error:
                raise FileFault(f"{name}:{number}: not one JSON object: {error}") from None
            if not isinstance(row, dict):
                raise FileFault(f"{name}:{number}: not a JSON object")
            yield number, row.items()


def _csv_rows(
    lines: Iterator[tuple[int, str]], header: list[str], delimiter: str, offset: int, name: str
) -> Iterator[tuple[int, Any]]:
    csv.field_size_limit(_MAX_CELL)
    reader = csv.reader(
        (line for _, line in lines), delimiter=delimiter, skipinitialspace=True, strict=True
    )
    width = max(index for index, cell in enumerate(header, 1) if cell.strip())
    number = offset + 1
    try:
        for cells in reader:
            if len(cells) > len(header) and any(cell.strip() for cell in cells[width:]):
                hint = f"put text that holds {delimiter!r} in double quotes"
                raise FileFault(f"{name}:{number}: more cells than the header has; {hint}")
            if cells != header and any(cell.strip() for cell in cells):
                texts = [cell.replace("\r\n", "\n").replace("\r", "\n") for cell in cells]
                yield number, zip(header, texts, strict=False)
            number = offset + reader.line_num + 1
    except csv.Error as error:
        raise FileFault(f"{name}:{number}: {error}; check this row's quotes") from None


def _case(line: int, pairs: Iterable[tuple[str, Any]]) -> Case:
    row: dict[str, Any] = {}
    for key, value in pairs:
        column = key.strip().lower()
        if column in row and column in _COLUMNS:
            raise ValueError(f"there are two `{column}` columns; rename one")
        row[column] = value
    if row.get("reply") is None:
        raise ValueError("this row has no `reply`")
    for column in _COLUMNS:
        if isinstance(row.get(column), dict | list):
            raise ValueError(f"`{column}` must be text")
    reply, prompt, system, expect = ("" if row.get(c) is None else str(row[c]) for c in _COLUMNS)
    expect = expect.strip().lower()
    if expect and expect not in EXPECTATIONS:
        raise ValueError(
            f"expect: {expect[:40]!r} is no decision; {suggestion(expect, EXPECTATIONS)}"
        )
    return Case(
        line, Choice.of(reply, *_calls(row.get("tool_calls"))), prompt, system, expect or None
    )


def _calls(calls: Any) -> list[ToolCall]:
    try:
        return [
            ToolCall(
                str(call["name"]),
                strict_json.as_text(call["arguments"]),
                call.get("kind", "function"),
            )
            for call in calls or ()
        ]
    except (TypeError, KeyError):
        raise ValueError("`tool_calls` must list objects with a name and arguments") from None
