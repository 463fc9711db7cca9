"""Run NiFi's Python processors without NiFi. Importing this package makes `nifiapi` importable."""

from nifiapi_shim import api_finder
from nifiapi_shim.java.errors import NotEmulated
from nifiapi_shim.results import FlowFile, InvalidProcessor, Result
from nifiapi_shim.runner import Runner

__all__ = ["FlowFile", "InvalidProcessor", "NotEmulated", "Result", "Runner"]

api_finder.install()
