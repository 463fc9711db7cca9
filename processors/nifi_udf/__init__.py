"""Plain Python functions as Apache NiFi processors."""

import importlib.util
from typing import TYPE_CHECKING, Any

from nifi_udf.core.errors import (
    ContentError,
    ServiceError,
    SkipThresholdExceededError,
    UdfError,
    Unavailable,
)
from nifi_udf.core.flowfile import FlowFile
from nifi_udf.core.output import Output
from nifi_udf.core.policy import (
    ErrorHandlingConfig,
    Fail,
    FaultIsolation,
    Retry,
    Skip,
    fail_fast,
    on_error,
    retry_all,
    retry_transient,
    skip_on_error,
)
from nifi_udf.kinds.map import map_udf
from nifi_udf.kinds.steps.annotations import (
    StepParameter,
    branch_results,
    step_function,
    step_object,
    step_parameters,
    step_results,
)
from nifi_udf.kinds.steps.context import PipelineContext, PipelineStepResponse
from nifi_udf.scripts.resources import resource
from nifi_udf.services.cache import Cache
from nifi_udf.services.database import Database
from nifi_udf.services.java import JavaService
from nifi_udf.services.lookup import Lookup
from nifi_udf.storage.store import store

if TYPE_CHECKING:
    # Not in __all__: importing one of these makes it a candidate for the script's function.
    from nifi_udf.kinds.jobs.stock import job_files as job_files
    from nifi_udf.kinds.jobs.stock import job_results as job_results
    from nifi_udf.kinds.messages.clients import Consumer, Producer
    from nifi_udf.kinds.messages.message import (
        JsonDeserializer,
        JsonSerializer,
        Message,
        RawDeserializer,
        RawSerializer,
    )
    from nifi_udf.kinds.messages.properties import (
        NAME,
        RAVEN_URL,
        SUBSCRIPTION,
        TOPIC_IN,
        TOPIC_OUT,
    )
    from nifi_udf.kinds.messages.topics import Reader
    from nifi_udf.kinds.reduce.kind import reduce_udf
    from nifi_udf.kinds.reduce.windows import Window
    from nifi_udf.kinds.tables.columns.decorator import udf
    from nifi_udf.kinds.tables.decorators import batch_udtf, scalar_udtf, udtf

# Imported at first use, so that each processor loads only its own kind.
_LAZY = {
    **dict.fromkeys(["Consumer", "Producer"], "kinds.messages.clients"),
    **dict.fromkeys(
        ["JsonDeserializer", "JsonSerializer", "Message", "RawDeserializer", "RawSerializer"],
        "kinds.messages.message",
    ),
    **dict.fromkeys(
        ["NAME", "RAVEN_URL", "SUBSCRIPTION", "TOPIC_IN", "TOPIC_OUT"], "kinds.messages.properties"
    ),
    "Reader": "kinds.messages.topics",
    "job_files": "kinds.jobs.stock",
    "job_results": "kinds.jobs.stock",
    "reduce_udf": "kinds.reduce.kind",
    "Window": "kinds.reduce.windows",
    **dict.fromkeys(["batch_udtf", "scalar_udtf", "udtf"], "kinds.tables.decorators"),
    "udf": "kinds.tables.columns.decorator",
}

__all__ = [
    "NAME",
    "RAVEN_URL",
    "SUBSCRIPTION",
    "TOPIC_IN",
    "TOPIC_OUT",
    "Cache",
    "Consumer",
    "ContentError",
    "Database",
    "ErrorHandlingConfig",
    "Fail",
    "FaultIsolation",
    "FlowFile",
    "JavaService",
    "JsonDeserializer",
    "JsonSerializer",
    "Lookup",
    "Message",
    "Output",
    "PipelineContext",
    "PipelineStepResponse",
    "Producer",
    "RawDeserializer",
    "RawSerializer",
    "Reader",
    "Retry",
    "ServiceError",
    "Skip",
    "SkipThresholdExceededError",
    "StepParameter",
    "UdfError",
    "Unavailable",
    "Window",
    "branch_results",
    "fail_fast",
    "map_udf",
    "on_error",
    "reduce_udf",
    "resource",
    "retry_all",
    "retry_transient",
    "skip_on_error",
    "step_function",
    "step_object",
    "step_parameters",
    "step_results",
    "store",
]
if importlib.util.find_spec("pyarrow"):  # MapUDF runs without it, and `import *` must work there
    __all__ += ["batch_udtf", "scalar_udtf", "udf", "udtf"]


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_LAZY[name]}"), name)
