"""Parses a formula such as `f(INPUT_RECORD, 'x', limit=2)`, in Instabase's Refiner grammar."""

import functools
import operator
import re
from collections.abc import Callable
from typing import Any

import lark

from nifi_udf.calling.parameters import Argument, Binder, Constant
from nifi_udf.compat.instabase import calls
from nifi_udf.core.errors import ScriptError
from nifi_udf.core.udf import Input
from nifi_udf.scripts.catalog import Catalog, Function

MAX_LENGTH = 10_000
MAX_DEPTH = 50

# The dialect has no precedence: `2 * 3 + 1` is `2 * (3 + 1)`.
_GRAMMAR = r"""
    ?start: call
    ?expression: operand | operand operator expression -> binary
    ?operand: call | sign operand -> unary | "(" expression ")"
        | "[" (expression ("," expression)*)? "]" -> array
        | NAME -> variable | NUMBER -> number | STRING -> string
    call: NAME "(" (argument ("," argument)*)? ")"
    ?argument: expression | NAME "=" expression -> keyword
    !operator: "+" | "-" | "*" | "/" | "==" | "<>" | "!=" | "<=" | ">=" | "<" | ">"
        | "and"i | "or"i
    !sign: "+" | "-" | "!"
    NAME: /[A-Za-z_][A-Za-z0-9_]*(\.[A-Za-z_][A-Za-z0-9_]*)?/
    STRING: /'(\\.|[^'\\])*'|"(\\.|[^"\\])*"/s
    %import common (NUMBER, WS)
    %ignore WS
"""
_UNARY: dict[str, Callable[[Any], Any]] = {"+": operator.pos, "-": operator.neg, "!": operator.not_}
_BINARY: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "==": operator.eq,
    "<>": operator.ne,
    "!=": operator.ne,
    "<=": operator.le,
    ">=": operator.ge,
    "<": operator.lt,
    ">": operator.gt,
}
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "'": "'", '"': '"', "\\": "\\"}


def bind_formula(text: str, catalog: Catalog, binder: Binder) -> tuple[Function, Argument]:
    """The outermost function of a formula, and what computes the formula for an input."""
    tree = _parse(text)
    try:
        return catalog.find(str(tree.children[0])), _Compiler(catalog, binder).transform(tree)
    except lark.exceptions.VisitError as error:
        raise error.orig_exc from None


def _parse(text: str) -> lark.Tree[lark.Token]:
    if len(text) > MAX_LENGTH:
        raise ScriptError(f"The formula is longer than {MAX_LENGTH:,} characters")
    try:
        tree = _parser().parse(text)
    except lark.UnexpectedInput as error:
        raise ScriptError(
            "Function must be a name or a formula such as f(INPUT_RECORD, 'text'), but can't be "
            f"read at line {error.line}, column {error.column}"
        ) from None
    level = [tree]
    for _ in range(MAX_DEPTH):
        level = [child for node in level for child in node.children if isinstance(child, lark.Tree)]
    if level:
        raise ScriptError(f"The formula is nested more than {MAX_DEPTH} deep")
    return tree


@functools.cache
def _parser() -> lark.Lark:
    return lark.Lark(_GRAMMAR, parser="lalr")


@lark.v_args(inline=True)
class _Compiler(lark.Transformer[lark.Token, Argument]):
    def __init__(self, catalog: Catalog, binder: Binder) -> None:
        super().__init__()
        self._catalog = catalog
        self._binder = binder

    def call(self, name: str, *arguments: Argument | tuple[str, Argument]) -> Argument:
        positional = [each for each in arguments if not isinstance(each, tuple)]
        keywords = dict(each for each in arguments if isinstance(each, tuple))
        if list(arguments[: len(positional)]) != positional or (
            len(positional) + len(keywords) < len(arguments)
        ):
            raise ScriptError(f"In the formula, {name}'s keywords must come last, and once each")
        return calls.bind(self._binder, self._catalog.find(str(name)), positional, keywords)

    def keyword(self, name: str, value: Argument) -> tuple[str, Argument]:
        return str(name), value

    def variable(self, name: str) -> Argument:
        if name.lower() in ("true", "false"):
            return Constant(name.lower() == "true")
        if name not in (offered := self._binder.variables):
            raise ScriptError(
                f"The formula's variable {name} is unknown; there are {', '.join(offered)}"
            )
        return self._binder.variable(str(name))

    def number(self, text: str) -> Argument:
        return Constant(int(text) if text.isdecimal() else float(text))

    def string(self, text: str) -> Argument:
        return Constant(re.sub(r"\\(.)", lambda m: _ESCAPES.get(m[1], m[0]), text[1:-1]))

    def array(self, *members: Argument) -> Argument:
        return lambda item: [member(item) for member in members]

    def operator(self, symbol: str) -> str:
        return symbol.lower()

    sign = operator

    def unary(self, symbol: str, operand: Argument) -> Argument:
        return lambda item: _UNARY[symbol](operand(item))

    def binary(self, left: Argument, symbol: str, right: Argument) -> Argument:
        def compute(item: Input) -> Any:
            if symbol == "and":
                return left(item) and right(item)
            if symbol == "or":
                return left(item) or right(item)
            return _BINARY[symbol](left(item), right(item))

        return compute
