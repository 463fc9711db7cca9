"""A property's text: literal parts with expressions between them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

from nifiapi_shim.expressions.splitting import contains_expression, halve_dollars, split, unescaped
from nifiapi_shim.expressions.values import (
    EXPRESSION_ERROR,
    Evaluator,
    InvalidExpression,
    Scope,
    joined,
)
from nifiapi_shim.java.errors import JavaError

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
        if self.error:
            raise JavaError(EXPRESSION_ERROR, self.error)
        scope = Scope(attributes, parameters or {}, lambda text: prepare(text).evaluate(attributes))
        return joined(self.parts, scope)


@lru_cache(maxsize=1024)
def prepare(source: str) -> Template:
    if not contains_expression(source):
        return Template((unescaped(source),))
    from nifiapi_shim.expressions.compiler import compile_expression  # lark is slow to import

    parts: list[str | Evaluator] = []
    try:
        for literal, expression in split(source):
            parts.append(_before(expression, halve_dollars(literal)))
            if expression:
                parts.append(compile_expression(expression))
    except InvalidExpression as error:
        return Template(error=f"Invalid Expression: {source} due to {error}")
    return Template(tuple(parts))


def _before(expression: str, literal: str) -> str:
    """Between other text and a bare attribute, NiFi halves the dollars a second time."""
    body = literal.rstrip("$")
    if body and _BARE_ATTRIBUTE.fullmatch(expression):
        return literal[: len(literal) - (len(literal) - len(body)) // 2]
    return literal
