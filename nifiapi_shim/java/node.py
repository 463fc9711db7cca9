"""One processor on the canvas: the calls that NiFi makes on it, in NiFi's order."""

import copy
from collections.abc import Iterator, Mapping, Set
from contextlib import contextmanager
from typing import Any
from uuid import uuid4

from nifiapi import properties as api

from nifiapi_shim.java import contexts
from nifiapi_shim.java.component_log import ComponentLog, as_java_sees
from nifiapi_shim.java.configuration import Configuration, invalid
from nifiapi_shim.java.errors import ILLEGAL_STATE, JavaError, let_through
from nifiapi_shim.java.flow import InputQueue
from nifiapi_shim.java.logback import Logger
from nifiapi_shim.java.objects import Binding, no_such_method, to_java
from nifiapi_shim.java.parameters import Parameters
from nifiapi_shim.java.proxies import Proxy
from nifiapi_shim.java.session import Session
from nifiapi_shim.java.state import StateManager
from nifiapi_shim.java.validators import Validator


class ProcessorNode:
    def __init__(
        self, processor: Any, proxy: Proxy, log: ComponentLog, state: StateManager, logger: Logger
    ) -> None:
        self._state = state
        self._logger = logger
        # NiFi fills this at a start, and never clears it.
        self.cached_dynamic_descriptors: dict[str, api.PropertyDescriptor] | None = None
        self.proxy = proxy
        self._processor = processor
        self._log = log
        self._declared: Any = []
        self._declared_names: set[str] = set()
        self.values: dict[str, object] | None = None
        self._requested_sensitive: Set[str] = set()
        self.marked: set[str] = set()  # as sensitive, by the processor itself
        self._listed_as_sensitive: set[str] = set()
        self.set_as_sensitive: set[str] = set()
        self.validate_again = False
        self.clustered = False
        self._problems: list[str] = []
        log._node = self
        processor.logger = log
        processor.identifier = str(uuid4())

    @property
    def sensitive(self) -> set[str]:
        """NiFi's list of sensitive dynamic properties."""
        return {*self._requested_sensitive, *self.marked}

    def configure(
        self, values: Mapping[str, object], sensitive: Set[str], parameters: Parameters
    ) -> None:
        """Give the processor exactly these properties."""
        self.marked &= values.keys()
        self.set_as_sensitive = (self._listed_as_sensitive - self._requested_sensitive) & set(
            values
        )
        self.values, self._requested_sensitive = dict(values), set(sensitive)
        self._parameters = parameters

    def configuration(self) -> Configuration:
        descriptors = [
            api.PropertyDescriptor(name, "", required=True, controller_service_definition=interface)
            for name, interface in self.proxy.services
        ]
        with self._reporting("WARN", "Failed to obtain list of Property Descriptors"):
            descriptors += [_built(found) for found in self._call("getPropertyDescriptors") or ()]
        self._listed_as_sensitive = {e.name for e in descriptors if e.dynamic and e.sensitive}
        values, declared = dict(self.values or {}), {each.name for each in descriptors}
        descriptors += [self._dynamic(name) for name in values if name not in declared]
        for each in descriptors:
            each.sensitive |= each.dynamic and each.name in self.sensitive
        return Configuration(descriptors, values, self._parameters)

    def validate(self) -> list[str]:
        """`customValidate` is asked only when every property is valid by itself."""
        self.validate_again = True
        while self.validate_again:
            self.validate_again, self._problems = False, []
            self._validated = self.configuration()
            self._problems.extend(self._validated.problems())
            if not self._problems and self._defines("customValidate"):
                self.validate_in_python()
        return self._problems

    def validate_in_python(self) -> None:
        context = api.ValidationContext(contexts.ValidationContext(self._validated))
        try:
            self._problems += [
                invalid(result.subject, result.explanation, result.input)
                for result in self._processor.customValidate(context)
                if not result.valid
            ]
        except Exception as error:
            let_through(error)
            self._log._report("WARN", "Failed to perform validation", error)
            failed = "Failed to trigger Python Processor to perform validation"
            self._problems.append(invalid("Perform Validation", f"{failed}: {as_java_sees(error)}"))

    def relationships(self) -> set[str]:
        names = set() if self._defines("getRelationships") else {"success"}
        with self._reporting("WARN", "Failed to obtain list of Relationships"):
            # NiFi compares with the collection it got last, so it misses a change made in place.
            if (declared := self._call("getRelationships") or []) != self._declared:
                self._declared_names = {relationship.name for relationship in declared}
                self._declared = declared
            names |= self._declared_names
        return names | self.proxy.implicit_relationships

    def start(self, queue: InputQueue, tasks: int) -> bool:
        name, configuration = type(self._processor).__name__, self._validated
        self._context = contexts.ProcessContext(
            configuration, name, self._log, self._state, self, queue, tasks
        )
        with self._reporting("ERROR", "Failed to properly initialize Processor"):
            of_this_call = copy.copy(self._context)
            of_this_call._binding = Binding()
            self._call("onScheduled", api.ProcessContext(of_this_call))
            of_this_call._binding.alive = False
            self._processor.setContext(self._context)
            dynamic = {each.name: each for each in configuration.applicable() if each.dynamic}
            self.cached_dynamic_descriptors = dynamic
            return True
        return False

    def trigger(self, session: Session) -> int:
        """One `onTrigger` and its commit. Gives the number of inputs that it finished."""
        with self._reporting("ERROR", "Processing failed"):
            try:
                self.proxy.on_trigger(self._processor, session, self._context)
                return session.commit()
            except BaseException as error:
                session.rollback()
                self._logger._error(f"[id={self._processor.identifier}] Processing failed", error)
                raise
        return 0

    def stop(self) -> None:
        with self._reporting("ERROR", "Failed while invoking onStopped"):
            self._call("onStopped", api.ProcessContext(self._context))

    def _dynamic(self, name: str) -> api.PropertyDescriptor:
        descriptor = api.PropertyDescriptor(name, "", validators=[])  # never valid
        if (cached := self.cached_dynamic_descriptors) is not None:
            return cached.get(name, descriptor)
        with self._reporting("WARN", f"Failed to obtain Dynamic Property Descriptor {name}"):
            if found := self._call("getDynamicPropertyDescriptor", name):
                descriptor = _built(found)
        descriptor.dynamic = True  # whatever the processor says
        return descriptor

    def _defines(self, method: str) -> bool:
        return callable(getattr(self._processor, method, None))

    def _call(self, method: str, *arguments: object) -> Any:
        return getattr(self._processor, method)(*arguments) if self._defines(method) else None

    @contextmanager
    def _reporting(self, level: str, message: str) -> Iterator[None]:
        """Turn the processor's failure into a bulletin. Ctrl-C and a debugger's quit get out."""
        try:
            yield
        except (Exception, SystemExit) as error:
            let_through(error)
            self._log._report(level, message, error)


def _built(descriptor: api.PropertyDescriptor) -> api.PropertyDescriptor:
    """A copy of the descriptor, if Java's builder would accept it."""
    default, allowed = descriptor.defaultValue, descriptor.allowableValues
    if allowed and default is not None and default not in allowed:
        message = f"Default value [{default}] is not in the set of allowable values"
        raise JavaError(ILLEGAL_STATE, message)
    for validator in descriptor.validators:
        if not isinstance(validator, Validator):
            raise no_such_method(descriptor, "addValidator", to_java(validator))
    return copy.copy(descriptor)
