"""A source with one property of each sort. It reports what it sees, and counts in its state."""

import json

from nifiapi.componentstate import Scope
from nifiapi.documentation import use_case
from nifiapi.flowfilesource import FlowFileSource, FlowFileSourceResult
from nifiapi.properties import (
    PropertyDependency,
    PropertyDescriptor,
    StandardValidators,
    ValidationResult,
)


@use_case(description="Compare the shim with NiFi", keywords=["test"])
class Configured(FlowFileSource):
    class Java:
        implements = ["org.apache.nifi.python.processor.FlowFileSource"]

    class ProcessorDetails:
        version = "1"
        description = "Reports its configuration."

    MODE = PropertyDescriptor(
        name="Mode",
        description="What to do",
        required=True,
        default_value="report",
        allowable_values=["report", "keyed", "nothing", "raise", "object"],
    )
    KEY = PropertyDescriptor(
        name="key",
        display_name="Access Key",
        description="Needed in one mode",
        required=True,
        sensitive=True,
        dependencies=[PropertyDependency(MODE, "keyed")],
    )
    COUNT = PropertyDescriptor(
        name="count",
        display_name="How Many",
        description="A number",
        default_value=3,
        validators=[StandardValidators.POSITIVE_INTEGER_VALIDATOR],
    )
    READER = PropertyDescriptor(
        name="Reader", description="A service", controller_service_definition="RecordReaderFactory"
    )

    def __init__(self, **kwargs):
        pass

    def getPropertyDescriptors(self):
        return [self.MODE, self.KEY, self.COUNT, self.READER]

    def customValidate(self, context):
        if context.getProperty(self.MODE).getValue() == "object":
            return [ValidationResult("Mode", "it objects", input="object"), ValidationResult()]
        return [ValidationResult("Mode", valid=True)]

    def create(self, context):
        mode = context.getProperty(self.MODE).getValue()
        if mode == "nothing":
            return None
        if mode == "raise":
            raise ValueError(mode)
        state = context.getStateManager()
        calls = int(state.getState(Scope.LOCAL).get("calls") or 0) + 1
        state.setState({"calls": str(calls)}, Scope.LOCAL)
        seen = {
            each.name: [value, each.displayName, each.required, each.expressionLanguageScope]
            for each, value in context.getProperties().items()
            if each.name != "Reader" and (each.name != "key" or mode == "keyed")
        }
        has_reader = context.getProperty(self.READER).asControllerService() is not None
        attributes = {"filename": f"call {calls}", "reader": str(has_reader)}
        return FlowFileSourceResult("success", attributes, json.dumps(seen, sort_keys=True))
