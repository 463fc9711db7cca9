"""Evaluates a FlowFile's `code` attribute for each of its records."""

from nifiapi.recordtransform import RecordTransform, RecordTransformResult
from nifiapi.relationship import Relationship


class ScriptedRecords(RecordTransform):
    class Java:
        implements = ["org.apache.nifi.python.processor.RecordTransform"]

    def __init__(self, **kwargs):
        super().__init__()

    def getRelationships(self):
        return [Relationship("success", ""), Relationship("other", "")]

    def transform(self, context, record, schema, attributemap):
        names = {"r": record, "schema": schema, "Result": RecordTransformResult}
        return eval(attributemap.getAttribute("code"), names)
