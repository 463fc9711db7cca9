"""The functions that a script offers, and the choice of one by name."""

import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import ModuleType
from typing import Any, ClassVar, TypeVar

from nifi_udf.core.errors import ScriptError, location
from nifi_udf.core.policy import ErrorPolicy
from nifi_udf.scripts import dialects
from nifi_udf.scripts.loading import Script
from nifi_udf.scripts.resources import is_resource

F = TypeVar("F")


@dataclass(frozen=True)
class Spec:
    """What a decorator attaches to a function. Each kind of UDF has its subclass."""

    processor: ClassVar[str]
    needs_result: ClassVar[bool] = False  # whether an input with no result is dropped

    @staticmethod
    def without_decorator(processor: str) -> "Spec":
        """The spec of a kind whose functions are never marked."""
        spec: Spec = type("UnmarkedSpec", (Spec,), {"processor": processor})()
        return spec

    def attach(self, function: F) -> F:
        if not callable(function):
            raise TypeError(f"Expected a function, not {function!r}; pass options by keyword")
        function.__udf__ = self  # type: ignore[attr-defined]
        return function

    def decorate(self, function: F | None, policy: ErrorPolicy) -> F | Callable[[F], F]:
        """What a decorator gives, whether it is used bare or with options."""
        if function is None:
            return lambda function: policy.attach(self.attach(function))
        return policy.attach(self.attach(function))


@dataclass(frozen=True)
class Function:
    name: str
    call: Callable[..., Any]
    registered: bool = False  # the script has named it to a dialect, so it comes before others

    @property
    def spec(self) -> Spec | None:
        spec = getattr(self.call, "__udf__", None)
        return spec if isinstance(spec, Spec) else None

    @property
    def policy(self) -> ErrorPolicy:
        policy = getattr(self.call, "__udf_policy__", None)
        return policy if isinstance(policy, ErrorPolicy) else ErrorPolicy()

    @property
    def first_parameter(self) -> inspect.Parameter | None:
        """The first one, if it can be given by position."""
        first = next(iter(inspect.signature(self.call).parameters.values()), None)
        return first if first and first.kind <= first.POSITIONAL_OR_KEYWORD else None

    @property
    def body(self) -> Any:
        """The Python function behind any wrappers, or behind a callable object."""
        target = inspect.unwrap(getattr(self.call, "func", self.call))
        if inspect.isroutine(target):
            return target
        return (target if inspect.isclass(target) else type(target)).__call__

    @property
    def location(self) -> str:
        code = getattr(self.body, "__code__", None)
        return location(code.co_filename, code.co_firstlineno) if code else self.name

    @property
    def is_async(self) -> bool:
        tests = inspect.iscoroutinefunction, inspect.isasyncgenfunction
        return any(test(each) for test in tests for each in (self.call, self.body))


class Catalog:
    def __init__(self, script: Script) -> None:
        self._script = script
        found = [each for module in script.modules for each in self._defined(module)]
        for offered in dialects.hooks("functions"):
            found = offered(script, found)
        distinct: dict[tuple[str, int], Function] = {}
        for function in found:
            distinct.setdefault((function.name, id(function.call)), function)
        self.functions = list(distinct.values())

    def choose(self, name: str, processor: str | None = None) -> Function:
        """The function of that name or, given none, the only candidate for `processor`."""
        if name:
            return self.find(name)
        candidates = self._candidates(processor)
        if len(candidates) == 1:
            return candidates[0]
        if not candidates:
            raise ScriptError(f"{self._script.name} defines no function")
        raise ScriptError(
            f"{self._script.name} has several functions; set Function to one of: "
            f"{_listed(candidates)}"
        )

    def find(self, name: str) -> Function:
        """By name, or `module.name`. Case counts only where it tells two functions apart."""
        for fold in (str, str.casefold):
            matches = [
                each
                for each in self.functions
                if fold(name) in (fold(each.name), fold(_qualified(each)))
            ]
            matches = [each for each in matches if each.registered] or matches
            if len(matches) == 1:
                return matches[0]
            if matches:
                choices = ", ".join(f"{_qualified(each)} ({each.location})" for each in matches)
                raise ScriptError(f"Several functions are named {name!r}; use one of: {choices}")
        raise ScriptError(
            f"{self._script.name} has no function {name!r}; it offers: {_listed(self.functions)}"
        )

    def _candidates(self, processor: str | None) -> list[Function]:
        registered = [each for each in self.functions if each.registered]
        decorated = [
            each
            for each in self.functions
            if each.spec and not any(other.call is each.call for other in registered)
        ]
        fitting = [each for each in decorated if each.spec and each.spec.processor == processor]
        public = [each for each in self.functions if not each.name.startswith("_")]
        exported = [each for each in public if hasattr(self._script.modules[0], each.name)]
        return registered + self._least_imported(fitting or decorated) or self._least_imported(
            exported or public
        )

    def _least_imported(self, functions: list[Function]) -> list[Function]:
        """Those that the entry module defines itself, if there are any."""
        entry = self._script.modules[0].__name__
        return [
            each for each in functions if getattr(each.body, "__module__", "") == entry
        ] or functions

    def _defined(self, module: ModuleType) -> Iterator[Function]:
        for name, value in list(vars(module).items()):
            if not callable(value) or is_resource(value):
                continue
            function = Function(name, value)
            code = None if inspect.isclass(value) else getattr(function.body, "__code__", None)
            if function.spec or (code and code.co_filename in self._script.files):
                yield function


def resources_of(script: Script) -> dict[str, Function]:
    """The resources that the script's modules define or import, by name."""
    found: dict[str, Function] = {}
    for name, value in (pair for module in script.modules for pair in list(vars(module).items())):
        if is_resource(value):
            other = found.setdefault(name, function := Function(name, value))
            if other.call is not value:
                raise ScriptError(
                    f"Two resources are named {name}, at {other.location} and {function.location}; "
                    "rename one"
                )
    return found


def _qualified(function: Function) -> str:
    module = getattr(function.body, "__module__", None) or ""
    return f"{module.rpartition('.')[2]}.{function.name}"


def _listed(functions: list[Function]) -> str:
    shown = [each for each in functions if each.spec or not each.name.startswith("_")]
    return ", ".join(f"{each.name} ({each.location})" for each in shown) or "none"
