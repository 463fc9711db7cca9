"""Turns one `${...}` into a function of its scope. Like NiFi, it checks types beforehand."""

import os
import re
from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

from lark import Lark, Token, Transformer, UnexpectedInput, v_args

from nifiapi_shim.expressions import multiple, splitting, values
from nifiapi_shim.expressions.functions import (
    CONVERTIBLE,
    FUNCTIONS,
    LACKING,
    SUBJECTLESS,
    Function,
)
from nifiapi_shim.expressions.values import Evaluator, InvalidExpression, Scope, Value, text
from nifiapi_shim.java.errors import JavaError, NotEmulated

ESCAPES = {"n": "\n", "r": "\r", "t": "\t", "\\": "\\", "'": "'", '"': '"'}
CONSTANTS = {"true": True, "false": False, "null": None}
REDUCERS = ("join", "count")
RESERVED = {*FUNCTIONS, *SUBJECTLESS, *LACKING, *CONSTANTS, *multiple.SELECTORS}
# NiFi knows these of a FlowFile, though they are not attributes.
LACKING_VARIABLES = {"entryDate", "lineageStartDate", "lastQueueDate", "queueDateIndex"}


class Node(NamedTuple):
    evaluate: Evaluator
    type: type = str  # float stands for any number
    literal: str | None = None


class Call(NamedTuple):
    name: str
    arguments: tuple[Node, ...]


def compile_expression(source: str) -> Evaluator:
    try:
        node: Node = _parser.parse(source)  # type: ignore[assignment]
    except UnexpectedInput as error:
        raise InvalidExpression(f"unexpected text at column {error.column}") from None
    return node.evaluate


@v_args(inline=True)
class _Compiler(Transformer[Token, Node]):
    def expression(self, subject: Call | Node, *calls: Call) -> Node:
        if any(call.name in REDUCERS for call in calls[:-1]):
            raise InvalidExpression("no function may follow join or count; wrap them in literal()")
        if isinstance(subject, Node):
            return _chain(subject, calls)
        if subject.name in multiple.SELECTORS:
            return _over_many(subject, calls)
        return _chain(_bind(subject, SUBJECTLESS), calls)

    def call(self, name: Token, *arguments: Node) -> Call:
        return Call(str(name), arguments)

    def attribute(self, name: Node) -> Node:
        return Node(lambda scope: _look_up(text(name.evaluate(scope)), scope))

    def name(self, name: Token) -> Node:
        if name in RESERVED:
            raise InvalidExpression(f"{name} is a reserved word; quote it to name an attribute")
        return Node(lambda scope: str(name))

    def parameter(self, name: Token) -> Node:
        key = _unquote(name) if name.type == "STRING" else str(name)
        return Node(lambda scope: scope.parameters.get(key))

    def string(self, quoted: Token) -> Node:
        pairs = splitting.split(_unquote(quoted))
        parts = [(splitting.unescaped(lit), exp and compile_expression(exp)) for lit, exp in pairs]
        if len(parts) == 2 and parts[0][0] == parts[1][0] == "" and callable(only := parts[0][1]):
            return Node(lambda scope: text(only(scope)))  # alone, an expression can be null
        joined = partial(values.joined, tuple(part for pair in parts for part in pair))
        return Node(joined, literal=parts[0][0] if len(parts) == 1 else None)

    def number(self, digits: Token) -> Node:
        value = int(digits) if digits.lstrip("+-").isdecimal() else float(digits)
        if isinstance(value, int) and not -values.LONG_LIMIT <= value < values.LONG_LIMIT:
            raise InvalidExpression(f"{digits} is too large")
        return Node(lambda scope: value, float)

    def constant(self, name: Token) -> Node:
        return Node(lambda scope: CONSTANTS[name], str if name == "null" else bool)


def _chain(node: Node, calls: tuple[Call, ...]) -> Node:
    for call in calls:
        node = _bind(Call(call.name, (node, *call.arguments)), FUNCTIONS)
    return node


def _over_many(selector: Call, calls: tuple[Call, ...]) -> Node:
    if not selector.arguments or ("Delineated" in selector.name and len(selector.arguments) != 2):
        raise InvalidExpression(f"the wrong number of arguments for {selector.name}")
    select = partial(multiple.SELECTORS[selector.name], [a.evaluate for a in selector.arguments])
    each = _chain(Node(lambda scope: scope.item), calls)
    results = partial(multiple.results, select, each.evaluate)
    is_any = selector.name.startswith("any")
    if each.type is bool:
        return Node(lambda scope: multiple.decide(results(scope), is_any=is_any), bool)
    if is_any or not calls or calls[-1].name not in REDUCERS:
        raise InvalidExpression(f"{selector.name} must end in a test or, for all, in join or count")
    if calls[-1].name == "count":
        return Node(lambda scope: sum(map(bool, results(scope))), float)
    between = calls[-1].arguments[0].evaluate
    return Node(lambda scope: values.printed(between(scope)).join(map(str, results(scope))))


def _bind(call: Call, table: Mapping[str, Function]) -> Node:
    if call.name in LACKING:
        return Node(partial(_lacking, call.name))
    if (function := table.get(call.name)) is None:
        raise InvalidExpression(f"there is no function {call.name} for this place")
    if not function.accepts(len(call.arguments)):
        raise InvalidExpression(f"the wrong number of arguments for {call.name}")
    for argument, convert in zip(call.arguments, function.takes, strict=False):
        if argument.type not in CONVERTIBLE.get(convert, [argument.type]):
            raise InvalidExpression(f"{call.name} can't take a {argument.type.__name__} there")
    for argument, check in zip(call.arguments[1:], function.checks, strict=False):
        try:
            if argument.literal is not None:
                check(argument.literal)
        except NotEmulated:
            continue  # that is for the evaluation to raise
        except JavaError as error:
            raise InvalidExpression(str(error)) from None
    return Node(partial(function.evaluate, [a.evaluate for a in call.arguments]), function.gives)


def _lacking(name: str, scope: Scope) -> Value:
    raise NotEmulated(f"the Expression Language function {name}")


def _look_up(name: str | None, scope: Scope) -> str | None:
    if name is None:
        return None
    if (value := scope.attributes.get(name)) is not None:
        return value
    if name in LACKING_VARIABLES:
        raise NotEmulated(f"the Expression Language variable {name}")
    return os.environ.get(name)


def _unquote(quoted: str) -> str:
    """Other escapes stay as they are, for regular expressions."""
    return re.sub(r"\\(.)", lambda match: ESCAPES.get(match[1], match[0]), quoted[1:-1])


_parser = Lark.open(
    "grammar.lark", rel_to=__file__, start="expression", parser="lalr", transformer=_Compiler()
)
