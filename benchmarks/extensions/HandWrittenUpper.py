from nifiapi.flowfiletransform import FlowFileTransform, FlowFileTransformResult


class HandWrittenUpper(FlowFileTransform):
    class Java:
        implements = ["org.apache.nifi.python.processor.FlowFileTransform"]

    class ProcessorDetails:
        version = "1"
        description = "Upper-cases the content and sets three attributes, as leanly as NiFi allows."

    def __init__(self, **kwargs):
        pass

    def transform(self, context, flowfile):
        data = flowfile.getContentsAsBytes()
        attributes = {"case": "upper", "length": str(len(data)), "stage": "1"}
        return FlowFileTransformResult("success", attributes, bytes(data.upper()))
