"""Finds the expressions in a text, and the literal parts between them."""

import re
from collections.abc import Iterator

_OPENING = re.compile(r"(\$+)\{")
_BRACE_OR_QUOTE = re.compile(r"""[{}]|'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|['"]""", re.DOTALL)


def contains_expression(source: str) -> bool:
    return any(_spans(source, escaped=False))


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
    return "".join(halve_dollars(piece) for pair in pairs for piece in pair)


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


def halve_dollars(literal: str) -> str:
    head, brace, tail = literal.partition("{")
    return head.replace("$$", "$") + brace + tail
