"""CheckpointUDF: a function judges each record."""

from typing import Any

from nifi_udf.calling.parameters import content_argument
from nifi_udf.calling.properties import MAX_OUTPUTS
from nifi_udf.calling.results import each_result, is_many
from nifi_udf.core.errors import ResultError, shown
from nifi_udf.core.output import Output
from nifi_udf.core.settings import Settings
from nifi_udf.core.status import CHECKPOINT_NAME, REASONS
from nifi_udf.core.udf import Input, Udf
from nifi_udf.kinds.kind import Kind, udf_of
from nifi_udf.kinds.variables import FOLDERS, bind_hook
from nifi_udf.scripts.loading import Script

HELD = "held"
MAX_REASONS = 20


def build(script: Script, settings: Settings) -> Udf:
    hook = bind_hook(script, settings, "CheckpointUDF", content_argument)

    def judge(item: Input) -> Output:
        if not (reasons := _reasons(hook.call(item))):
            return Output()
        secrets = settings.secrets(item.evaluated)
        listed = [shown(each, secrets) for each in reasons[:MAX_REASONS]]
        if len(reasons) > MAX_REASONS:
            listed.append(f"and {len(reasons) - MAX_REASONS} more")
        attributes = {REASONS: listed, CHECKPOINT_NAME: settings.processor_name}
        return Output(attributes=attributes, relationship=HELD)

    return udf_of(script, hook.function, judge, relationships=(HELD,))


def _reasons(verdict: Any) -> list[str]:
    """The reasons to hold a record, from any form of the function's result; none to pass it."""
    if verdict is None:
        return []
    if type(verdict).__name__ in ("bool", "bool_"):  # NumPy's too, as pandas comparisons give
        return [] if verdict else ["The function returned False"]
    many = isinstance(verdict, list | tuple) or is_many(verdict)
    reasons = verdict if isinstance(verdict, list | tuple) else list(each_result(verdict))
    for reason in reasons:
        if not isinstance(reason, str):
            raise ResultError(
                "A checkpoint gives None or True to pass, and False, a reason or a list of reasons "
                f"as text to hold; it gave the type {type(reason).__name__}"
                + (" among its reasons" if many else "")
            )
    return [reason for reason in reasons if reason]


CHECKPOINT = Kind(
    build,
    FOLDERS,
    {HELD: f"Records that didn't pass, unchanged, with {REASONS}."},
    without=(MAX_OUTPUTS,),
)
