"""Map UDFs as they are written for Instabase Flow."""

import codecs

import pytest

from nifiapi_shim import FlowFile, Runner
from nifiapi_shim.chaining import feed
from nifiapi_shim.merging import merge
from tests.support import error_of, fanned_out, texts


def test_a_registered_function_is_called_by_formula(run_map):
    script = """
        from instabase.udf_utils.clients.udf_helpers import get_output_ibmsg

        def archive(record, folder, *args, **kwargs):
            message, error = get_output_ibmsg(record["input_filepath"], folder, record["content"])
            assert error is None
            name = "old-" + record["output_filename"]
            return {"out_files": [{"filename": name, "content": message}]}

        def register(name_to_fn):
            name_to_fn["Keep"] = {"fn": archive, "ex": "", "desc": ""}
    """
    contents = [b"text", bytes(range(256)), codecs.BOM_UTF8 + b"marked", b""]
    inputs = [(content, {"filename": "a.pdf"}) for content in contents]
    result = run_map(script, *inputs, properties={"Function": "keep(INPUT_RECORD, STEP_FOLDER)"})
    outputs = fanned_out(result)
    assert [each.content for each in outputs] == contents
    assert {(each.attributes["filename"], each.attributes["udf.name"]) for each in outputs} == {
        ("old-a.pdf", "Keep")
    }


def test_the_context_has_every_variable(run_map):
    script = """
        def describe(**kwargs):
            from instabase.provenance.registration import register_fn  # resolves here too

            context = kwargs["_FN_CONTEXT_KEY"]
            names = "INPUT_RECORD CONFIG JOB_ID INPUT_FOLDER ROOT_OUTPUT_FOLDER STEP_FOLDER"
            found = {name: context.get_by_col_name(name)[0] for name in names.split()}
            return found | {"unknown": context.get_by_col_name("LOGGER")[1].split(";")[0]}
    """
    properties = {
        "Function": "describe()",
        "Config": '{"keys": {"a": 1}}',
        "owner": "${who}",
        "Input Folder": "/in",
        "Output Folder": "/out/${who}",
    }
    result = run_map(
        script, ("é", {"filename": "a", "who": "me", "job.id": "7"}), properties=properties
    )
    assert result["success"][0].json() == {
        "INPUT_RECORD": {"input_filepath": "/in/a", "content": "é", "output_filename": "a"},
        "CONFIG": {"keys": {"a": 1}, "owner": "me"},
        "JOB_ID": "7",
        "INPUT_FOLDER": "/in",
        "ROOT_OUTPUT_FOLDER": "/out/me",
        "STEP_FOLDER": "/out/me/MapUDF",
        "unknown": "LOGGER is not available",
    }


def test_register_fn_has_a_plain_and_a_tracked_variant(map_runner):
    script = """
        from instabase.provenance.registration import register_fn
        from instabase.provenance.tracking import Value

        @register_fn(name="both", provenance=False)
        def variant(input_record, **kwargs):
            return "plain " + input_record["content"].decode("utf-8")

        @register_fn(name="both")
        def variant(input_record, **kwargs):
            return Value("tracked")

        @register_fn
        def initial(text: Value[str], **kwargs):
            return text[:1] + Value(text.value().upper())
    """
    runner = map_runner(script, "x", properties={"Function": "both"})
    assert texts(runner.run()["success"]) == ["plain x"]
    runner.properties["Function"] = "initial(both(INPUT_RECORD))"
    runner.enqueue("y")
    assert texts(runner.run()["success"]) == ["pPLAIN Y"]


def test_a_reduce_takes_records(new_runner):
    script = """
def unpack(input_records, **kwargs):
    for record in input_records:
        yield {"out_files": [{"filename": record["input_filepath"], "content": record["content"]}]}
"""
    runner = new_runner("ReduceUDF", {"Script": script, "Function": "unpack(INPUT_RECORDS)"})
    members = [FlowFile(b"1", {"filename": name, "absolute.path": "/in"}) for name in "ab"]
    outputs = fanned_out(feed(runner, [merge(members)]))
    assert [each.attributes["filename"] for each in outputs] == ["/in/a", "/in/b"]


@pytest.mark.parametrize("parameters", ["input_record", "text: str, _FN_CONTEXT_KEY", "**kwargs"])
def test_out_files_is_an_instruction_from_a_function_that_takes_a_record_or_the_context(parameters):
    script = f"def f({parameters}): return {{'out_files': [{{'filename': 'a', 'content': 'b'}}]}}"
    (output,) = feed(Runner("MapUDF", {"Script": script}), [FlowFile(b"", {})])["success"]
    assert (output.attributes["filename"], output.text) == ("a", "b")


@pytest.mark.parametrize(
    ("files", "cause"), [("'a'", "not a str"), ("[{'filename': 'a'}]", "entry 0 has no content")]
)
def test_malformed_out_files_fail_the_input(files, cause):
    script = f"def f(input_record): return {{'out_files': {files}}}"
    (failed,) = feed(Runner("MapUDF", {"Script": script}), [FlowFile(b"", {})])["failure"]
    assert cause in error_of(failed)[1]
