"""Calls a function Instabase's way: with the context, with Values, and reading `out_files`."""

import inspect
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from nifi_udf.calling.parameters import Argument, Binder, Subject, call_with
from nifi_udf.calling.results import each_result, is_many
from nifi_udf.calling.survey import note_takes_any
from nifi_udf.compat.instabase.registry import Registered
from nifi_udf.compat.instabase.value import untracked
from nifi_udf.core.errors import ResultError, add_note
from nifi_udf.core.output import Output
from nifi_udf.core.udf import Input
from nifi_udf.scripts.catalog import Function

CONTEXT_KEY = "_FN_CONTEXT_KEY"
_RECORDS = {"INPUT_RECORD", "INPUT_RECORDS"}


@dataclass(frozen=True)
class FunctionContext:
    """`_FN_CONTEXT_KEY`: every variable, by name."""

    _variables: Mapping[str, Argument]
    _item: Input

    def get_by_col_name(self, name: str) -> tuple[Any, str | None]:
        if name not in self._variables:
            return None, f"{name} is not available; there are {', '.join(self._variables)}"
        return self._variables[name](self._item), None

    def get_ibfile(self) -> Any:
        return self._variables["CLIENTS"](self._item).ibfile


def takes_content(function: Function, binder: Binder) -> bool:
    """Whether its first parameter is for the input's content, as a native function's is."""
    if not (first := function.first_parameter):
        return not _takes_any_keyword(function)
    if function.registered:
        return first.name.upper() not in binder.variables
    return not binder.names_a_variable(first)


def is_instabase_style(function: Function, binder: Binder, *, takes_content: bool) -> bool:
    """Whether it is registered, or takes a record or the context."""
    others = list(inspect.signature(function.call).parameters)[takes_content:]
    return (
        function.registered
        or CONTEXT_KEY in others
        or (_takes_any_keyword(function) and not takes_content)
        or any(name.upper() in _RECORDS & binder.variables.keys() for name in others)
    )


def bind(
    binder: Binder,
    function: Function,
    args: Sequence[Argument] = (),
    kwargs: Mapping[str, Argument] | None = None,
    subject: Subject | None = None,
) -> Argument:
    kwargs = dict(kwargs or {})
    if CONTEXT_KEY in inspect.signature(function.call).parameters or (
        _takes_any_keyword(function) and (function.registered or not subject)
    ):
        note_takes_any()
        kwargs[CONTEXT_KEY] = lambda item: FunctionContext(binder.variables, item)
    is_tracked = isinstance(function, Registered) and function.tracked
    call = untracked(function.call, CONTEXT_KEY) if is_tracked else function.call
    bound = call_with(call, *binder.arguments(function, args, kwargs, subject))

    def explained(item: Any) -> Any:
        try:
            return bound(item)
        except TypeError as error:
            if CONTEXT_KEY in str(error):
                add_note(error, "if it has a decorator, give that one's wrapper @functools.wraps")
            raise

    return explained if CONTEXT_KEY in kwargs else bound


def with_out_files(result: Any) -> Any:
    """The result, with each `{"out_files": [...]}` in it as the outputs that it lists."""
    return _outputs(result) if is_many(result) or _lists_files(result) else result


def _outputs(result: Any) -> Iterator[Any]:
    shape = 'out_files must be a list of {"filename": ..., "content": ...}'
    for each in each_result(result):
        if not _lists_files(each):
            yield each
            continue
        if not isinstance(files := each["out_files"], list | tuple):
            raise ResultError(f"{shape}, not a {type(files).__name__}")
        for index, file in enumerate(files):
            if not isinstance(file, Mapping) or file.get("content") is None:
                raise ResultError(f"{shape}, but entry {index} has no content")
            yield Output(file["content"], filename=file.get("filename"))


def _lists_files(result: Any) -> bool:
    return isinstance(result, dict) and "out_files" in result


def _takes_any_keyword(function: Function) -> bool:
    parameters = inspect.signature(function.call).parameters.values()
    return any(each.kind is each.VAR_KEYWORD for each in parameters)
