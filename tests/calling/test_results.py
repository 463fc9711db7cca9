"""A result that is easy to get wrong is read as it was meant, or refused before the start."""

import pytest

from nifiapi_shim import Runner

BUFFERS = {
    "bytes": "f = io.BytesIO(); f.write(b'a\\nb')",
    "text": "f = io.StringIO(); print('a', 'b', sep='\\n', end='', file=f)",
    "rewound": "f = io.BytesIO(); f.write(b'a\\nb'); f.seek(0)",
    "temporary": "f = tempfile.TemporaryFile(); f.write(b'a\\nb')",
    "temporary text": "f = tempfile.NamedTemporaryFile('w+'); f.write('a\\nb')",
    "spooled": "f = tempfile.SpooledTemporaryFile(); f.write(b'a\\nb')",
    "read in part": "f = io.BytesIO(b'header\\na\\nb'); f.readline()",
}


def result_of(body, content=""):
    script = f"import io, tempfile\nfrom nifi_udf import Output\ndef g(flowfile):\n    {body}"
    runner = Runner("MapUDF", {"Script": script})
    runner.enqueue(content)
    return runner.run()


@pytest.mark.parametrize("give", ["return f", "yield f", "return Output(f)"])
@pytest.mark.parametrize("name", BUFFERS)
def test_a_file_leaves_with_what_was_written_to_it(name, give):
    assert result_of(f"{BUFFERS[name]}; {give}")["success"][0].text == "a\nb"


@pytest.mark.parametrize("before", ["pass", "flowfile.content"])
def test_an_input_that_was_read_to_its_end_has_no_rest(before):
    result = result_of(f"{before}; f = flowfile.open(); f.readline(); return f", "header\n")
    assert result["success"][0].text == ""


def test_a_file_that_can_only_be_written_fails_the_input():
    result = result_of("f = tempfile.TemporaryFile('wb'); f.write(b'a'); return f")
    assert "w+b" in result["failure"][0].attributes["udf.error.message"]


TWICE = "import functools\ndef _twice(f):\n return functools.wraps(f)(lambda m: [f(m), m.size])\n"


@pytest.mark.parametrize("processor", ["MapUDF", "ReduceUDF", "MessageTransform"])
@pytest.mark.parametrize(
    ("script", "is_valid"),
    [
        ("def f(m):\n print(m)", False),
        ("async def f(m) -> dict:\n return", False),
        ("def f(m):\n if m: return None\n raise KeyError", False),
        ("def f(m):\n def _inner(): return 1", False),
        ("import functools\n@functools.cache\ndef f(m):\n print(m)", False),
        ("class _F:\n def __call__(self, m): print(m)\nf = _F()", False),
        ("def f(m) -> None:\n print(m)", True),
        ("def f(m) -> 'None':\n print(m)", True),
        ("def f(m):\n if m: return m", True),
        ("def f(m):\n yield from ()", True),
        ("def f(m):\n raise KeyError", True),
        ("f = lambda m: m", True),
        (f"{TWICE}@_twice\ndef f(m):\n print(m)", True),
    ],
)
def test_a_forgotten_return_makes_the_processor_invalid(processor, script, is_valid):
    problems = Runner(processor, {"Script": script}).validate()
    assert ["never returns a value" in each for each in problems] == ([] if is_valid else [True])
