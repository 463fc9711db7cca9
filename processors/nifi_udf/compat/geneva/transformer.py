from typing import Any

import nifi_udf
from nifi_udf.kinds.tables.decorators import batch_udtf, scalar_udtf, udtf
from nifi_udf.kinds.tables.functions import UDTF, ScalarUDTF

__all__ = ["UDTF", "ScalarUDTF", "batch_udtf", "scalar_udtf", "udf", "udtf"]

# They say how Geneva's jobs are cut up and started, which here the flow does.
_OF_JOBS = ("min_checkpoint_size", "task_size", "auto_backfill", "manifest")


def udf(
    func: Any = None,
    *,
    cuda: bool = False,
    checkpoint_size: int | None = None,
    max_checkpoint_size: int | None = None,
    error_handling: nifi_udf.ErrorHandlingConfig | None = None,
    **options: Any,
) -> Any:
    """`nifi_udf.udf`, which also takes Geneva's other names for its options."""
    own = {name: value for name, value in options.items() if name not in _OF_JOBS}
    if error_handling and own.get("on_error"):
        raise ValueError("Give on_error or error_handling, not both")
    own["on_error"] = error_handling or own.get("on_error")
    own["batch_size"] = checkpoint_size or own.get("batch_size") or max_checkpoint_size
    own["num_gpus"] = own.get("num_gpus") or int(cuda)
    return nifi_udf.udf(func, **own)
