"""The processor under test, and what is needed to configure it again and again."""

from collections.abc import Collection, Mapping
from contextlib import suppress

from nifiapi_shim.live.errors import NiFiError
from nifiapi_shim.live.group import Group
from nifiapi_shim.live.rest import Json
from nifiapi_shim.live.waiting import wait_for

ABOUT_CONNECTIONS = ("is not connected to any component", "requires an upstream connection")
RESTARTING = ("Cannot obtain a new communication channel", "has not finished initializing")
RESTART_TIMEOUT = 20
UNSUPPORTED = "is not a supported property"
# Longer than NiFi's one-second pause after an error, so that other inputs pass a stuck one.
PENALTY = "2 sec"


class Subject:
    def __init__(self, group: Group, type_name: str) -> None:
        self.processor = group.add_processor(type_name, penaltyDuration=PENALTY)
        description = self.processor.describe()
        self.is_source: bool = description["inputRequirement"] == "INPUT_FORBIDDEN"
        self._declared = _declared_properties(description)
        self._applied: set[str] = set()
        # Dynamic properties, each with whether it is sensitive.
        self._dynamic: dict[str, bool] = {}
        self._dynamic_at_start: dict[str, bool] = {}
        self._secrets: set[str] = set()  # dynamic properties that the processor made sensitive
        self.has_run = False
        self._parked = False

    def accepts(self, properties: Mapping[str, str], sensitive: Collection[str]) -> bool:
        """Whether NiFi lets this processor be brought to these properties."""
        before = self._dynamic_at_start | self._dynamic | dict.fromkeys(self._secrets, True)
        dynamic = self._dynamic_among(properties, sensitive)
        if any(before.get(name, secret) != secret for name, secret in dynamic.items()):
            return False
        removed = [self._declared.get(name, {}) for name in self._applied - properties.keys()]
        return not any(each.get("required") and "defaultValue" not in each for each in removed)

    def configure(
        self, properties: Mapping[str, str], sensitive: Collection[str], concurrent_tasks: int
    ) -> list[str]:
        """Give the processor exactly these properties, and return what makes it invalid."""
        if self._parked:
            self.processor.enable()
            self._parked = False
        # NiFi ignores the removal of a required property, so each goes back to its default.
        reset = {
            name: self._declared.get(name, {}).get("defaultValue")
            for name in self._applied - properties.keys()
        }
        description = self.processor.configure(
            reset | dict(properties),
            sensitive=[name for name in sensitive if name in properties],
            concurrentlySchedulableTaskCount=concurrent_tasks,
        )
        self._declared = _declared_properties(description)
        self._applied = set(properties)
        self._dynamic = self._dynamic_among(properties, sensitive)
        errors = self._errors_once_python_is_back()
        return [e for e in errors if not any(phrase in e for phrase in ABOUT_CONNECTIONS)]

    def start(self, triggers: int) -> None:
        self._dynamic_at_start, self.has_run = self._dynamic, True
        if not self.is_source:
            self.processor.start()
            return
        for _ in range(triggers):
            self.processor.run_once()

    def park(self) -> None:
        """Forget the processor's state, and keep NiFi from validating it every few seconds."""
        if not self._parked:
            descriptors = self.processor.describe()["config"]["descriptors"]
            secrets = {name for name, each in descriptors.items() if each["sensitive"]}
            self._secrets |= {name for name in secrets if not self._dynamic.get(name)}
            self.processor.clear_state()
            self.processor.disable()
            self._parked = True

    def _errors_once_python_is_back(self) -> list[str]:
        """NiFi restarts a crashed Python process, and meanwhile calls its processors invalid."""
        errors: list[str] = []

        def is_back() -> bool:
            if errors:
                self.processor.configure({})
            errors[:] = self.processor.validation_errors()
            return not any(phrase in error for phrase in RESTARTING for error in errors)

        if not is_back():
            with suppress(NiFiError):  # If validation is what crashes it, the errors say so.
                wait_for(is_back, "Python to restart", RESTART_TIMEOUT)
        return errors

    def _dynamic_among(self, names: Collection[str], sensitive: Collection[str]) -> dict[str, bool]:
        return {name: name in sensitive for name in names if name not in self._declared}


def _declared_properties(description: Json) -> dict[str, Json]:
    descriptors = description["config"]["descriptors"]
    return {name: each for name, each in descriptors.items() if not each["dynamic"]}
