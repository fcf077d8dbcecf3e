"""A parsed CEL expression as a tree that can be read and edited.

The library gives out its syntax tree only as a serialised `cel.expr.ParsedExpr`, without the
descriptors that a protobuf library would need. So the few fields that matter are named here.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator

_VARINT = 0
_FIXED_64 = 1
_SIZED = 2
# By message: each field's name, its number, and the message in it, or None for a string.
_FIELDS: dict[str, dict[str, tuple[int, str | None]]] = {
    "Any": {"parsed": (2, "ParsedExpr")},
    "ParsedExpr": {"expr": (2, "Expr")},
    "Expr": {
        "constant": (3, "Constant"),
        "ident": (4, "Ident"),
        "select": (5, "Select"),
        "call": (6, "Call"),
        "list": (7, "List"),
        "struct": (8, "Struct"),
        "loop": (9, "Comprehension"),
    },
    "Constant": {"string": (6, None)},
    "Ident": {"name": (1, None)},
    "Select": {"operand": (1, "Expr"), "field": (2, None)},
    "Call": {"target": (1, "Expr"), "function": (2, None), "args": (3, "Expr")},
    "List": {"elements": (1, "Expr")},
    "Struct": {"entries": (2, "Entry")},
    "Entry": {"key": (3, "Expr"), "value": (4, "Expr")},
    "Comprehension": {
        "variable": (1, None),
        "range": (2, "Expr"),
        "start": (4, "Expr"),
        "condition": (5, "Expr"),
        "step": (6, "Expr"),
        "result": (7, "Expr"),
    },
}


class Node:
    """One message. Fields that are not named above are carried along as they came."""

    def __init__(self, kind: str, data: bytes = b"") -> None:
        self.kind = kind
        self.strings: dict[str, str] = {}
        self.children: dict[str, list[Node]] = defaultdict(list)
        self._rest = b""
        names = {number: name for name, (number, _) in _FIELDS[kind].items()}
        for number, payload, whole in _fields_in(data):
            if number not in names:
                self._rest += whole
            elif inner := _FIELDS[kind][names[number]][1]:
                self.children[names[number]].append(Node(inner, payload))
            else:
                self.strings[names[number]] = payload.decode()

    def child(self, *path: str) -> "Node | None":
        node = self
        for name in path:
            if not node.children.get(name):
                return None
            node = node.children[name][0]
        return node

    def string(self, *path: str) -> str | None:
        node = self.child(*path[:-1])
        return node.strings.get(path[-1]) if node else None

    def all(self, kind: str) -> Iterator["Node"]:
        """The nodes of one kind, from this one down."""
        if self.kind == kind:
            yield self
        for children in self.children.values():
            for child in children:
                yield from child.all(kind)

    def to_bytes(self) -> bytes:
        payloads = [(name, text.encode()) for name, text in self.strings.items()]
        for name, children in self.children.items():
            payloads += [(name, child.to_bytes()) for child in children]
        data = self._rest
        for name, payload in payloads:
            number = _FIELDS[self.kind][name][0]
            data += _varint(number << 3 | _SIZED) + _varint(len(payload)) + payload
        return data


Parser = Callable[[str], Node]


def written(parse: Parser, source: str, **parts: Node) -> Node:
    """The expression `source`, with `parts` in place of the variables that they name."""
    root = parse(source).children["parsed"][0].children["expr"][0]
    for node in list(root.all("Expr")):
        if part := parts.get(node.string("ident", "name") or ""):
            node.children = part.children
    return root


def _fields_in(data: bytes) -> Iterator[tuple[int, bytes, bytes]]:
    """Each field's number, its payload, and all its bytes."""
    end = 0
    while end < len(data):
        start = end
        tag, position = _read_varint(data, start)
        if tag & 7 == _VARINT:
            _, end = _read_varint(data, position)
        elif tag & 7 == _FIXED_64:
            end = position + 8
        else:
            size, position = _read_varint(data, position)
            end = position + size
        yield tag >> 3, data[position:end], data[start:end]


def _read_varint(data: bytes, position: int) -> tuple[int, int]:
    number = shift = 0
    while True:
        byte = data[position]
        position += 1
        number |= (byte & 0x7F) << shift
        shift += 7
        if byte < 0x80:
            return number, position


def _varint(number: int) -> bytes:
    data = bytearray()
    while number >= 0x80:
        data.append(number & 0x7F | 0x80)
        number >>= 7
    data.append(number)
    return bytes(data)
