"""A hand-written processor that does whatever a FlowFile's `action` attribute asks."""

import os
import tempfile
import time
from pathlib import Path

from nifiapi.flowfiletransform import FlowFileTransform, FlowFileTransformResult
from nifiapi.properties import PropertyDescriptor, StandardValidators
from nifiapi.relationship import Relationship


class LiveProbe(FlowFileTransform):
    class Java:
        implements = ["org.apache.nifi.python.processor.FlowFileTransform"]

    class ProcessorDetails:
        version = "1"
        description = "Exercises LiveRunner."

    def __init__(self, **kwargs):
        self.route = "success"
        self.starts = 0

    def getPropertyDescriptors(self):
        text = [StandardValidators.NON_EMPTY_VALIDATOR]
        number = [StandardValidators.POSITIVE_INTEGER_VALIDATOR]
        return [
            PropertyDescriptor("Copies", "Of the content", default_value="1", validators=number),
            PropertyDescriptor("Route", "For results", default_value="success", validators=text),
            PropertyDescriptor("Needed File", "Must exist", validators=text),
        ]

    def getDynamicPropertyDescriptor(self, name):
        text = [StandardValidators.NON_EMPTY_VALIDATOR]
        return PropertyDescriptor(name, "Becomes an attribute", dynamic=True, validators=text)

    def customValidate(self, context):
        self.route = context.getProperty("Route").getValue()
        needed = context.getProperty("Needed File").getValue()
        if needed and not Path(needed).exists():
            raise FileNotFoundError(needed)
        return []

    def getRelationships(self):
        return [Relationship(self.route, "Results")]

    def onScheduled(self, context):
        if self.route == "unstartable":
            raise RuntimeError("cannot start")
        self.starts += 1

    def transform(self, context, flowfile):
        action = flowfile.getAttribute("action")
        attributes = {d.name: value for d, value in context.getProperties().items() if d.dynamic}
        if action == "roll back":
            return FlowFileTransformResult("undeclared")
        if action == "sleep":
            time.sleep(2)
        if action == "crash once" and (fuse := Path(flowfile.getAttribute("fuse"))).exists():
            fuse.unlink()
            os._exit(1)
        if action == "log":
            self.logger.info("first line\nsecond line")
            self.logger.warn("asked to warn")
        if action == "describe":
            attributes |= {
                "pid": str(os.getpid()),
                "starts": str(self.starts),
                "temp": tempfile.gettempdir(),
            }
        copies = context.getProperty("Copies").asInteger()
        contents = None if copies == 1 else bytes(flowfile.getContentsAsBytes()) * copies
        return FlowFileTransformResult(self.route, contents=contents, attributes=attributes)
