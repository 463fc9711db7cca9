"""Masks secrets in text.

The rule: text is masked wherever it shares eight characters in a row with a secret, or holds the
whole of a shorter one. Both are compared as they stand and with their escapes decoded, whatever
their case. A secret that has fields, as JSON or a connection string does, counts field by field.
"""

import functools
import html
import json
import re
import string
from array import array
from collections.abc import Iterable, Iterator, Sequence

MASK = "********"
STRETCH = 8  # fewer would match ordinary words by chance
MIN_PART = 4  # a shorter secret is masked only where it is a word of its own
MAX_NESTING = 3  # of escapes, as in the repr of JSON that holds a URL

_FOLD = str.maketrans(string.ascii_uppercase + "\t\n\r+", string.ascii_lowercase + "    ")
_FIELD = re.compile(rf"""[:=][\s"']?["']?([^\s"':=@;&,/]{{{MIN_PART},}})""")
_BYTE = r"(?:%|\\x)"
_ESCAPE = re.compile(
    rf"""(?P<bytes>{_BYTE}[c-f][\da-f](?:{_BYTE}[89ab][\da-f]){{1,3}}|{_BYTE}[\da-f]{{2}})
    | (?P<json>\\ud[89ab][\da-f]{{2}}\\ud[c-f][\da-f]{{2}}|(?-i:\\u)[\da-f]{{4}}|(?-i:\\[bfnrt]))
    | \\(?P<itself>[\\/"'])
    | &(?:amp|lt|gt|quot|apos|\#\d{{1,7}}|\#x[\da-f]{{1,6}});""",
    re.ASCII | re.IGNORECASE | re.VERBOSE,
)


def masked(text: str, secrets: Iterable[str]) -> str:
    """`text` without the secrets, and sure to encode. The time is linear in its length."""
    if parts := _parts(frozenset(secrets)):
        hidden = bytearray(len(text))
        for reading, origins in _readings(text):
            for start, end in _matches(reading, parts):
                hidden[origins[start] : origins[end]] = b"\1" * (origins[end] - origins[start])
        runs = re.finditer(b"\0+|(\1+)", hidden)
        text = "".join(MASK if run[1] else text[run.start() : run.end()] for run in runs)
    return text.encode(errors="backslashreplace").decode()


def _matches(text: str, parts: dict[int, set[str]]) -> Iterator[tuple[int, int]]:
    for size, known in parts.items():
        for start in range(len(text) - size + 1):
            if text[start : start + size] in known:
                neighbours = text[max(start - 1, 0) : start], text[start + size : start + size + 1]
                if size >= MIN_PART or not any(map(str.isalnum, neighbours)):
                    yield start, start + size


@functools.lru_cache(maxsize=16)
def _parts(secrets: frozenset[str]) -> dict[int, set[str]]:
    """What gives a secret away, by its length."""
    parts: dict[int, set[str]] = {}
    for field in {field for secret in secrets for field in _fields(secret)}:
        for reading, _ in _readings(re.sub(r"^[a-z][a-z\d+]*://", "", field.strip())):
            size = min(len(reading), STRETCH)
            for start in range(len(reading) - size + 1 if size else 0):
                if "    " not in (part := reading[start : start + size]):  # not indentation
                    parts.setdefault(size, set()).add(part)
    return parts


def _fields(secret: str) -> Iterator[str]:
    """The values in a JSON secret, or else the secret and whatever follows a `:` or `=` in it."""
    try:
        is_json = secret.lstrip().startswith(("{", "[", '"'))
        pending = [json.loads(secret, parse_int=str, parse_float=str) if is_json else secret]
    except (ValueError, RecursionError):
        pending = [secret]
    while pending:
        if isinstance(value := pending.pop(), dict):
            # A plain name, such as "password", is no secret. Another key may be a token.
            pending += [*value.values(), *(k for k in value if re.search(r"[^A-Za-z_. -]", k))]
        elif isinstance(value, list):
            pending += value
        elif isinstance(value, str):
            yield from (value, *_FIELD.findall(value))


def _readings(text: str) -> Iterator[tuple[str, Sequence[int]]]:
    """The text, then with each layer of escapes decoded, and where each character came from."""
    origins: Sequence[int] = range(len(text) + 1)
    yield text.translate(_FOLD), origins
    for _ in range(MAX_NESTING):
        pieces, kept, done = [], array("q"), 0
        for escape in _ESCAPE.finditer(text):
            decoded = _decoded(escape)
            pieces += [text[done : escape.start()], decoded]
            kept.extend(origins[done : escape.start()])
            kept.extend([origins[escape.start()]] * len(decoded))
            done = escape.end()
        if not pieces:
            return
        kept.extend(origins[done:])
        text, origins = "".join(pieces) + text[done:], kept
        yield text.translate(_FOLD), origins


def _decoded(escape: re.Match[str]) -> str:
    if escape["bytes"]:
        raw = bytes.fromhex(re.sub(r"[%\\xX]", "", escape[0]))
        return raw.decode(errors="ignore") or raw.decode("latin-1")
    if escape["json"]:
        return str(json.loads(f'"{escape[0].lower()}"'))
    return escape["itself"] or html.unescape(escape[0])
