from nifiapi.recordtransform import RecordTransform, RecordTransformResult


class RecordTotal(RecordTransform):
    class Java:
        implements = ["org.apache.nifi.python.processor.RecordTransform"]

    class ProcessorDetails:
        version = "1"
        description = "Adds a computed column, as NiFi's own Python API does it."

    def __init__(self, **kwargs):
        super().__init__()

    def transform(self, context, record, schema, attributemap):
        record["total"] = record["price"] * record["quantity"]
        return RecordTransformResult(record)
