"""A property's text: literal parts with expressions between them."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache

from nifiapi_shim.expressions.values import (
    EXPRESSION_ERROR,
    Evaluator,
    InvalidExpression,
    Scope,
    text,
)
from nifiapi_shim.java.errors import JavaError

_OPENING = re.compile(r"(\$+)\{")
_BRACE_OR_QUOTE = re.compile(r"""[{}]|'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|['"]""", re.DOTALL)
_BARE_ATTRIBUTE = re.compile(r"""\$\{\s*('[^']*'|"[^"]*"|[^:(]+)\s*\}""")


@dataclass(frozen=True)
class Template:
    parts: tuple[str | Evaluator, ...] = ()
    error: str | None = None

    @property
    def has_expressions(self) -> bool:
        """False for text that doesn't parse, as in NiFi."""
        return any(map(callable, self.parts))

    def evaluate(
        self, attributes: Mapping[str, str], parameters: Mapping[str, str] | None = None
    ) -> str:
        return self.within(Scope(attributes, parameters or {}))

    def within(self, scope: Scope) -> str:
        if self.error:
            raise JavaError(EXPRESSION_ERROR, self.error)
        return "".join(
            part if isinstance(part, str) else text(part(scope)) or "" for part in self.parts
        )


def contains_expression(source: str) -> bool:
    return any(_spans(source, escaped=False))


@lru_cache(maxsize=1024)
def prepare(source: str) -> Template:
    if not contains_expression(source):
        return Template((unescaped(source),))
    from nifiapi_shim.expressions.compiler import compile_expression  # lark is slow to import

    parts: list[str | Evaluator] = []
    try:
        for literal, expression in split(source):
            parts.append(_before(expression, _halve_dollars(literal)))
            if expression:
                parts.append(compile_expression(expression))
    except InvalidExpression as error:
        return Template(error=f"Invalid Expression: {source} due to {error}")
    return Template(tuple(parts))


def split(source: str, *, escaped: bool = False) -> Iterator[tuple[str, str]]:
    """Pairs of literal text and the expression after it. The last has no expression."""
    position = 0
    for start, end in _spans(source, escaped=escaped):
        yield source[position:start], source[start:end]
        position = end
    yield source[position:], ""


def unescaped(source: str) -> str:
    """Text without expressions: `$$` is special only if there is a `$${...}` somewhere."""
    pairs = list(split(source, escaped=True))
    if len(pairs) == 1:
        return source
    return "".join(_halve_dollars(piece) for pair in pairs for piece in pair)


def _spans(source: str, *, escaped: bool) -> Iterator[tuple[int, int]]:
    """An odd number of dollars before a brace opens an expression; an even number escapes it."""
    position = 0
    while opening := _OPENING.search(source, position):
        position = opening.end()
        if (len(opening[1]) % 2 == 0) == escaped:
            if (end := _closing(source, position)) is None:
                return
            yield (opening.start() if escaped else position - 2), end
            position = end


def _closing(source: str, position: int) -> int | None:
    depth = 1
    for token in _BRACE_OR_QUOTE.finditer(source, position):
        if token[0] in ("'", '"'):  # never closed
            return None
        depth += {"{": 1, "}": -1}.get(token[0], 0)
        if depth == 0:
            return token.end()
    return None


def _halve_dollars(literal: str) -> str:
    head, brace, tail = literal.partition("{")
    return head.replace("$$", "$") + brace + tail


def _before(expression: str, literal: str) -> str:
    """Between other text and a bare attribute, NiFi halves the dollars a second time."""
    body = literal.rstrip("$")
    if body and _BARE_ATTRIBUTE.fullmatch(expression):
        return literal[: len(literal) - (len(literal) - len(body)) // 2]
    return literal
