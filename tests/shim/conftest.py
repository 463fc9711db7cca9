import pytest
from nifiapi.flowfiletransform import FlowFileTransform, FlowFileTransformResult


@pytest.fixture
def processor():
    """Makes a processor class from its methods. By default it passes each FlowFile on."""

    def make(*descriptors, **methods):
        class Sample(FlowFileTransform):
            class Java:
                implements = ("org.apache.nifi.python.processor.FlowFileTransform",)

            def __init__(self, jvm):
                self.jvm = jvm

            def getPropertyDescriptors(self):
                return descriptors

            def transform(self, context, flowfile):
                return FlowFileTransformResult("success")

        return type("Sample", (Sample,), methods)

    return make
