"""Instabase's calls give `(value, None)` or `(None, message)`, where others would raise."""

import functools
from collections.abc import Callable
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


def as_pair(function: Callable[P, T]) -> Callable[P, tuple[T | None, str | None]]:
    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> tuple[T | None, str | None]:
        try:
            return function(*args, **kwargs), None
        except (TypeError, ImportError):
            raise  # the script's or the installation's fault, and scripts often ignore the message
        except Exception as error:
            return None, f"{type(error).__name__}: {error}"

    return call
