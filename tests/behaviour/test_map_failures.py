"""A failure costs one input, and loses nothing."""

from tests.support import error_of, fanned_out, texts

FAULTS = {
    "raise": ("1 / 0", "ZeroDivisionError", "division by zero"),
    "exit": ("sys.exit(3)", "SystemExit", "sys.exit(3) was called"),
    "number": ("42", "ResultError", "type int can't be"),
    "undeclared": ("Output(relationship='big')", "ResultError", "'big' is not declared"),
    "failure": ("Output('x', relationship='failure')", "ResultError", "so give it none"),
    "list": ("[Output('a')]", "ResultError", "yield each Output"),
    "json": ("{'a': object()}", "ResultError", "can't be written as JSON"),
    "name": ("Output(attributes={' ': 'a'})", "ResultError", "name must be printable"),
    "surrogate": ("Output(attributes={'a': '\\udcff'})", "ResultError", "'a' has a str"),
    "permanent": ("Output(attributes={'filename': None})", "ResultError", "can't be removed"),
    "mutation": ("flowfile.attributes.update(a='b')", "TypeError", "read-only"),
    "odd message": ("exec('raise OSError(chr(0xdcfe) * 9999)')", "OSError", "\\udcfe"),
    "unannotated": ("flowfile['a']", "TypeError", "annotate the parameter"),
    "closed": ("[f := open(sys.executable), f.close()][0]", "ResultError", "a closed file"),
    "stream": ("Output(iter([b'a', 1]))", "ResultError", "bytes or text, not int"),
}


def test_each_fault_sends_only_its_input_to_failure(run_map):
    cases = "".join(f"    if flowfile.text == {k!r}: return {v[0]}\n" for k, v in FAULTS.items())
    script = f"import sys\nfrom nifi_udf import Output\ndef f(flowfile):\n{cases}    return 'fine'"
    inputs = [(text, {"filename": "in"}) for fault in FAULTS for text in (fault, "good")]
    result = run_map(script, *inputs)
    assert texts(result["success"]) == ["fine"] * len(FAULTS)
    assert texts(result["original"]) == ["good"] * len(FAULTS)
    assert texts(result["failure"]) == list(FAULTS)
    for failed, (_, kind, hint) in zip(result["failure"], FAULTS.values(), strict=True):
        assert error_of(failed)[0] == kind
        assert hint in error_of(failed)[1]
        assert len(error_of(failed)[1]) <= 2000
        assert {name for name in failed.attributes if "udf." not in name} == {
            "filename",
            "path",
            "uuid",
        }


def test_a_failure_has_its_line_and_raises_a_bulletin(run_map):
    script = """
        import json

        def parse(text):
            return json.loads(text)

        def f(text: str):
            return parse(text)
    """
    result = run_map(script, ("{", {"filename": "bad.json"}), properties={"Function": "f"})
    assert error_of(result["failure"][0])[::2] == ("JSONDecodeError", "Script:4")
    (bulletin,) = result.bulletins
    assert bulletin.level == "ERROR"
    assert "f failed on 'bad.json'" in bulletin.message
    assert "return parse(text)" in bulletin.message


def test_outputs_before_an_error_are_dropped(run_map):
    script = """
        def f(text: str):
            yield text
            yield str(1 / int(text))
            if text == "4":
                return "lost"
    """
    result = run_map(script, *"10204")
    assert texts(fanned_out(result)) == ["1", "1.0", "2", "0.5"]
    assert texts(result["failure"]) == ["0", "0", "4"]
    assert "can't also return" in error_of(result["failure"][2])[1]


def test_an_endless_generator_stops_at_the_limit(run_map):
    script = """
        import itertools

        def f(text: str):
            yield from itertools.repeat("x", *([int(text)] if text else []))
    """
    result = run_map(script, "5", "", "6", properties={"Max Outputs": "5"})
    assert len(fanned_out(result)) == 5
    assert [error_of(each)[:2] for each in result["failure"]] == 2 * [
        (
            "LimitError",
            "One input gave more than 5 outputs; put more into each, or raise Max Outputs",
        )
    ]


def test_secrets_reach_no_attribute_or_log(run_map):
    script = """
        from urllib.parse import quote_plus

        def f(flowfile, token):
            raise ValueError(f"{token} {token!r} {quote_plus(token)}")
    """
    result = run_map(script, "", properties={"token": "s3cret /\\x"}, sensitive=["token"])
    assert error_of(result["failure"][0])[1] == "******** '********' ********"
    assert "s3cret" not in repr((result.logs, result.bulletins))


def test_an_input_that_succeeds_later_sheds_its_error(run_map):
    earlier = {f"udf.error.{part}": "old" for part in ("type", "message", "location")}
    result = run_map("def f(text: str): return text", ("a", earlier))
    assert not any(result["success"][0].attributes.get(name) for name in earlier)
    assert result.bulletins == []


POLICY = """
    import collections
    from nifi_udf import Fail, Retry, Skip, map_udf

    calls = collections.Counter()

    @map_udf(on_error=[
        Fail(OSError, match="fatal"),
        Retry(OSError, max_attempts=3, delay=0),
        Skip(KeyError, max_skip_count=2),
    ])
    {} def f(text: str):
        calls[text] += 1
        if text.startswith("skip"):
            raise KeyError(text)
        yield f"{{text}} {{calls[text]}}"
        if text != "flaky" or calls[text] < 3:
            raise OSError(f"{{text}} {{calls[text]}}")
"""


def check_policy(result):
    assert texts(fanned_out(result)) == ["flaky 3"]
    assert [error_of(each)[:2] for each in result["filtered"]] == [
        ("KeyError", "'skip 1'"),
        ("KeyError", "'skip 2'"),
    ]
    down, fatal, surplus = map(error_of, result["failure"])
    assert (down[1], fatal[1], surplus[0]) == ("down 3", "fatal 1", "SkipThresholdExceededError")


def test_on_error_retries_skips_and_fails(map_runner):
    for keyword in ("", "async "):
        script = POLICY.replace("{} ", keyword, 1).format()
        check_policy(
            map_runner(script, "flaky", "down", "fatal", "skip 1", "skip 2", "skip 3").run()
        )


def test_counters_show_calls_failures_and_time(new_runner):
    script = "import time\ndef f(text: str): return time.sleep(0.02) or [1 / int(text)]"
    runner = new_runner("MapUDF", {"Script": script})
    for text in "1023":
        runner.enqueue(text)
    counters = runner.run().counters
    assert (counters["Calls"], counters["Failures"]) == (4, 1)
    assert counters["Milliseconds"] >= 80
