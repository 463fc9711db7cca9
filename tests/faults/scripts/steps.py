from typing import Annotated

import probe

from nifi_udf import StepParameter, step_function, step_object


@step_object
class Steps:
    @step_function("6d1f0b52-7c3e-4a89-b0d4-92e5a7c81f36")
    def see(self, key: Annotated[str, StepParameter(content=True)]) -> str:
        return probe.visit(key)
