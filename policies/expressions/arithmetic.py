"""Arithmetic on JSON's one kind of number.

CEL will not add an int to a double, and its `7 / 2` is 3. These operators take the place of its
own. They work in decimal, so that amounts of money add up as they do on paper.
"""

import operator
from collections.abc import Callable
from decimal import Decimal, DecimalException
from functools import partial
from itertools import product
from typing import Any

from cel_expr_python import cel

from policies.expressions.budget import concatenate
from policies.expressions.tree import Node

_Type = cel.Type
_NUMBERS = list(product([_Type.INT, _Type.DOUBLE, _Type.UINT], repeat=2))
_TIME = _Type.TIMESTAMP
_SPAN = _Type.DURATION
_SHIFTS = [(_TIME, _SPAN, _TIME), (_SPAN, _SPAN, _SPAN)]
# By sign: its operation, and for times the two types that it takes and the one that it gives.
_OPERATORS = {
    "+": (operator.add, [*_SHIFTS, (_SPAN, _TIME, _TIME)]),
    "-": (operator.sub, [*_SHIFTS, (_TIME, _TIME, _SPAN)]),
    "*": (operator.mul, []),
    "/": (operator.truediv, []),
    "%": (operator.mod, []),
}
_INT_LIMIT = 2**63


def plain_number(number: int | float | Decimal) -> int | float:
    """A whole number is an int however it was written, if CEL's int can hold it."""
    if -_INT_LIMIT < number < _INT_LIMIT and number == int(number):
        return int(number)
    return float(Decimal(number))


def _calculate(operation: Callable[[Any, Any], Any], left: float, right: float) -> int | float:
    try:
        return plain_number(operation(Decimal(repr(left)), Decimal(repr(right))))
    except DecimalException:
        raise ValueError("the arithmetic has no result, as in a division by zero") from None


def _sum(numbers: list[Any]) -> int | float:
    if not all(type(number) in (int, float) for number in numbers):
        raise ValueError("sum() was given something that is not a number")
    return plain_number(sum(Decimal(repr(number)) for number in numbers))


def declarations() -> list[cel.FunctionDecl]:
    declared = [cel.FunctionDecl("sum", [cel.Overload("sum", _Type.DYN, [_Type.LIST], impl=_sum)])]
    for sign, (operation, others) in _OPERATORS.items():
        on_numbers = partial(_calculate, operation)
        overloads = [
            cel.Overload(f"{sign} {kinds}", _Type.DYN, kinds, impl=on_numbers) for kinds in _NUMBERS
        ]
        overloads += [
            cel.Overload(f"{sign} {kinds}", result, kinds, impl=operation)
            for *kinds, result in others
        ]
        if sign == "+":
            overloads += [
                cel.Overload(f"+ {kind}", kind, [kind, kind], impl=concatenate)
                for kind in (_Type.STRING, _Type.BYTES, _Type.LIST)
            ]
        declared.append(cel.FunctionDecl(sign, overloads))
    return declared


def use_in(tree: Node) -> None:
    signs = {f"_{sign}_": sign for sign in _OPERATORS}
    for call in tree.all("Call"):
        function = call.strings["function"]
        call.strings["function"] = signs.get(function, function)
