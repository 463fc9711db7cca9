"""A real NiFi for tests and benchmarks: the server, its REST API, and a runner on top of both."""

from nifiapi_shim.live.api import Api
from nifiapi_shim.live.errors import NiFiError, SetupError
from nifiapi_shim.live.group import FIFO, Group
from nifiapi_shim.live.runner import LiveRunner
from nifiapi_shim.live.server import Server
from nifiapi_shim.live.waiting import wait_for

__all__ = ["FIFO", "Api", "Group", "LiveRunner", "NiFiError", "Server", "SetupError", "wait_for"]
