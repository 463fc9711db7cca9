"""Plain Python functions as Apache NiFi processors."""

from nifi_udf.core.errors import ContentError, SkipThresholdExceededError, UdfError
from nifi_udf.core.flowfile import FlowFile
from nifi_udf.core.output import Output
from nifi_udf.core.policy import (
    ErrorHandlingConfig,
    Fail,
    FaultIsolation,
    Retry,
    Skip,
    fail_fast,
    retry_all,
    retry_transient,
    skip_on_error,
)
from nifi_udf.flow.map import map_udf

__all__ = [
    "ContentError",
    "ErrorHandlingConfig",
    "Fail",
    "FaultIsolation",
    "FlowFile",
    "Output",
    "Retry",
    "Skip",
    "SkipThresholdExceededError",
    "UdfError",
    "fail_fast",
    "map_udf",
    "retry_all",
    "retry_transient",
    "skip_on_error",
]
