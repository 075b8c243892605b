"""The small language of formulas, answers and claims: arithmetic over a fixed vocabulary, never `eval`."""

import ast
import math
import operator
import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any, cast

from simpleeval import DEFAULT_OPERATORS, InvalidExpression, SimpleEval

from brrrlab.core.errors import UserError

MAX_LENGTH = 400
PLACEHOLDER = re.compile(r"\{\{ ([^{}|]+?)(?: \| ([^{}|]+?))? \}\}")
"""`{{ expression }}` or `{{ expression | unit }}`. The spaces keep it apart from braces in maths."""

MATH: dict[str, Callable[..., Any]] = {"min": min, "max": max, "abs": abs, "sqrt": math.sqrt}
MATH |= {"log2": math.log2, "ceil": math.ceil, "floor": math.floor, "round": lambda value: round(value)}
NODES = (
    *(ast.Expression, ast.Constant, ast.Name, ast.Attribute, ast.Load, ast.Call, ast.IfExp),
    *(ast.BinOp, ast.Add, ast.Sub, ast.Mult, ast.Div, ast.FloorDiv, ast.Mod, ast.Pow),
    *(ast.UnaryOp, ast.USub, ast.Not, ast.BoolOp, ast.And, ast.Or),
    *(ast.Compare, ast.Eq, ast.NotEq, ast.Lt, ast.LtE, ast.Gt, ast.GtE),
)


class ExpressionError(UserError):
    """The expression is wrong, or has no value for these numbers."""


class Unavailable(ExpressionError):
    """The expression is fine, but needs a figure that has not been measured."""


class LeftOut(Unavailable):
    """The figure cannot be measured on this device, and the lab knows that."""


@lru_cache(maxsize=4096)
def parse(source: str) -> ast.Expression:
    if len(source) > MAX_LENGTH:
        raise ExpressionError(f"an expression may have at most {MAX_LENGTH} characters")
    try:
        tree = ast.parse(" ".join(source.split()).replace("^", "**"), mode="eval")
    except (SyntaxError, ValueError):
        raise ExpressionError(f"cannot read the expression `{source}`") from None
    for node in ast.walk(tree):
        odd_constant = isinstance(node, ast.Constant) and not isinstance(node.value, int | float | str)
        odd_call = isinstance(node, ast.Call) and not isinstance(node.func, ast.Name)
        odd_dot = isinstance(node, ast.Attribute) and not isinstance(node.value, ast.Name)
        if odd_constant or odd_call or odd_dot or not isinstance(node, NODES):
            raise ExpressionError(f"`{source}` may only hold arithmetic, comparisons and known functions")
    return tree


def placeholders_in(text: str) -> list[str]:
    """The expression of each `{{ placeholder }}` in a piece of Markdown."""
    return [match[1] for match in PLACEHOLDER.finditer(text)]


def mentions(source: str) -> tuple[set[str], set[str]]:
    """The names (`n`, `chain.fused`) and the functions that an expression uses."""
    nodes = list(ast.walk(parse(source)))
    calls = [node.func for node in nodes if isinstance(node, ast.Call)]
    dotted = [node for node in nodes if isinstance(node, ast.Attribute)]
    inner = {id(node) for node in [*calls, *(node.value for node in dotted)]}
    plain = [node for node in nodes if isinstance(node, ast.Name) and id(node) not in inner]
    return {ast.unparse(node) for node in [*plain, *dotted]}, {ast.unparse(node) for node in calls}


def evaluate(
    source: str,
    names: Mapping[str, Any] | None = None,
    functions: Mapping[str, Callable[..., Any]] | None = None,
) -> Any:
    return Evaluator(names or {}, functions or {}).value(source)


class Evaluator:
    """Making one costs more than most expressions do, so keep it for all that share names and functions."""

    def __init__(self, names: Mapping[str, Any], functions: Mapping[str, Callable[..., Any]]) -> None:
        self._names = names
        self._functions = functions
        self._engine = SimpleEval(operators=OPERATORS, functions={})
        self._engine.nodes |= {ast.Name: self._look_up, ast.Attribute: self._look_up}

    def value(self, source: str) -> Any:
        self._engine.functions = {**MATH, **self._functions}  # Their owner may have added to them.
        try:
            value = self._engine.eval(source, previously_parsed=parse(source).body)
            if isinstance(value, int | float) and not math.isfinite(value):
                raise OverflowError("the result is too large")
        except ExpressionError:
            raise
        except (InvalidExpression, ArithmeticError, TypeError, ValueError, RecursionError) as error:
            raise ExpressionError(f"`{source}` has no value: {error}") from None
        return value

    def _look_up(self, node: ast.Name | ast.Attribute) -> Any:
        name = node.id if isinstance(node, ast.Name) else f"{cast(ast.Name, node.value).id}.{node.attr}"
        if name not in self._names:
            raise Unavailable(f"`{name}` has no value here")
        return self._names[name]


def _numeric(apply: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    def checked(left: Any, right: Any) -> Any:
        if not (isinstance(left, int | float) and isinstance(right, int | float)):
            raise TypeError("arithmetic needs numbers")
        return apply(left, right)

    return checked


def _power(base: float, exponent: float) -> float:
    value = math.pow(base, exponent)  # In floats, so that 9^9^9 overflows at once.
    return int(value) if value.is_integer() and abs(value) < 2**63 else value


OPERATORS = DEFAULT_OPERATORS | {
    ast.Add: _numeric(operator.add),
    ast.Mult: _numeric(operator.mul),
    ast.Mod: _numeric(operator.mod),
    ast.Pow: _numeric(_power),
}
