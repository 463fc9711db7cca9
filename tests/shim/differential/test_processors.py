import json
from pathlib import Path

import pytest

from nifiapi_shim import ControllerService

pytestmark = pytest.mark.filterwarnings("ignore::nifiapi_shim.NiFiWarning")

HERE = Path(__file__).parent
FILE, FOLDER = HERE / "conftest.py", HERE / "extensions"

RESULTS = [
    "Result('success')",
    "Result('other', {'a': 'new', 'b': ''}, 'é')",
    "Result('success', contents=b'')",
    "Result('success', contents=bytearray(b'\\xff'))",
    "Result('success', {'uuid': 'mine', 'a': None})",
    "Result('failure', {'why': 'bad'}, 'lost')",
    "Result('original', {'b': '1'}, 'new')",
    "Result('success', flowfile.getAttributes())",
    "1 / 0",
    "self.logger.warning('no such method')",
    "flowfile.getAttributes().put('a', 'b')",
]
ROLLBACKS = [
    "Result('nowhere')",
    "None",
    "Result('success', {'n': 1})",
    "Result('success', contents=5)",
]
CALLS = [
    "flowfile.getSize() > 0",
    "flowfile.getAttribute('missing')",
    "flowfile.getAttribute(1)",
    "flowfile.getContentsAsBytes()[:1].decode()",
    "flowfile.getContentsAsReader().readLine()[:1]",
    "flowfile.getContents()",
    "sorted(flowfile.getAttributes())",
    "flowfile.getAttributes().get('missing', 'default')",
    "flowfile.getAttributes().getOrDefault('missing', 'default')",
    "flowfile.getAttributes()['missing']",
    "'a' in flowfile.getAttributes()",
    "flowfile.getAttributes().update(a='b')",
    "flowfile.getAttributes().pop('a')",
    "flowfile.getAttributes().copy()",
    "__import__('json').dumps(flowfile.getAttributes())",
    "self.logger.info('fine')",
    "self.logger.info('{}', 'x')",
    "self.logger.info(1)",
    "self.logger.error('x', ValueError())",
    "self.logger.exception('x')",
    "self.logger.isErrorEnabled()",
    "len(self.identifier)",
    "context.getName()",
    "context.getProperty('missing')",
    "context.yield_resources()",
    "self.jvm.java.util.Optional.ofNullable(None).isPresent()",
    "self.jvm.java.util.Optional.of('a').orElse('b')",
    "self.jvm.java.util.Optional.empty().get()",
    "self.jvm.java.util.HashMap().put('a', [1])",
    "self.jvm.java.util.ArrayList().get(0)",
    *(
        f"context.newPropertyValue({text!r}).{getter}"
        for getter, texts in {
            "asInteger()": ["7", " 7", "7.0"],
            "asFloat()": ["1e3", "x"],
            "asBoolean()": ["TRUE", "yes", " true"],
            "asTimePeriod(TimeUnit.SECONDS)": [
                "2 mins",
                "1500 ms",
                "1.9 s",
                "1.5 h",
                "1 week",
                "5",
                "1 S",
            ],
            "asTimePeriod(TimeUnit.MICROSECONDS)": ["1 ms", "1499 nanos"],
            "asDataSize(DataUnit.KB)": ["1 MB", "512b", "1.5 GB", "1 KiB", "5"],
            "evaluateAttributeExpressions()": ["${a}", "${a:trim()}"],
            "evaluateAttributeExpressions(flowfile).getValue()": [
                *("${a}", "${a}.json", "${'a'}.json", '${"a"}', "x${a}.json", "${a}${a}"),
                *("${now()}", "${dir}/x", "${a:toUpper()}!", "${PATH}", "$${a}", "${a:nope()}"),
            ],
        }.items()
        for text in texts
    ),
]
TRIPS = [
    "flowfile.getAttribute('a')",
    "flowfile.getContentsAsBytes()",
    "list(iter(flowfile.getContentsAsReader().readLine, None))",
    "dict(flowfile.getAttributes())",
    "self.logger.debug('x')",
    "context.getProperty('missing')",
    "Result('success', {'a': '1', 'b': '2'}).getAttributes()",
]
STATE = [
    f"context.getStateManager().{call}  # {step}"
    for step, call in enumerate(
        [
            "clear(Scope.LOCAL)",
            "getState(Scope.LOCAL).toMap()",
            "setState({'a': '1', 'none': None}, Scope.LOCAL)",
            "getState(Scope.LOCAL).toMap() == {'a': '1', 'none': None}",
            "getState(Scope.LOCAL).get('missing')",
            "getState(Scope.CLUSTER).get('a')",
            "getState(Scope.LOCAL).getStateVersion().isdecimal()",
            "replace(setattr(self, 'old', context.getStateManager().getState(Scope.LOCAL))"
            " or self.old, {'b': '2'}, Scope.LOCAL)",
            "replace(self.old, {'stale': '3'}, Scope.LOCAL)",
            "setState({'a': [1]}, Scope.LOCAL)",
            "getState(Scope.LOCAL).toMap()",
        ]
    )
]
VALIDATED = {
    "NON_EMPTY": ["", " "],
    "NON_EMPTY_EL": ["", " ", "a", "${a}"],
    "BOOLEAN": ["TRUE", "yes", " true"],
    "INTEGER": ["-1", "+1", "2147483648", " 1", "1.0", "${a}"],
    "POSITIVE_INTEGER": ["1", "0", "x"],
    "NON_NEGATIVE_INTEGER": ["0", "-1", "x"],
    "LONG": ["2147483648", "9223372036854775808", "1_000"],
    "POSITIVE_LONG": ["1", "0", "1.0"],
    "NUMBER": ["1.5", "1,000", "1x", "x1", "+1", "-.5", ""],
    "PORT": ["0", "65535", "65536", "x"],
    "HOSTNAME_PORT_LIST": ["a:1, b:2", "a", "a:x", "a:70000", ":1", "http://a:1", ""],
    "URI": [
        "s3://bucket/key",
        "a b",
        "a%zz",
        "relative/path",
        "a#b#c",
        "1a:b",
        "a[1]",
        "//[::1]/a?b[]",
    ],
    "URL": ["https://example.com/a?b=c", "example.com", "s3://bucket", "http://a b", "file:/a"],
    "REGULAR_EXPRESSION": ["(?<n>a)+", "(", "(?P<n>a)", "a{", "[b-a]", "${a}"],
    "REGULAR_EXPRESSION_WITH_EL": ["a+", "(", "${a}("],
    "TIME_PERIOD": ["1.5 secs", "5", "1 fortnight", "1SEC", "-1 s", " 1 s"],
    "DATA_SIZE": ["10mb", "10 MiB", "1.5 GB", "10"],
    "FILE_EXISTS": [FILE, FOLDER, HERE / "missing"],
    "file": [FILE, FOLDER, HERE / "missing", f"{FILE},{FILE}", " "],
    "folder": [FILE, FOLDER],
    "many": [f"{FILE}, {FOLDER}", f"{FILE},{HERE / 'missing'},{HERE / 'lost'}", ","],
    "url": ["https://example.com/a", "nonsense", FILE],
    "text": ["any, thing"],
}


