"""The examples of Metalus's page on step annotations, in Python."""

from dataclasses import dataclass, field
from typing import Annotated

from pydantic import BaseModel, SecretStr

from nifi_udf import (
    PipelineContext,
    PipelineStepResponse,
    StepParameter,
    branch_results,
    step_function,
    step_object,
    step_parameters,
    step_results,
)


@dataclass(frozen=True)
class ReaderOptions:
    format: str = "csv"


class Authorization(BaseModel):
    user: str
    password: SecretStr


@dataclass
class Client:
    url: str
    user: str | None
    flags: list[str] = field(default_factory=list)


@step_object
class FileSteps:
    @staticmethod
    @step_function(
        "87db259d-606e-46eb-b723-82923349640f",
        "Load a table",
        "Reads a table from a path",
        "Pipeline",
        "InputOutput",
    )
    def read_from_path(
        path: str, pipeline_context: PipelineContext, options: ReaderOptions = ReaderOptions()
    ) -> list[str]:
        return [path, options.format, pipeline_context.flowfile.text]


@step_object
class ScriptSteps:
    @step_function(
        "a7e17c9d-6956-4be0-a602-5b5db4d1c08b", "Script step", "Shows it", "Pipeline", "Scripting"
    )
    def process_script(
        self,
        script: Annotated[str, StepParameter("script", True, None, "python", None, None)],
        pipelineContext,
    ) -> PipelineStepResponse:
        return PipelineStepResponse(script)


@step_object
class ApiSteps:
    @step_function(
        "15889487-fd1c-4c44-b8eb-973c12f91fae", "Make a client", "For a host", "Pipeline", "API"
    )
    @step_parameters(
        {
            "host_url": StepParameter(required=True, description="With its port"),
            "authorization": StepParameter(required=False, description="Who connects"),
            "self_signed": StepParameter(required=False, description="Trust any certificate"),
        }
    )
    @classmethod
    def create_client(
        cls, host_url: str, authorization: Authorization | None = None, self_signed: bool = False
    ) -> Client:
        return Client(host_url, authorization and authorization.user, ["lax"] * self_signed)


@step_object
class BranchSteps:
    @step_function(
        "f32647a5-b4b1-4eb8-92b1-51a23c828365", "Decide", "Says yes or no", "branch", "Decision"
    )
    @branch_results("true", "false")
    def branch_function(test: bool) -> str:
        return "true" if test else "false"


@step_object
class ResultSteps:
    @step_results(primary_type="pyarrow.Table", secondary_types={"schema": ReaderOptions})
    @step_function(
        "315972d9-316f-46d0-8111-277b7837ea2f", "Return two", "And a schema", "Pipeline", "Test"
    )
    def some_function(path: str, context: PipelineContext) -> PipelineStepResponse:
        return PipelineStepResponse([path], {"schema": ReaderOptions()})


class Unmarked:
    @step_function("not even an id")
    def skipped(): ...
