"""A limit on the time and the memory of one evaluation.

The library counts loop steps, however long each takes, and it crashes the process if memory runs
out. So every loop asks here whether it may go on, and what builds a longer text or list pays first.
"""

from collections.abc import Sequence
from contextvars import ContextVar
from time import thread_time
from typing import Any

from cel_expr_python import cel

from policies.expressions.tree import Node, Parser, written

MAX_CHARS = 32_000_000
_CHARS_PER_ITEM = 32  # about what the library needs for one item of a list
_TEXT = cel.Type.STRING


class Budget:
    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._deadline: float | None = None
        self._chars = 0
        self.is_late = False

    @property
    def is_overdrawn(self) -> bool:
        return self._chars > MAX_CHARS

    def may_go_on(self) -> bool:
        # The clock starts at the first step, since reading the variables takes linear time.
        if self._deadline is None:
            self._deadline = thread_time() + self._seconds
        self.is_late = thread_time() > self._deadline
        return not (self.is_late or self.is_overdrawn)

    def spend(self, chars: int) -> None:
        self._chars += chars
        if self.is_overdrawn:
            raise ValueError("it builds too much")


# The library calls our functions with nothing but their arguments.
current: ContextVar[Budget] = ContextVar("budget")


def concatenate(left: Any, right: Any) -> Any:
    weight = _CHARS_PER_ITEM if isinstance(left, list) else 1
    current.get().spend(weight * (len(left) + len(right)))
    return left + right


def _replace(text: str, old: str, new: str, most: int = -1) -> str:
    count = text.count(old) if most < 0 else min(most, text.count(old))
    current.get().spend(len(text) + count * len(new))
    return text.replace(old, new, most)


def _join(texts: Sequence[Any], separator: str = "") -> str:
    if not all(isinstance(text, str) for text in texts):
        raise ValueError("join() was given something that is not text")
    current.get().spend(sum(len(text) + len(separator) for text in texts))
    return separator.join(texts)


# By the library's name: what takes its place, and the types that it may be given.
_PAYING: dict[str, tuple[Any, list[list[cel.Type]]]] = {
    "replace": (_replace, [[_TEXT, _TEXT, _TEXT], [_TEXT, _TEXT, _TEXT, cel.Type.INT]]),
    "join": (_join, [[cel.Type.LIST], [cel.Type.LIST, _TEXT]]),
}


def declarations() -> list[cel.FunctionDecl]:
    asking = cel.Overload("_may_go_on", cel.Type.BOOL, [], impl=lambda: current.get().may_go_on())
    declared = [cel.FunctionDecl("_may_go_on", [asking])]
    for name, (own, signatures) in _PAYING.items():
        overloads = [
            cel.Overload(f"_{name} {len(kinds)}", _TEXT, kinds, is_member=True, impl=own)
            for kinds in signatures
        ]
        declared.append(cel.FunctionDecl(f"_{name}", overloads))
    return declared


def use_in(tree: Node, parse: Parser) -> None:
    for call in tree.all("Call"):
        if call.strings["function"] in _PAYING:
            call.strings["function"] = f"_{call.strings['function']}"
    for loop in list(tree.all("Comprehension")):
        if loop.strings["variable"] == "#unused":  # `cel.bind`, which takes no step
            continue
        [condition] = loop.children["condition"]
        loop.children["condition"] = [written(parse, "_may_go_on() && own", own=condition)]