def answers(runner, codes):
    runner.enqueue(json.dumps(codes), {"a": "x", "dir": "d"})
    return runner.run()["success"][0].json()


def test_results(probe, outcomes, agree):
    """Two rollbacks to a run: NiFi retries them in turns, and a third might never be tried."""
    seen = {}
    for codes in RESULTS + ROLLBACKS[:2], ROLLBACKS[2:]:
        with probe("Scripted") as runner:
            runner.patience = 3
            for code in codes:
                runner.enqueue("old", {"filename": code, "code": code, "a": "kept"})
            result = runner.run()
        assert len(result.bulletins) >= len(result.queued)
        seen |= outcomes(result)
    agree(seen)


def test_calls(probe, agree):
    agree(answers(probe("Scripted"), CALLS))


def test_what_outlives_a_call(probe, agree):
    runner = probe("Scripted")
    keep = "(flowfile, flowfile.getAttributes(), flowfile.getContentsAsReader())"
    uses = ["self.kept[0].getSize()", "self.kept[1].get('a')", "self.kept[2].readLine()"]
    runner.enqueue("x", {"code": f"setattr(self, 'kept', {keep}) or Result('other')", "a": "old"})
    agree(answers(runner, uses))


def test_round_trips(probe, agree):
    """On the server, the probe counts the commands that py4j sends."""
    runner, seen = probe("Scripted"), {}
    for code in TRIPS:
        counted = f"Result('success', contents=str(trips(lambda: {code})))"
        runner.enqueue("a\nb", {"code": counted, "a": "x"})
    for code, output in zip(TRIPS, runner.run()["success"], strict=True):
        seen[code] = int(output.text)
    agree(seen)


