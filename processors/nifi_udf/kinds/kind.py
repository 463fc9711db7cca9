"""A kind of UDF: what one processor adds to the machinery that all share."""

import contextlib
import hashlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from nifi_udf.calling.parameters import Argument, Binder, Subject
from nifi_udf.core.errors import ScriptError, masked
from nifi_udf.core.settings import Property, Settings
from nifi_udf.core.udf import CodeByFile, Udf
from nifi_udf.scripts.catalog import Catalog, Function, Spec
from nifi_udf.scripts.loading import Script
from nifi_udf.scripts.properties import FUNCTION, script_source
from nifi_udf.storage.scope import Scope, Stores

S = TypeVar("S", bound=Spec)


@dataclass(frozen=True)
class Kind:
    """`build` gets the loaded script. It must be a module's function: kinds get pickled."""

    build: Callable[[Script, Settings], Udf]
    properties: tuple[Property[Any], ...] = ()
    relationships: Mapping[str, str] = field(default_factory=dict)  # name to description
    loads_script: bool = False  # `build` gets the script before its top-level code has run
    supports_ray: bool = False  # whether Isolation offers Ray
    without: tuple[Property[Any], ...] = ()  # those of the common properties that don't apply

    @contextlib.contextmanager
    def load(
        self, settings: Settings, sources: CodeByFile, *, trial: bool = False
    ) -> Iterator[Udf]:
        """Run the script's top-level code and bind its function, or raise ScriptError."""
        with (
            contextlib.closing(Stores(settings, dry=trial)) as stores,
            contextlib.closing(Script(script_source(settings), sources)) as script,
        ):
            try:
                with Scope(stores):
                    if not self.loads_script:
                        script.load()
                    udf = self.build(script, settings)
            except (Exception, SystemExit) as error:
                raise ScriptError(masked(script.explain(error), settings.secrets({}))) from None
            yield replace(udf, stores=stores)


def choose_and_bind(
    script: Script, settings: Settings, binder: Binder, default: S, subject: Subject | None
) -> tuple[Function, S, Argument]:
    """Follow the property Function, be it empty, a name or a formula."""
    catalog, wanted = Catalog(script), settings[FUNCTION]
    if "(" in wanted:
        from nifi_udf.compat.instabase.formula import bind_formula  # lark is slow to import

        function, call = bind_formula(wanted, catalog, binder)
        return function, spec_of(function, default), call
    function = catalog.choose(wanted, default.processor)
    return function, spec_of(function, default), binder.bind(function, subject=subject)


def spec_of(function: Function, default: S) -> S:
    """The function's spec, which must be of the same kind as `default`."""
    spec = function.spec or default
    if not isinstance(spec, type(default)):
        raise ScriptError(
            f"{function.location}: {function.name} is for the processor {spec.processor}, "
            f"not {default.processor}"
        )
    return spec


def version_of(script: Script, *more: object) -> str:
    return hashlib.sha256(repr((script.digest, *more)).encode()).hexdigest()[:12]
