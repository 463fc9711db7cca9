"""A kind of UDF: what one processor adds to the machinery that all share."""

import contextlib
import hashlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeVar

from nifi_udf.calling.parameters import Argument, Binder, Subject
from nifi_udf.core.errors import ScriptError
from nifi_udf.core.flowfile import FlowFile
from nifi_udf.core.masking import masked
from nifi_udf.core.settings import Property, Settings
from nifi_udf.core.udf import CodeByFile, Input, Udf
from nifi_udf.scripts import dialects, syntax
from nifi_udf.scripts.catalog import Catalog, Function, Spec, resources_of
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
    advanced: tuple[Property[Any], ...] = ()  # those of its own that few scripts need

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
                if unknown := settings.replaced_resources.keys() - resources_of(script).keys():
                    raise ScriptError(f"{script.name} has no resource {min(unknown)!r} to replace")
            except (Exception, SystemExit) as error:
                raise ScriptError(masked(script.explain(error), settings.secrets({}))) from None
            yield replace(udf, stores=stores, resources=script.resources)


class BoundFunction(NamedTuple):
    function: Function
    call: Argument
    # Where a dialect gives the function something else in place of each FlowFile.
    present: Callable[[Input, FlowFile], Any] | None = None


def choose_and_bind(
    script: Script, binder: Binder, default: S, subject: Subject | None = None
) -> tuple[BoundFunction, S]:
    """Bind the function that the property Function names, in its dialect's way if it has one."""
    catalog = Catalog(script)
    for bind in dialects.hooks("bind"):
        if bound := bind(catalog, binder, default.processor, subject):
            return bound, spec_of(bound.function, default)
    function = catalog.choose(binder.settings[FUNCTION], default.processor)
    spec = spec_of(function, default)
    call = binder.bind(function, subject=subject)
    if spec.needs_result:
        require_result(script, function)
    return BoundFunction(function, call), spec


def spec_of(function: Function, default: S) -> S:
    """The function's spec, which must be of the same kind as `default`."""
    spec = function.spec or default
    if not isinstance(spec, type(default)):
        raise ScriptError(
            f"{function.location}: {function.name} is for the processor {spec.processor}, "
            f"not {default.processor}; remove its decorator, and use @on_error(...) for retries"
        )
    return spec


def require_result(script: Script, function: Function) -> None:
    """Refuse a forgotten `return`, which would send every input to `filtered`."""
    # The script's own decorator may give a result in the function's place.
    code = getattr(function.call, "__code__", None)
    outermost = function.call if code and code.co_filename in script.files else function.body
    if (node := syntax.definition(script, outermost)) and syntax.forgets_result(node):
        raise ScriptError(
            f"{function.location}: {function.name} never returns a value, so every input would be "
            "dropped; return or yield its result or, if that is meant, annotate it with -> None"
        )


def udf_of(
    script: Script, function: Function, call: Argument, version: str = "", **more: Any
) -> Udf:
    """The Udf in which each attempt is one `call`, under the function's error policy."""
    return Udf(
        name=function.name,
        version=version or version_of(script, function.name),
        call=call,
        location=function.location,
        files=script.files,
        policy=function.policy,
        is_async=function.is_async,
        **more,
    )


def version_of(script: Script, *more: object) -> str:
    return hashlib.sha256(repr((script.digest, *more)).encode()).hexdigest()[:12]
