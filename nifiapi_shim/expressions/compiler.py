"""Turns one `${...}` into a function of the attributes."""

import os
import re
from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

from lark import Lark, Token, Transformer, UnexpectedInput, v_args

from nifiapi_shim.expressions import template
from nifiapi_shim.expressions.functions import FUNCTIONS, LACKING, SUBJECTLESS, Function
from nifiapi_shim.expressions.values import Evaluator, InvalidExpression, Value, text
from nifiapi_shim.java.errors import NotEmulated

ESCAPES = {"n": "\n", "r": "\r", "t": "\t", "\\": "\\", "'": "'", '"': '"'}
CONSTANTS = {"true": True, "false": False, "null": None}
RESERVED = {*FUNCTIONS, *SUBJECTLESS, *LACKING, *CONSTANTS}
# NiFi knows these of a FlowFile, though they are not attributes.
LACKING_VARIABLES = {"entryDate", "lineageStartDate", "lastQueueDate", "queueDateIndex"}


class Call(NamedTuple):
    name: str
    arguments: tuple[Evaluator, ...]


def compile_expression(source: str) -> Evaluator:
    try:
        evaluator: Evaluator = _parser.parse(source)  # type: ignore[assignment]
    except UnexpectedInput as error:
        raise InvalidExpression(f"unexpected text at column {error.column}") from None
    return evaluator


@v_args(inline=True)
class _Compiler(Transformer[Token, Evaluator]):
    def expression(self, subject: Call | Evaluator, *calls: Call) -> Evaluator:
        evaluator = _bind(subject, SUBJECTLESS) if isinstance(subject, Call) else subject
        for call in calls:
            evaluator = _bind(Call(call.name, (evaluator, *call.arguments)), FUNCTIONS)
        return evaluator

    def call(self, name: Token, *arguments: Evaluator) -> Call:
        return Call(str(name), arguments)

    def attribute(self, name: Token) -> Evaluator:
        if name in RESERVED:
            raise InvalidExpression(f"{name} is a reserved word; quote it to name an attribute")
        return partial(_look_up, _unquote(name) if name.type == "STRING" else str(name))

    def string(self, quoted: Token) -> Evaluator:
        pairs = template.split(_unquote(quoted))
        parts = [(template.unescaped(lit), exp and compile_expression(exp)) for lit, exp in pairs]
        if len(parts) == 2 and parts[0][0] == parts[1][0] == "" and callable(only := parts[0][1]):
            return lambda variables: text(only(variables))  # alone, an expression can be null
        joined = template.Template(tuple(part for pair in parts for part in pair))
        return joined.evaluate

    def number(self, digits: Token) -> Evaluator:
        value = int(digits) if digits.lstrip("+-").isdecimal() else float(digits)
        return lambda variables: value

    def constant(self, name: Token) -> Evaluator:
        return lambda variables: CONSTANTS[name]


def _bind(call: Call, table: Mapping[str, Function]) -> Evaluator:
    if call.name in LACKING:
        return partial(_lacking, call.name)
    if (function := table.get(call.name)) is None:
        raise InvalidExpression(f"there is no function {call.name} for this place")
    if not function.accepts(len(call.arguments)):
        raise InvalidExpression(f"the wrong number of arguments for {call.name}")
    return partial(function.evaluate, call.arguments)


def _lacking(name: str, variables: Mapping[str, str]) -> Value:
    raise NotEmulated(f"the Expression Language function {name}")


def _look_up(name: str, variables: Mapping[str, str]) -> str | None:
    if (value := variables.get(name)) is not None:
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
