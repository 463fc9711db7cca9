"""Run NiFi's Python processors without NiFi. Importing this package makes `nifiapi` importable."""

from nifiapi_shim import api_finder
from nifiapi_shim.java.errors import NotEmulated
from nifiapi_shim.results import FlowFile, InvalidProcessor, NiFiWarning, Result
from nifiapi_shim.runner import Runner
from nifiapi_shim.settings import ControllerService

__all__ = [
    "ControllerService",
    "FlowFile",
    "InvalidProcessor",
    "NiFiWarning",
    "NotEmulated",
    "Result",
    "Runner",
]

api_finder.install()
