import socket
import subprocess
import sys

import httpx
import psutil
import pytest

from nifiapi_shim.live import Api, Server, SetupError, wait_for

pytestmark = pytest.mark.nifi


def family(pid):
    parent = psutil.Process(pid)
    return [parent, *parent.children(recursive=True)]


def have_ended(processes):
    def alive(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return wait_for(lambda: not any(map(alive, processes)), "the processes to end", 30)


def test_it_listens_on_loopback_only(nifi_server):
    addresses = {
        connection.laddr.ip
        for process in family(nifi_server.pid)
        for connection in process.net_connections()
        if connection.status == psutil.CONN_LISTEN
    }

    assert addresses == {"127.0.0.1"}


def test_a_work_folder_serves_one_server(nifi_server):
    with pytest.raises(SetupError, match=f"process {nifi_server.pid}"):
        Server(nifi_server.work_dir, fresh=True).start()

    assert nifi_server.log_path.exists()


def test_a_folder_with_other_files_is_left_alone(tmp_path):
    (tmp_path / "conf").mkdir()

    with pytest.raises(SetupError, match="holds other files"):
        Server(tmp_path).start()


def test_a_taken_port_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(SetupError, match=f"Port {port} is not available"):
            Server(tmp_path, port=port).start()


@pytest.mark.slow
def test_the_command_keeps_the_flow_for_the_next_server(nifi_server, tmp_path):
    """One test, because each start takes many seconds. It runs beside the session's server."""
    command = [sys.executable, "-m", "nifiapi_shim.live", "--work-dir", tmp_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            canvas = process.stdout.readline().split()[-1]
            assert "<html" in httpx.get(canvas, trust_env=False).text
            root = Api(canvas.removesuffix("/nifi/")).root
            source = root.add_processor("GenerateFlowFile")
            queue = root.connect(source, root.add_funnel())
            source.run_once()
            stopped = family(process.pid)
        finally:
            process.terminate()
    assert process.returncode == 0
    assert have_ended(stopped)

    with Server(tmp_path) as server:
        assert server.api.root.activity().queued == {queue.id: 1}
        killed = family(server.pid)
        server.kill()
        assert len(killed) > 1
        assert have_ended(killed)
