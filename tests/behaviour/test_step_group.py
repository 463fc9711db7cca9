import json
from pathlib import Path

from typer.testing import CliRunner

from nifi_udf.cli import app
from tests.support import error_of, texts

EXAMPLE = Path(__file__).parents[2] / "examples/steps"
SCRIPT = {"Script File": str(EXAMPLE / "order_steps.py")}
ORDER = (EXAMPLE / "order.json").read_text()


def test_a_branch_a_fork_a_join_and_a_nested_group(new_runner, transport):
    pipeline = {"Pipeline File": str(EXAMPLE / "pipeline.json"), "Config": '{"bulk_discount": 50}'}
    runner = new_runner("StepGroup", SCRIPT | pipeline | {"Transport": transport})
    runner.enqueue(ORDER)
    runner.enqueue(ORDER, {"order.threshold": "12"})
    runner.enqueue(ORDER, {"order.threshold": "@SIZE || 1"})
    runner.enqueue("{}")
    result = runner.run()
    assert [each.json() for each in result["success"]] == [
        {"prices": [125, 600], "total": 725, "currency": "EUR"},
        {"prices": [250, 1200], "total": 1450, "currency": "EUR"},
    ]
    expected = {"invoice.total": "725", "udf.name": "Price an order"}
    assert result["success"][0].attributes.items() >= expected.items()
    assert texts(result["failure"]) == [ORDER, "{}"]
    unfit, not_an_order = map(error_of, result["failure"])
    assert unfit[1].startswith("In the step 'SIZE': The value of 'threshold' is not a valid int")
    assert not_an_order[0] == "ContentError"


def test_a_wrong_pipeline_is_invalid_until_its_file_is_mended(new_runner, write):
    steps = [
        {"id": "A", "stepId": "is_huge"},
        {"id": "B", "stepId": "each_line", "nextStepId": "C"},
    ]
    file = write("pipeline.json", json.dumps({"steps": steps}))
    runner = new_runner("StepGroup", SCRIPT | {"Pipeline File": str(file)})
    (problem,) = runner.validate()
    assert "step 'A': the step 'is_huge' is unknown" in problem
    assert "step 'B': nextStepId is 'C'" in problem
    file.write_text(json.dumps({"steps": [{"id": "B", "stepId": "each_line"}]}))
    assert runner.validate() == []


def test_in_a_worker_with_a_secret_and_a_loop(new_runner, write):
    script = """
        from nifi_udf import step_function, step_object

        @step_object
        class Steps:
            @step_function("00000001-0000-0000-0000-00000000000a", type="branch")
            def again(self, text: str, token: str) -> bool:
                if text == "leak":
                    raise ValueError(f"{token} was refused")
                return text == "loop"
    """
    mapped = {"text": "$text", "token": "%token", "true": "A"}
    params = [{"name": name, "value": value} for name, value in mapped.items()]
    properties = {
        "Script File": str(write("steps.py", script)),
        "Pipeline": json.dumps({"steps": [{"id": "A", "stepId": "again", "params": params}]}),
        "Max Steps": "50",
        "Isolation": "Worker",
        "token": "hunter2",
    }
    runner = new_runner("StepGroup", properties, sensitive=["token"])
    for text in ("leak", "loop", "fine"):
        runner.enqueue(text)
    result = runner.run()
    assert texts(result["success"]) == ["fine"]
    leak, loop = map(error_of, result["failure"])
    assert leak == ("ValueError", "******** was refused", "steps.py:8")
    assert loop[1].startswith("The pipeline had run 50 steps when it came to 'A'")


def test_the_command_line_runs_one_step(tmp_path):
    arguments = [SCRIPT["Script File"], str(EXAMPLE / "order.json"), f"--out={tmp_path}"]
    done = CliRunner().invoke(app, ["run", *arguments, "--function=is_large", "-p", "threshold=12"])
    assert done.exit_code == 0, done.output
    assert (tmp_path / "false/order.json").read_text() == ORDER


def test_parallel_items_share_the_store_and_a_failed_input_leaves_no_writes(new_runner, write):
    script = """
        from nifi_udf import PipelineContext, step_function, step_object

        @step_object
        class Steps:
            @step_function("00000001-0000-0000-0000-00000000000a")
            def is_new(name: str, context: PipelineContext):
                return context.store.insert_if_absent(name, 1 / len(name))
    """
    fork = [{"name": "forkByValues", "value": "$json"}, {"name": "forkMethod", "value": "parallel"}]
    steps = [
        {"id": "F", "type": "fork", "params": fork, "nextStepId": "N"},
        {"id": "N", "stepId": "is_new", "params": [{"name": "name", "value": "@F"}]},
    ]
    properties = {
        "Script File": str(write("s.py", script)),
        "Pipeline": json.dumps({"steps": steps}),
    }
    runner = new_runner("StepGroup", properties)
    for names in (["a", "b"], ["c", ""], ["b", "c"]):
        runner.enqueue(json.dumps(names))
    result = runner.run()
    assert [each.json() for each in result["success"]] == [[True, True], [False, True]]
    assert error_of(result["failure"][0])[0] == "ForkError"
