"""Subjects that stand for several values, such as `anyAttribute('a', 'b')`."""

import os
from collections.abc import Callable, Iterator, Sequence

from nifiapi_shim.expressions import regex
from nifiapi_shim.expressions.values import Evaluator, Scope, Value, text

Items = Sequence[str | None]


def results(select: Callable[[Scope], Items], each: Evaluator, scope: Scope) -> Iterator[Value]:
    """With nothing selected, NiFi still evaluates once, for null."""
    return (each(scope._replace(item=item)) for item in select(scope) or [None])


def decide(tests: Iterator[Value], *, is_any: bool) -> bool:
    """A null decides against, if it comes first. Later ones are passed over."""
    if (first := next(tests)) is None:
        return False
    if is_any:
        return bool(first) or any(tests)
    return bool(first) and all(test is not False for test in tests)


def _named(names: Sequence[Evaluator], scope: Scope) -> Items:
    found = (str(name(scope)) for name in names)
    return [
        scope.attributes.get(name) if name in scope.attributes else os.getenv(name)
        for name in found
    ]


def _matching(patterns: Sequence[Evaluator], scope: Scope) -> Items:
    """NiFi takes each pattern's matches in no defined order."""
    variables = {**os.environ, **scope.attributes}
    compiled = (regex.compile_java(str(pattern(scope))) for pattern in patterns)
    return [value for each in compiled for name, value in variables.items() if each.fullmatch(name)]


def _delineated(arguments: Sequence[Evaluator], scope: Scope) -> Items:
    subject, pattern = (text(argument(scope)) for argument in arguments)
    return [] if subject is None or pattern is None else regex.split(subject, pattern)


SELECTORS = {
    "anyAttribute": _named,
    "allAttributes": _named,
    "anyMatchingAttribute": _matching,
    "allMatchingAttributes": _matching,
    "anyDelineatedValue": _delineated,
    "allDelineatedValues": _delineated,
}
