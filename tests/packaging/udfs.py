"""Functions of each kind, for generated processors."""

import enum
from collections.abc import Iterator
from typing import Annotated

import pyarrow as pa
from pydantic import Field, SecretStr

from nifi_udf import Output, PipelineContext, map_udf, reduce_udf, step_function, step_object, udtf

AWKWARD = (
    'It\'s "quoted", \\ {braced} ${filename} %s\n"""\nraise SystemExit # café 😀 ' + "long " * 30
)


class Tone(enum.Enum):
    SOFT = "soft"
    LOUD = "loud"


@map_udf(relationships=["empty"])
def greet_all(
    text: str,
    job_id,
    key: SecretStr,
    greeting: Annotated[str, Field(description=AWKWARD)] = "Hello",
    tone: Tone = Tone.SOFT,
    times: int = 1,
    literal: str = "${filename}",
):
    """Greets whoever the content names.

    Args:
        times: How often.
    """
    if text == "leak":
        raise ValueError(key.get_secret_value())
    if not text:
        return Output(relationship="empty")
    said = f"{greeting} {text} {literal} {key.get_secret_value()};" * times
    return said.upper() if tone is Tone.LOUD else said


@reduce_udf(key="team")
def sum_scores(scores: Iterator[int], key, bonus: int):
    return {key: sum(scores) + bonus}


@udtf(output_schema=pa.schema([("n", pa.int64())]))
class TopRows:
    """Keeps a table's first rows."""

    def __init__(self, count: int):
        self.count = count

    def __call__(self, source, skip: int = 0):
        yield source.to_arrow().slice(skip, self.count)


@step_object
class Routing:
    @step_function("00000001-0000-0000-0000-00000000000a", "Route", AWKWARD, "branch", AWKWARD[:30])
    def by_global(self, name: str, context: PipelineContext) -> Tone:
        return context.globals[name]
