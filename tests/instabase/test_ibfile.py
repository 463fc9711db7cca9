import fsspec
import pytest

from nifi_udf.compat.instabase.clients import Clients

ibfile = Clients().ibfile


@pytest.fixture(scope="module")
def bucket():
    from moto.server import ThreadedMotoServer

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("NO_PROXY", "127.0.0.1")
        server = ThreadedMotoServer("127.0.0.1", port=0, verbose=False)
        server.start()
        endpoint = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
        options = {"key": "dummy", "secret": "dummy", "endpoint_url": endpoint}
        patch.setitem(fsspec.config.conf, "s3", options)
        fsspec.filesystem("s3").mkdir("bucket")
        yield "s3://bucket"
        server.stop()


@pytest.fixture(params=["local", "s3"])
def root(request, tmp_path):
    if request.param == "local":
        return str(tmp_path)
    return f"{request.getfixturevalue('bucket')}/{tmp_path.name}"


def test_files_are_written_listed_copied_and_removed(root):
    odd = f"{root}/a/scan[1]::é*.txt"
    assert ibfile.write_file(odd, "é") == (True, None)
    ibfile.write_file(f"{root}/a/b/deep", b"\xff")
    assert ibfile.read_file(odd.lstrip("/")) == ("é".encode(), None)
    assert (ibfile.is_file(odd), ibfile.is_dir(odd)) == (True, False)
    listing, _ = ibfile.list_dir(f"{root}/a", "")
    assert [(each.full_path, each.as_dict()["type"]) for each in listing.nodes] == [
        (f"{root}/a/b", "folder"),
        (odd, "file"),
    ]
    assert ibfile.copy(f"{root}/a", f"{root}/c") == (True, None)
    assert ibfile.rm(odd) == (True, None)
    assert (ibfile.exists(odd), ibfile.exists(f"{root}/a/b/deep")) == (False, True)
    assert ibfile.rm(f"{root}/a") == (True, None)
    assert not ibfile.exists(f"{root}/a")
    assert ibfile.read_file(f"{root}/c/b/deep") == (b"\xff", None)


def test_a_missing_file_is_an_error_in_the_pair(root):
    for call in (ibfile.read_file, ibfile.list_dir, ibfile.rm):
        value, error = call(f"{root}/missing")
        assert (value, error.split(":")[0]) == (None, "FileNotFoundError")


@pytest.mark.parametrize(("mode", "new"), [("w", "new"), ("wb", b"new")])
def test_a_write_shows_whole_or_not_at_all(root, mode, new):
    ibfile.write_file(path := f"{root}/file", "old")

    def write_and_fail():
        with ibfile.open(path, mode) as file:
            file.write(new)
            file.flush()
            assert ibfile.read_file(path)[0] == b"old"
            raise KeyError

    with pytest.raises(KeyError):
        write_and_fail()
    assert [each.name for each in ibfile.list_dir(root)[0].nodes] == ["file"]
    with ibfile.open(path, mode.replace("w", "a")) as file:
        file.write(new)
    with ibfile.open(path, "r") as file:
        assert file.read() == "oldnew"


def test_a_top_level_folder_is_never_removed(mocker):
    mocker.patch("fsspec.implementations.local.LocalFileSystem.isdir", return_value=True)
    rmtree = mocker.patch("shutil.rmtree")
    assert "top-level folder" in ibfile.rm("no-such-folder")[1]
    rmtree.assert_not_called()


def test_a_client_that_is_not_offered_is_named():
    with pytest.raises(AttributeError, match=r"doesn't offer CLIENTS\.llm_client"):
        _ = Clients().llm_client


def test_a_file_is_copied_into_a_folder(root):
    for name in ("a.txt", "b.txt"):
        ibfile.write_file(f"{root}/{name}", name)
    assert ibfile.copy(f"{root}/a.txt", f"{root}/new/") == (True, None)
    assert ibfile.copy(f"{root}/b.txt", f"{root}/new") == (True, None)
    assert [node.name for node in ibfile.list_dir(f"{root}/new")[0].nodes] == ["a.txt", "b.txt"]
