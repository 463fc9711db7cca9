"""The base of generated processors. Users keep those files, so its attributes stay as they are."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

from nifiapi.properties import PropertyDescriptor

from nifi_udf.core.settings import Settings
from nifi_udf.host.dialog import Dialog
from nifi_udf.host.internals import Node
from nifi_udf.host.processor import UdfProcessor
from nifi_udf.host.properties import DIRECT, advanced_of
from nifi_udf.scripts.properties import FUNCTION, SCRIPT, SCRIPT_FILE
from nifi_udf.workers.properties import REQUIREMENTS, WHEEL_FOLDERS

# How the names of the properties that choose code begin.
_CODE = SCRIPT.name, FUNCTION.name, REQUIREMENTS.name, WHEEL_FOLDERS.name


class NamedProcessor(UdfProcessor):
    """Any kind, with its script and function fixed. Each descriptor in the class is a parameter."""

    script: ClassVar[Path]
    function: ClassVar[str]
    function_relationships: ClassVar[Sequence[str]] = ()
    unused_relationships: ClassVar[Sequence[str]] = ()

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        own = [each for each in vars(type(self)).values() if isinstance(each, PropertyDescriptor)]
        self._hidden = {each.name for each in self._declared if each.name.startswith(_CODE)}
        shown = [each for each in self._declared if each.name not in self._hidden]
        self._dialog = Dialog(shown, advanced_of(self.kind), own)
        # NiFi doesn't ask us to validate while a required property is unset.
        self._function_relationships = tuple(self.function_relationships)
        self._offer_relationships(DIRECT)

    def _settings(self, context: Any, node: Node | None, processor_name: str = "") -> Settings:
        settings = super()._settings(context, node, processor_name)
        values = {name: text for name, text in settings.values.items() if name not in self._hidden}
        return replace(
            settings,
            values=values | {SCRIPT_FILE.name: str(self.script), FUNCTION.name: self.function},
            dynamic=tuple(name for name in settings.dynamic if name in values),
            per_input=tuple(name for name in settings.per_input if name in values),
        )

    def _offer_relationships(self, transport: str) -> None:
        super()._offer_relationships(transport)
        used = [each for each in self._relationships if each.name not in self.unused_relationships]
        if used != self._relationships:
            self._relationships = used
