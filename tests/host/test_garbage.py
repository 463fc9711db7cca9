"""A Java object that Python has touched lives in NiFi until Python's collector has run."""

import pytest

from nifiapi_shim import FlowFile
from nifiapi_shim.live import wait_for
from tests.support import live_objects

pytestmark = pytest.mark.nifi

NEVER_COLLECTS = "import gc\ngc.disable()\ndef f(text: str): return text.upper()"


def test_a_finished_batch_holds_no_outputs(nifi_server):
    api, outputs = nifi_server.api, []
    # Not a LiveRunner: later tests would inherit its Python process, with the collector off.
    with api.root.add_group("garbage") as group:
        entrance = group.add_input_port("garbage in", remote=True)
        exit_port = group.add_output_port("garbage out", remote=True)
        upper = group.add_processor("MapUDF", {"Script": NEVER_COLLECTS})
        group.connect(entrance, upper)
        group.connect(upper, exit_port, "success", "failure")
        group.start()
        api.send(entrance, [FlowFile(b"text", {})] * 500)
        wait_for(lambda: outputs.extend(api.receive(exit_port)) or len(outputs) >= 500, "outputs")
        histogram = live_objects(nifi_server)
    assert [each.content for each in outputs] == [b"TEXT"] * 500
    ours = {word for word in histogram.split() if word.startswith("nifiudf.")}
    assert "nifiudf.Mover$Batch" in ours
    assert "nifiudf.Outputs$Emission" not in ours
