"""The base classes of the processors. Each processor file adds its declarations and its kind."""

import contextlib
import functools
import io
import os
import sys
import threading
import traceback
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar

from nifiapi.__jvm__ import JvmHolder
from nifiapi.flowfiletransform import FlowFileTransform, FlowFileTransformResult
from nifiapi.properties import PropertyDescriptor, ValidationResult
from nifiapi.relationship import Relationship

from nifi_udf.core.errors import ScriptError, UdfError, Unavailable
from nifi_udf.core.masked_output import MaskedLog, masked_output, without_secrets
from nifi_udf.core.masking import masked
from nifi_udf.core.settings import Property, Settings
from nifi_udf.core.udf import FILTERED
from nifi_udf.host import properties
from nifi_udf.host.dialog import Dialog
from nifi_udf.host.internals import Internals, Node
from nifi_udf.host.java import stay_queued
from nifi_udf.host.process import set_up_process
from nifi_udf.host.running import Running
from nifi_udf.host.secrets import exposure
from nifi_udf.host.services import mismatch, serving
from nifi_udf.host.state_directory import use_state_directory
from nifi_udf.host.state_view import StateView
from nifi_udf.host.termination import TerminationCheck
from nifi_udf.host.validation import Validator, Verdict
from nifi_udf.host.windows import has_window
from nifi_udf.kinds.jobs.default_folder import move_old_folder
from nifi_udf.kinds.kind import Kind
from nifi_udf.scripts import logs
from nifi_udf.scripts.properties import fetch_script


