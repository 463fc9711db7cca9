import pytest
from py4j.protocol import Py4JJavaError

from nifiapi_shim.java.content import store
from nifiapi_shim.java.flow import InputQueue, Outputs
from nifiapi_shim.java.record import new_record
from nifiapi_shim.java.session import Session


@pytest.fixture
def queue():
    return InputQueue(new_record({"filename": name}, store([name.encode()])) for name in "abc")


@pytest.fixture
def outputs():
    return Outputs({"success"})


@pytest.fixture
def session(queue, outputs):
    return Session(queue, outputs)


def names(records):
    return "".join(record.attributes["filename"] for record in records)


def test_get_while_stops_at_the_first_refusal(session):
    assert names(session.get_while(lambda record: record.attributes["filename"] != "b")) == "a"
    assert names(session.get_while(lambda record: True)) == "bc"
    assert session.get() is None


def test_a_stale_handle_resolves_to_the_current_version(session):
    first = session.get()
    session.write(first, [b"n", b"ew"])
    current = session.put_attributes(first, {"k": "v"})

    assert (first.size, current.size) == (1, 3)
    with session.read(first) as stream:
        assert stream.read() == b"new"


def test_core_attributes_are_protected(session):
    record = session.get()
    session.put_attributes(record, {"uuid": "mine", "null": None, "k": "v"})
    changed = session.remove_attributes(record, ["uuid", "filename", "path", "k"])

    assert changed.attributes == record.attributes


def test_children_inherit_and_make_one_fork_event(session, outputs):
    parent = session.put_attributes(session.get(), {"k": "v", "discard.reason": "x"})
    children = [session.create(parent), session.create(parent)]
    for record in *children, parent:
        session.transfer(record, "success")

    assert session.commit() == 1
    assert outputs.queues["success"] == [*children, parent]
    assert children[0].attributes.keys() == {"uuid", "filename", "path", "k"}
    assert outputs.provenance == [("FORK", parent.uuid, (children[0].uuid, children[1].uuid))]


def test_requeued_flowfiles_keep_their_place(session, queue):
    first, second = session.get(), session.get()
    session.requeue(second)
    session.requeue(first)

    assert session.commit() == 0
    assert names(session.get_while(lambda record: True)) == "abc"


def test_rollback_restores_and_penalizes(session, queue, outputs):
    record = session.get()
    session.transfer(session.put_attributes(record, {"filename": "z"}), "success")
    session.rollback()

    assert (len(queue), outputs.queues) == (2, {})
    assert names(queue.end_penalties()) == "abc"


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda s, r: s.commit(), "transfer relationship not specified"),
        (lambda s, r: s.transfer(r, "other"), "'other' is not known"),
        (lambda s, r: (s.transfer(r, "success"), s.read(r)), "already marked for transfer"),
        (lambda s, r: (s.read(r), s.transfer(r, "success")), "already in use"),
        (lambda s, r: s.read(new_record({})), "not known in this session"),
        (lambda s, r: s.requeue(s.create(r)), "no queue to go back to"),
        (lambda s, r: s.put_attributes(r, {"": "v"}), "Invalid attribute key"),
    ],
)
def test_misuse_is_rejected(session, misuse, message):
    with pytest.raises(Py4JJavaError, match=message):
        misuse(session, session.get())
