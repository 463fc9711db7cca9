"""Geneva's column and table functions, for scripts that were written for it."""

import functools

from nifi_udf import (
    ErrorHandlingConfig,
    Fail,
    FaultIsolation,
    Retry,
    Skip,
    SkipThresholdExceededError,
    fail_fast,
    retry_all,
    retry_transient,
    skip_on_error,
)
from nifi_udf.core.policy import ExceptionMatcher
from nifi_udf.kinds.tables.decorators import batch_udtf, scalar_udtf, udtf
from nifi_udf.kinds.tables.functions import UDTF, ScalarUDTF

from . import transformer
from .transformer import udf

chunker = functools.partial(scalar_udtf, inherit_input_columns=False)

__all__ = [
    "UDTF",
    "ErrorHandlingConfig",
    "ExceptionMatcher",
    "Fail",
    "FaultIsolation",
    "Retry",
    "ScalarUDTF",
    "Skip",
    "SkipThresholdExceededError",
    "batch_udtf",
    "chunker",
    "fail_fast",
    "retry_all",
    "retry_transient",
    "scalar_udtf",
    "skip_on_error",
    "transformer",
    "udf",
    "udtf",
]
