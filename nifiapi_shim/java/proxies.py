"""`onTrigger` for each kind of Python processor."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from nifiapi_shim.java import services
from nifiapi_shim.java.bridge import call_python
from nifiapi_shim.java.containers import HashMap
from nifiapi_shim.java.contexts import ProcessContext
from nifiapi_shim.java.errors import CLASS_CAST, NULL_POINTER, JavaError, let_through
from nifiapi_shim.java.input_flowfile import InputFlowFile
from nifiapi_shim.java.objects import is_python_proxy
from nifiapi_shim.java.record import Record
from nifiapi_shim.java.session import Session
from nifiapi_shim.records import trigger as records


def trigger_transform(processor: Any, session: Session, context: ProcessContext) -> None:
    if (record := session.get()) is None:
        return
    try:
        result = _transform(processor, InputFlowFile(session, record))
    except Exception as error:
        let_through(error)
        context._log._report("ERROR", f"Failed to transform {record}", error)
        session.transfer(record, "failure")
        return
    if result is None:
        raise JavaError(NULL_POINTER, "transform returned None")
    try:
        _apply(result, record, session)
    finally:
        _free(result)


def _transform(processor: Any, flowfile: InputFlowFile) -> Any:
    try:
        return _sendable(call_python(processor, "transformFlowFile", flowfile))
    finally:
        flowfile._end_call()


def _apply(result: Any, record: Record, session: Session) -> None:
    relationship, attributes = _ask(result, "getRelationship"), _attributes_of(result)
    if relationship == "failure":
        session.transfer(session.put_attributes(record, attributes), "failure")
        return
    original = session.clone(record)
    session.put_attributes(record, attributes)
    if (contents := _contents_of(result)) is not None:
        session.write(record, [contents])
    session.transfer(record, relationship)
    session.transfer(original, "original")


def trigger_source(processor: Any, session: Session, context: ProcessContext) -> None:
    try:
        result = _sendable(call_python(processor, "createFlowFile"))
    except Exception as error:
        let_through(error)
        context._log._report("ERROR", "Failed to create FlowFile", error)
        return
    if result is None:
        return
    try:
        relationship, attributes = _ask(result, "getRelationship"), _attributes_of(result)
        contents = _contents_of(result)
        record = session.put_attributes(session.create(), attributes)
        session.transfer(session.write(record, [contents or b""]), relationship)
    finally:
        _free(result)


def _sendable(result: Any) -> Any:
    """A result is null, a Python object that implements the interface, or a Java one."""
    if result is None or is_python_proxy(result) or hasattr(type(result), "free"):
        return result
    raise JavaError(CLASS_CAST, f"the processor returned {type(result).__name__}, not a result")


def _ask(result: Any, method: str) -> Any:
    return call_python(result, method) if is_python_proxy(result) else getattr(result, method)()


def _attributes_of(result: Any) -> Mapping[Any, Any]:
    attributes = _ask(result, "getAttributes")
    if isinstance(attributes, HashMap):
        return attributes._entries
    if attributes is not None and is_python_proxy(result):
        raise JavaError(CLASS_CAST, f"getAttributes gave {type(attributes).__name__}, not a Map")
    return attributes or {}


def _contents_of(result: Any) -> bytes | None:
    contents = _ask(result, "getContents")
    if not isinstance(contents, bytes | bytearray | None):
        raise JavaError(CLASS_CAST, f"getContents gave {type(contents).__name__}, not bytes")
    return None if contents is None else bytes(contents)


def _free(result: Any) -> None:
    if not is_python_proxy(result):  # for a Python object, the bridge itself answers free()
        result.free()


class Proxy(NamedTuple):
    on_trigger: Callable[[Any, Session, ProcessContext], None]
    implicit_relationships: frozenset[str]
    takes_input: bool
    services: tuple[tuple[str, str], ...] = ()  # the properties that it adds, and their interfaces


PROXIES = {
    "org.apache.nifi.python.processor.FlowFileTransform": Proxy(
        trigger_transform, frozenset({"original", "failure"}), takes_input=True
    ),
    "org.apache.nifi.python.processor.RecordTransform": Proxy(
        records.trigger_records,
        frozenset({"original", "failure"}),
        takes_input=True,
        services=((records.READER, services.READER), (records.WRITER, services.WRITER)),
    ),
    "org.apache.nifi.python.processor.FlowFileSource": Proxy(
        trigger_source, frozenset({"success"}), takes_input=False
    ),
}


def proxy_for(processor_class: type) -> Proxy | None:
    interfaces = getattr(getattr(processor_class, "Java", None), "implements", ())
    return next((PROXIES[name] for name in interfaces if name in PROXIES), None)
