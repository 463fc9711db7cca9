"""What the three hooks share: a function whose result we act on, and don't send onward."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from nifi_udf.calling.parameters import Binder, Subject
from nifi_udf.core.errors import ScriptError
from nifi_udf.core.flowfile import FlowFile
from nifi_udf.core.settings import Settings
from nifi_udf.core.udf import Input, Udf
from nifi_udf.kinds.kind import choose_and_bind, version_of
from nifi_udf.scripts.catalog import Spec
from nifi_udf.scripts.loading import Script


class Hook:
    def __init__(
        self,
        script: Script,
        settings: Settings,
        binder: Binder,
        spec: Spec,
        subject: Subject | None = None,
    ) -> None:
        self._script = script
        self._function, _, self._call = choose_and_bind(script, settings, binder, spec, subject)
        body = self._function.body
        if (inspect.isgeneratorfunction(body) and not subject) or inspect.isasyncgenfunction(body):
            raise ScriptError(f"{self._function.location}: {spec.processor} can't run a generator")

    def call(self, item: Input, then: Callable[[Any], Any]) -> Any:
        """Call the function, and give what `then` makes of its result."""

        async def later(pending: Any) -> Any:
            return then(await pending)

        result = self._call(item)
        return later(result) if inspect.isawaitable(result) else then(result)

    def as_udf(self, call: Callable[[Input], Any], *relationships: str) -> Udf:
        function = self._function
        return Udf(
            name=function.name,
            version=version_of(self._script, function.name),
            call=call,
            location=function.location,
            files=self._script.files,
            relationships=relationships,
            is_async=function.is_async,
        )


def with_attributes(item: Input, attributes: Mapping[str, str]) -> Input:
    flowfile = item.flowfile
    return Input(FlowFile(flowfile._content, {**flowfile.attributes, **attributes}), item.evaluated)
