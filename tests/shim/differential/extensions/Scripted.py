"""Evaluates a FlowFile's `code` attribute, so that one run tries many things."""

import json
import sys
import threading
from unittest import mock

import nifiapi.properties
from nifiapi.__jvm__ import JvmHolder
from nifiapi.componentstate import Scope
from nifiapi.flowfiletransform import FlowFileTransform, FlowFileTransformResult
from nifiapi.properties import (
    ExpressionLanguageScope,
    PropertyDescriptor,
    ResourceDefinition,
    StandardValidators,
)
from nifiapi.relationship import Relationship

RESOURCES = {
    "file": ResourceDefinition(),
    "folder": ResourceDefinition(allow_file=False, allow_directory=True),
    "many": ResourceDefinition(allow_multiple=True, allow_directory=True),
    "url": ResourceDefinition(allow_file=False, allow_url=True),
    "text": ResourceDefinition(allow_text=True),
}


def trips(action):
    if client := getattr(JvmHolder.gateway, "_gateway_client", None):
        send, thread, sent = client.send_command, threading.get_ident(), []

        def noting(command, *arguments, **options):
            # NiFi may be validating on another thread, and "m" only frees an object.
            sent.append(threading.get_ident() == thread and not command.startswith("m"))
            return send(command, *arguments, **options)

        with mock.patch.object(client, "send_command", noting):
            action()
        return sum(sent)
    _thread = sys.modules["nifiapi_shim.java.bridge"]._thread
    before = _thread.trips.total()
    action()
    return _thread.trips.total() - before


class Scripted(FlowFileTransform):
    class Java:
        implements = ["org.apache.nifi.python.processor.FlowFileTransform"]

    def __init__(self, jvm):
        self.jvm = jvm

    def getRelationships(self):
        return [Relationship("success", ""), Relationship("other", "")]

    def getDynamicPropertyDescriptor(self, name):
        """The name's words choose a validator, a resource and support for expressions."""
        kind, *words = name.split()
        scopes = ExpressionLanguageScope
        validator = getattr(StandardValidators, f"{kind}_VALIDATOR", None)
        return PropertyDescriptor(
            name,
            "For a test",
            validators=[validator] if validator else None,
            resource_definition=RESOURCES.get(kind),
            expression_language_scope=scopes.FLOWFILE_ATTRIBUTES if "el" in words else scopes.NONE,
        )

    def transform(self, context, flowfile):
        def java(text):
            value = context.newPropertyValue(text).property_value
            return value.evaluateAttributeExpressions(flowfile.getAttributes()).getValue()

        def attempt(code, **more):
            try:
                return eval(code, names | more)
            except NotImplementedError:
                raise
            except Exception as error:
                kinds = {kind.__name__ for kind in type(error).__mro__}
                return {
                    "raises": "Py4JJavaError" if "Py4JJavaError" in kinds else type(error).__name__
                }

        names = vars(nifiapi.properties) | {
            "self": self,
            "context": context,
            "flowfile": flowfile,
            "Result": FlowFileTransformResult,
            "Scope": Scope,
            "java": java,
            "trips": trips,
            "attempt": attempt,
        }
        if code := flowfile.getAttribute("code"):
            return eval(code, names)
        template = flowfile.getAttribute("each")
        items = json.loads(flowfile.getContentsAsBytes())
        answers = {item: attempt(template or item, it=item) for item in items}
        return FlowFileTransformResult("success", contents=json.dumps(answers))
