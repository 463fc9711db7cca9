"""Instabase's `Value`, which tracked functions take and return. No provenance is computed."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

from nifi_udf.calling.concurrency import awaited

T = TypeVar("T")


class Value(Generic[T]):
    def __init__(self, value: T, tracker: Any = None) -> None:
        self._value: Any = value
        self._tracker = tracker

    def value(self) -> T:
        value: T = self._value
        return value

    def tracker(self) -> Any:
        return self._tracker

    def set_tracker(self, tracker: Any) -> None:
        self._tracker = tracker

    def __add__(self, other: Any) -> "Value[T]":
        return Value(self._value + _plain(other), self._tracker)

    def __radd__(self, other: Any) -> "Value[T]":
        return Value(other + self._value, self._tracker)

    def __getitem__(self, key: Any) -> Any:
        part = self._value[key]
        return part if isinstance(self._value, dict) else Value(part, self._tracker)

    def __str__(self) -> str:
        return str(self._value)


def untracked(function: Callable[..., Any], leave: str) -> Callable[..., Any]:
    """A tracked function as a plain one. The keyword `leave` is passed as it is."""

    def call(*args: Any, **kwargs: Any) -> Any:
        wrapped = {key: each if key == leave else Value(each) for key, each in kwargs.items()}
        return _plain(awaited(function(*map(Value, args), **wrapped)))

    return call


def _plain(value: Any) -> Any:
    if isinstance(value, Value):
        return _plain(value.value())
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    return [_plain(each) for each in value] if isinstance(value, list) else value
