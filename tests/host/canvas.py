"""Small flows on a real NiFi."""

from uuid import uuid4

from nifiapi_shim import FlowFile


def queue_before(server, group, processor, contents, attributes=None, **options):
    """Connect a new port to the processor, and give that connection with the contents in it."""
    port = group.add_input_port(f"in {uuid4()}", remote=True)
    queue = group.connect(port, processor, **options)
    port.start()
    server.api.send(port, [FlowFile(str(each).encode(), attributes or {}) for each in contents])
    queue.wait_for_count(len(contents))
    return queue