class ScriptedProcessor:
    """What transforms and sources share: properties, validation, start and stop."""

    kind: ClassVar[Kind]
    identifier: Any
    logger: Any
    replaced_resources: Mapping[str, Any] = {}  # by name, as a Runner's `resources` gives them

    def __init__(self, jvm: Any = None, **kwargs: Any) -> None:
        super().__init__()
        self._jvm = jvm or JvmHolder.jvm
        set_up_process(self._jvm)
        self._declared = self._properties()
        self._dialog = Dialog(self._declared, properties.advanced_of(self.kind))
        self._validator = Validator(self.kind)
        self._lock = threading.Lock()
        self._running: Any = None
        self._view: StateView | None = None
        self._until_stop = contextlib.ExitStack()
        self._offered: dict[str, str] = {}
        self._relationships: list[Relationship] = []
        self._function_relationships: tuple[str, ...] = ()
        self._offer_relationships(properties.DIRECT)

    def getPropertyDescriptors(self) -> list[PropertyDescriptor]:
        on_the_canvas = getattr(self, "logger", None)
        return self._dialog.descriptors(self._internals.node() if on_the_canvas else None)

    def getDynamicPropertyDescriptor(self, name: str) -> PropertyDescriptor:
        return self._dialog.dynamic_descriptor(name)

    def getRelationships(self) -> list[Relationship]:
        return self._relationships

    def customValidate(self, context: Any) -> list[ValidationResult]:
        node = self._internals.node()
        settings = self._settings(context, node)
        try:
            use_state_directory(self._jvm, self.logger)  # for the copy of Script URL
            with masked_output(settings.secrets({})):
                verdict = self._check(settings)
        except (ScriptError, OSError) as error:
            verdict = Verdict(str(error))
        if verdict.relationships is not None:  # or else they stay, with their connections
            self._function_relationships = verdict.relationships
        self._offer_relationships(settings[properties.TRANSPORT])
        of_dialog = node and (
            self._dialog.follow(verdict, context, node)
            or exposure(self._dialog.secrets, node, self._internals)
        )
        problem = verdict.problem or of_dialog or mismatch(settings, self._internals, context)
        problem = masked(problem, settings.secrets({}))
        return [ValidationResult("UDF", problem, valid=False)] if problem else []

    def onScheduled(self, context: Any) -> None:
        self._stop()
        self._internals = Internals(self._jvm, self.logger)  # so that each start reports anew
        self._internals.allow_new_dynamic_properties(context)  # a probe, for the stop
        self._internals.probe_node()
        try:
            if FILTERED in self._offered:
                self._internals.terminate_if_unconnected(context, FILTERED)
            self._started(context)
        except (UdfError, OSError) as error:
            self._log.error(f"Can't start: {error}")
            raise ScriptError(without_secrets(str(error))) from None  # NiFi logs this too

    def onStopped(self, context: Any) -> None:
        self._stop()
        self._internals.allow_new_dynamic_properties(context)

    @functools.cached_property
    def _internals(self) -> Internals:
        return Internals(self._jvm, self.logger)  # NiFi sets `logger` after the constructor

    @property
    def _log(self) -> MaskedLog:
        return MaskedLog(self.logger)

    def _properties(self) -> tuple[Property[Any], ...]:
        return properties.properties_of(self.kind)

    def _run(self, context: Any, settings: Settings, after_crash: bool) -> Any:
        """Start the function. What this gives has `profile` and `close`."""
        raise NotImplementedError

    def _triggered(self, context: Any) -> Any:
        # When Python dies, NiFi makes a new processor and doesn't call onScheduled.
        return self._running or self._started(context, after_crash=True)

    def _after_trigger(self, context: Any, is_terminated: TerminationCheck) -> None:
        if is_terminated():  # NiFi replaces the processor, and never stops this one
            self._stop()
        elif self._view:
            self._view.touch(context, is_terminated)

    def _check(self, settings: Settings) -> Verdict:
        for declared in self._declared:
            settings[declared]
        for name in settings.per_input:
            if not name.isprintable():
                raise ScriptError(f"The property name {name!r} must be printable text")
        if (
            properties.TRANSPORT in self._declared
            and settings[properties.TRANSPORT] == properties.DIRECT
        ):
            self._internals.mover()
        has_window(settings)
        return self._validator.check(settings)

    def _started(self, context: Any, *, after_crash: bool = False) -> Any:
        with self._lock:
            if not self._running:
                if isinstance(sys.stdout, io.TextIOWrapper):
                    sys.stdout.reconfigure(line_buffering=True)  # a pipe to NiFi's log
                settings = self._settings(context, self._internals.node(), context.getName())
                self._until_stop.close()  # what a failed start has left
                self._until_stop.enter_context(masked_output(settings.secrets({})))
                self._until_stop.enter_context(logs.attached(settings.identifier, self._send))
                use_state_directory(self._jvm, self.logger)
                move_old_folder(settings.identifier)
                if warning := fetch_script(settings):
                    self._log.warn(warning)
                served = serving(settings, self._internals, context, self.logger)
                settings = self._until_stop.enter_context(served)
                self._view = StateView(settings, self._internals, context, self._log)
                self._until_stop.callback(self._view.close)
                self._running = self._run(context, settings, after_crash)
                self._function_relationships = self._running.profile.relationships
                self._offer_relationships(settings[properties.TRANSPORT])
            return self._running

    def _stop(self) -> None:
        with self._lock:
            running, self._running = self._running, None
            until_stop = self._until_stop.pop_all()
        with until_stop:
            if running:
                running.close()

    def _send(self, level: int, message: str) -> None:
        method = ("debug", "info", "warn", "error")[min(3, max(0, level // 10 - 1))]
        getattr(self._log, method)(message)

    def _settings(self, context: Any, node: Node | None, processor_name: str = "") -> Settings:
        return replace(
            self._dialog.settings(context),
            clustered=bool(node and node.is_clustered),
            identifier=self.identifier or "",
            processor_name=processor_name,
            # Validation needs only their names, and runs in another process.
            replaced_resources=self.replaced_resources
            if processor_name
            else dict.fromkeys(self.replaced_resources),
        )

    def _offer_relationships(self, transport: str) -> None:
        offered = dict.fromkeys(self._function_relationships, "Declared by the function.")
        offered |= properties.RELATIONSHIPS | dict(self.kind.relationships)
        if transport == properties.PORTABLE:
            offered |= properties.PORTABLE_RELATIONSHIPS
        if offered != self._offered:  # NiFi rebuilds its own set whenever ours is another
            self._offered = offered
            self._relationships = [
                Relationship(name, description, auto_terminated=name == FILTERED)
                for name, description in offered.items()
            ]


class UdfProcessor(ScriptedProcessor, FlowFileTransform):
    def transform(self, context: Any, flowfile: Any) -> Any:
        is_terminated = TerminationCheck(context)
        try:
            return self._triggered(context).transform(context, flowfile, is_terminated)
        except Exception as error:
            self._log.error(message := stay_queued(error))
            is_outage = isinstance(error, Unavailable)  # which needs no traceback
            if is_outage and (quiet := self._internals.rollback(flowfile, context)) is not None:
                return quiet
            return _Rollback(without_secrets(f"{message}\n{traceback.format_exc()}"))
        finally:
            self._after_trigger(context, is_terminated)

    def _run(self, context: Any, settings: Settings, after_crash: bool) -> Running:
        self._internals.end_run_duration(context)
        self._internals.keep_inputs_if_python_dies(context, os.getpid(), settings.identifier)
        self._internals.count_waiting(context)  # this and the next two are probes
        self._internals.runs_on_swapped_queue(context)
        self._internals.probe_session(context)
        return Running(
            self.kind, settings, self._jvm, self._log, self._internals, context, after_crash
        )


class _Rollback(FlowFileTransformResult):
    """A result that rolls the session back. Raising in `transform` would route to failure."""

    def __init__(self, reason: str) -> None:
        super().__init__("")
        self._reason = reason

    def getRelationship(self) -> str:
        raise Unavailable(self._reason)
