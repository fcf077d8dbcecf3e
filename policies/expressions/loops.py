"""`map` and `filter` in linear time.

CEL expands each into a loop whose step is `so_far + [item]`, and the library copies `so_far` at
every step. Here `so_far` is a pair: a nest of full pieces, and the short piece that is growing. It
is flattened once, at the end. An `optional` keeps an item that is itself a list from being
flattened too.
"""

from policies.expressions.tree import Node, Parser, written

MAX_STEPS = 10_000  # The library's own limit, for all the loops of one evaluation.
_PIECE = 32  # Shorter pieces nest deeper, and flattening recurses on the machine's stack.
_START = "[[], []]"
_STEP = f"""[
    size(so_far[1]) < {_PIECE} ? so_far[0] : so_far,
    (size(so_far[1]) < {_PIECE} ? so_far[1] : []) + [optional.of(item)]
]"""
_RESULT = f"so_far.flatten({MAX_STEPS}).unwrapOpt()"


def use_in(tree: Node, parse: Parser) -> None:
    """For a tree that already has the operators of `arithmetic`."""
    for loop in list(tree.all("Comprehension")):
        step = loop.children["step"][0]
        if step.string("call", "function") == "_?_:_":  # as in `filter`
            step = step.children["call"][0].children["args"][1]
        is_addition = step.string("call", "function") == "+"
        is_own = step.string("call", "args", "ident", "name") == "@result"
        if not (is_addition and is_own and loop.child("start", "list")):
            continue
        so_far, addition = step.children["call"][0].children["args"]
        [item] = addition.children["list"][0].children["elements"]
        step.children = written(parse, _STEP, so_far=so_far, item=item).children
        loop.children["start"] = [written(parse, _START)]
        loop.children["result"] = [written(parse, _RESULT, so_far=so_far)]
