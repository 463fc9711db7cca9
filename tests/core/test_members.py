import contextlib
import io
import tarfile
import warnings
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

import nifiapi_shim
from nifi_udf import ContentError, FlowFile
from nifi_udf.core.errors import LimitError
from nifi_udf.core.members import is_merged, members
from nifi_udf.core.spool import CHUNK, Span
from nifiapi_shim.flowfile_stream import pack


def zipped(*entries):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in entries:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # of equal names
                archive.writestr(name, content)
    return file.getvalue()


def tarred(*entries, mode="w", kind=tarfile.REGTYPE):
    with tarfile.open(fileobj=(file := io.BytesIO()), mode=mode) as archive:
        for name, content in entries:
            entry = tarfile.TarInfo(name)
            entry.size, entry.type = len(content), tarfile.DIRTYPE if name[-1] == "/" else kind
            archive.addfile(entry, io.BytesIO(content))
    return file.getvalue()


def gzipped(*entries):
    return tarred(*entries, mode="w:gz")


def streamed(*entries):
    return pack(nifiapi_shim.FlowFile(content, {"filename": name}) for name, content in entries)


ARCHIVES = [zipped, tarred, gzipped]
FORMATS = [*ARCHIVES, streamed]


@pytest.mark.parametrize("make", ARCHIVES)
def test_an_archive_as_people_make_it(make):
    content = make(
        ("scans/", b""),
        ("scans/größe.txt", b"1"),
        ("__MACOSX/scans/._größe.txt", b"x"),
        ("scans/.DS_Store", b"x"),
        ("scans/Icon\r", b""),
        ("scans/~$open.docx", b"x"),
        ("same", b"2"),
        ("same", b"3"),
        ("../../etc/up", b"4"),
        ("windows\\way", b"5"),
    )
    found = list(members(FlowFile(content, {"job.id": "7", "mime.type": "application/zip"})))
    assert [(each.attributes["path"] + each.filename, each.text) for each in found] == [
        ("scans/größe.txt", "1"),
        ("./same", "2"),
        ("./same", "3"),
        ("etc/up", "4"),
        ("windows/way", "5"),
    ]
    assert found[1].attributes == {"job.id": "7", "filename": "same", "path": "./"}


def test_a_zip_name_in_undeclared_utf8():
    content = zipped(("XX.txt", b"")).replace(b"XX", "é".encode())
    assert [each.filename for each in members(FlowFile(content))] == ["é.txt"]


@pytest.mark.parametrize("make", FORMATS)
def test_large_members_outlive_the_iteration(make, tmp_path):
    contents = [b"a" * (CHUNK + 1), b"small", b"b" * (2 * CHUNK)]
    packed = make(*(("name", each) for each in contents))
    (path := tmp_path / "spool").write_bytes(b"before" + packed + b"after")
    with path.open("rb") as file:
        found = list(members(FlowFile(Span(file, 6, len(packed)))))
        assert [each.content for each in found] == contents


TEXTS = st.text(max_size=5) | st.sampled_from(["x" * 65534, "x" * 65535, "é" * 40_000])


@given(st.lists(st.tuples(st.binary(), st.dictionaries(TEXTS, TEXTS, max_size=3)), min_size=1))
def test_a_stream_keeps_content_and_attributes(given):
    package = pack(nifiapi_shim.FlowFile(*each) for each in given)
    assert [(each.content, each.attributes) for each in members(FlowFile(package))] == given


@pytest.mark.parametrize("make", FORMATS)
def test_no_cut_passes_for_fewer_members(make):
    first, second = ("a", b"first"), ("b", b"second")
    content = make(first, second)
    for size in range(min(len(content), 5000)):
        if make is streamed and size == len(streamed(first)):
            continue  # the format has no end mark
        with contextlib.suppress(ContentError):
            assert [each.text for each in members(FlowFile(content[:size]))] == ["first", "second"]


def test_another_zip_s_directory_does_not_pass_for_the_whole():
    inner = zipped(("inner", b"1"))
    with zipfile.ZipFile(outer := io.BytesIO(), "w") as archive:
        archive.writestr("letter.docx", inner)
    for content in (outer.getvalue()[:-30], inner * 2, inner + zipped()):
        with pytest.raises(ContentError, match="end to end"):
            list(members(FlowFile(content)))


@pytest.mark.parametrize("make", [zipped, gzipped])
def test_no_flipped_byte_changes_content(make):
    content = make(("a", b"first"), ("b", b"second"))
    for index in range(len(content)):
        damaged = content[:index] + bytes([content[index] ^ 0x55]) + content[index + 1 :]
        with contextlib.suppress(ContentError):
            found = [each.content for each in members(FlowFile(damaged))]
            assert found == [b"first", b"second"], index


@pytest.mark.parametrize("make", FORMATS)
def test_the_member_limit(make):
    merged = FlowFile(make(("a", b""), ("b", b"")))
    assert len(list(members(merged, max_members=2))) == 2
    with pytest.raises(LimitError, match="more than 1 members"):
        list(members(merged, max_members=1))


@pytest.mark.parametrize("make", ARCHIVES)
def test_the_size_limit_applies_before_expanding(make):
    with pytest.raises(LimitError, match="expand to more than 99 bytes"):
        next(members(FlowFile(make(("a", bytes(100)))), max_expanded=99))


def test_a_huge_tar_header_is_refused():
    with pytest.raises(ContentError, match="larger than 1 MiB"):
        list(members(FlowFile(gzipped(("a" * 2 * CHUNK, b"")))))


def test_a_link_is_refused():
    with pytest.raises(ContentError, match="'a' is a link"):
        list(members(FlowFile(tarred(("a", b""), kind=tarfile.SYMTYPE))))


def test_what_counts_as_merged():
    assert all(is_merged(FlowFile(make(("a", b"")))) for make in FORMATS)
    assert not is_merged(FlowFile(b"x" * 256 + b"mustard"))
    assert not is_merged(FlowFile(zipped(("a", b"")), {"filename": "Sheet.XLSX"}))
