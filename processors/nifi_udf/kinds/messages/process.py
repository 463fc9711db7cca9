"""Finds and binds `process`, and reads what it gives."""

import inspect
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

from nifi_udf.calling.parameters import Argument, Binder
from nifi_udf.core.errors import ResultError
from nifi_udf.core.settings import Settings
from nifi_udf.core.udf import Udf
from nifi_udf.kinds.kind import spec_of, version_of
from nifi_udf.kinds.messages.message import Message
from nifi_udf.kinds.messages.properties import brick_variables
from nifi_udf.kinds.messages.shape import PROCESS
from nifi_udf.scripts.catalog import Catalog, Spec
from nifi_udf.scripts.loading import Script
from nifi_udf.scripts.properties import CONFIG, FUNCTION


@dataclass(frozen=True)
class MessageSpec(Spec):
    processor: ClassVar[str] = "MessageTransform"


def predefine(script: Script, settings: Settings) -> None:
    script.names |= {"Message": Message, **brick_variables(settings)}


def bind_process(
    script: Script, settings: Settings, message: Argument, *, optional: bool = False
) -> Udf:
    """Load the script. `message` fills the first parameter, which may be `optional`."""
    script.load()
    catalog = Catalog(script)
    has_process = any(each.name == PROCESS for each in catalog.functions)
    function = catalog.choose(settings[FUNCTION] or (PROCESS if has_process else ""))
    spec_of(function, MessageSpec())
    first = next(iter(inspect.signature(function.call).parameters.values()), None)
    takes_message = not optional or (
        first is not None
        and first.kind <= first.POSITIONAL_OR_KEYWORD
        and first.name not in {*settings.dynamic, *settings[CONFIG]}
        and (first.default is first.empty or first.default is None)
    )
    call = Binder(settings, {}).bind(function, [message] if takes_message else [])
    version = version_of(script, function.name)
    return Udf(
        function.name, version, call, function.location, script.files, is_async=function.is_async
    )


def whole_script(script: Script, call: Argument) -> Udf:
    """For a script that is its own loop."""
    return Udf(script.name, version_of(script), call, script.name, script.files)


def yielded(results: Iterator[Any]) -> Generator[Any, None, None]:
    """A generator's messages."""
    try:
        while True:
            if (result := next(results)) is not None:
                yield result
    except StopIteration as end:
        if end.value is not None:
            raise ResultError(
                "A generator can't also return a message; yield it, then return nothing"
            ) from None
    finally:
        if inspect.isgenerator(results):
            results.close()
