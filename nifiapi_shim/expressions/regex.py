"""Java's regular expressions, as far as Python's mean the same."""

import re
import sys
from contextlib import suppress

from nifiapi_shim.java.errors import ILLEGAL_ARGUMENT, JavaError, NotEmulated

_SYNTAX_ERROR = "java.util.regex.PatternSyntaxException"
_TOKEN = re.compile(
    r"\\Q.*?(?:\\E|$)|\\k<\w+>|\\.|\[\^?\]?(?:\\.|[^\]])*\]|\(\?<(?=\w)|.", re.DOTALL
)
_RESPELLED = {"(?<": "(?P<", r"\z": r"\Z", r"\Z": r"(?=\n?\Z)"}
_JAVA_ONLY = re.compile(r"\\[pPhHvVRXGec]|\\x\{")
_JAVA_ONLY_GROUPS = re.compile(
    r"\(\?[a-zA-Z-]*[uUd][a-zA-Z-]*[:)]|.\(\?[a-z-]+\)|^\(\?[a-z]*-[a-z]+\)"
)
_POSSESSIVE = re.compile(r"(?<!\\)[*+?}]\+|\(\?>")  # Python has these since 3.11
_REPLACEMENT = re.compile(r"\\(.)|\$(\d+)|\$\{(\w+)\}|[$\\]", re.DOTALL)


def compile_java(pattern: str) -> re.Pattern[str]:
    if _JAVA_ONLY_GROUPS.search(pattern) or (
        sys.version_info < (3, 11) and _POSSESSIVE.search(pattern)
    ):
        raise NotEmulated(f"the groups or flags of the regular expression {pattern}")
    if "(?P" in pattern:
        raise JavaError(_SYNTAX_ERROR, f"Unknown inline modifier: {pattern}")
    respelled = _TOKEN.sub(_respell, pattern)
    try:
        return re.compile(respelled, re.ASCII)
    except re.error as error:
        if "look-behind" in error.msg:
            raise NotEmulated(f"the look-behind of varying length in {pattern}") from None
        raise JavaError(_SYNTAX_ERROR, f"{error.msg}: {pattern}") from None


def replace(subject: str, pattern: str, replacement: str, count: int = 0) -> str:
    def expand(match: re.Match[str]) -> str:
        return _REPLACEMENT.sub(lambda part: _expand(part, match), replacement)

    return compile_java(pattern).sub(expand, subject, count=count)


def split(subject: str, pattern: str) -> list[str]:
    """Java's keeps no groups, no empty parts at the end, and none for an empty first match."""
    cuts = [match.span() for match in compile_java(pattern).finditer(subject) if match.end()]
    edges = [0, *(edge for cut in cuts for edge in cut), len(subject)]
    parts = [subject[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]
    while cuts and parts and not parts[-1]:
        parts.pop()
    return parts


def replace_by_pattern(subject: str, mappings: str) -> str:
    for mapping in filter(str.strip, mappings.split(",")):
        pattern, _, replacement = mapping.strip().partition(":")
        with suppress(JavaError):
            if replacement and compile_java(pattern).fullmatch(subject):
                return replacement.partition(":")[0]
    return subject


def _respell(match: re.Match[str]) -> str:
    token = match[0]
    if token.startswith(r"\Q"):
        return re.escape(token[2:].removesuffix(r"\E"))
    if token.startswith(r"\k<"):
        return f"(?P={token[3:-1]})"
    combines_classes = token[0] == "[" and re.search(r"(?<!\\)\[|&&", token[1:])
    if token == "{" and not re.match(r"\{\d+(,\d*)?\}", match.string[match.start() :]):
        raise JavaError(_SYNTAX_ERROR, f"Illegal repetition: {match.string}")
    if combines_classes or _JAVA_ONLY.search(token.replace("\\\\", "")):
        raise NotEmulated(f"{token} in a regular expression")
    return _RESPELLED.get(token, token)


def _expand(part: re.Match[str], match: re.Match[str]) -> str:
    escaped, digits, name = part.groups()
    if escaped:
        return escaped
    if name in match.re.groupindex:
        return match[name] or ""
    for end in range(len(digits or ""), 0, -1):  # as many digits as still name a group
        if int(digits[:end]) <= match.re.groups:
            return (match[int(digits[:end])] or "") + digits[end:]
    raise JavaError(ILLEGAL_ARGUMENT, f"Illegal group reference: {part[0]}")