def test_state(probe, agree):
    runner = probe("Scripted")
    agree(answers(runner, STATE) | {"at the end": dict(runner.state["LOCAL"])})


def test_validators(probe, agree):
    values = {
        f"{kind} {number}": value
        for kind, given in VALIDATED.items()
        for number, value in enumerate(given)
    }
    values |= {f"{kind} el": "${a}" for kind in VALIDATED}
    problems = probe("Scripted", values).validate()
    agree({name: [each for each in problems if f"'{name}'" in each] for name in values})


def test_resources(probe, agree):
    values = {"file": FILE, "many": f"{FILE}, {FOLDER}", "text": "plain, text", "text 2": FILE}
    calls = [
        "context.getProperty('file').asResource().getLocation()",
        "context.getProperty('file').asResource().asFile().getName()",
        "context.getProperty('file').asResource().isAccessible()",
        "context.getProperty('file').asResource().read().readAllBytes()[:3].decode()",
        "context.getProperty('many').asResources().getCount()",
        "list(context.getProperty('many').asResources().asLocations())",
        "[r.getResourceType().name() for r in context.getProperty('many').asResources().asList()]",
        "context.getProperty('text').asResource().getLocation()",
        "context.getProperty('text').asResource().read().readAllBytes().decode()",
        "context.getProperty('text 2').asResource().getResourceType().name()",
        "context.newPropertyValue('x').asResource()",
    ]
    agree(answers(probe("Scripted", values), calls))


def test_parameters(probe, agree):
    texts = ["#{a}", "<#{a}#{'b c'}>", "##{a}", "###{a}", "#{a", "# {a}", "#{el}"]
    texts += ["${#{a}:toUpper()}!", "${a:append(#{a})}", "${a:append('#{a}')}"]
    values = {f"p {el} {n}": text for el in ("el", "plain") for n, text in enumerate(texts)}
    runner = probe("Scripted", values | {"secret": "#{key}"}, sensitive=["secret"])
    seen = {"no context": sorted(set(runner.validate()))}
    runner.parameters = {"a": "one", "b c": "two", "el": "${a:length()}"}
    runner.sensitive_parameters = {"key": "hidden"}
    calls = [
        f"[(p := context.getProperty({name!r})).getValue(), "
        "p.evaluateAttributeExpressions(flowfile).getValue()]"
        for name in runner.properties
    ]
    seen |= answers(runner, calls)
    del runner.parameters["el"]
    seen["missing"] = sorted(runner.validate())
    runner.properties["p el 6"] = runner.properties["p plain 6"] = "#{key}"
    agree(seen | {"wrong sensitivity": sorted(runner.validate())})


def test_a_dynamic_property_after_a_start(probe, agree):
    runner = probe("Scripted", {"early": "1"})
    runner.run()
    runner.properties |= {"early": "2", "late": "3"}
    agree({"problems": runner.validate()})


def test_configurations(probe, agree):
    runner, seen = probe("Configured"), {}
    for values in [
        {},
        {"Mode": "unheard of", "count": "0"},
        {"Mode": "keyed"},
        {"Mode": "object"},
        {"Surprise": "x"},
    ]:
        runner.properties = values
        seen[repr(values)] = sorted(runner.validate())
    agree(seen | {"relationships": sorted(runner.relationships)})


def test_a_source(probe, outcomes, agree):
    runner = probe("Configured")
    seen = {"defaults": outcomes(runner.run(triggers=2))}
    for values in [
        {"Mode": "keyed", "key": "hidden", "Reader": ControllerService("CSVReader")},
        {"Mode": "nothing", "key": "hidden"},
        {"Mode": "raise", "key": "hidden"},
    ]:
        runner.properties = values
        result = runner.run()
        seen[values["Mode"]] = [outcomes(result), [each.level for each in result.bulletins]]
    agree(seen | {"state": dict(runner.state["LOCAL"])})
