import json
import zipfile

import pytest
from nifiapi.__jvm__ import JvmHolder
from nifiapi.flowfiletransform import FlowFileTransformResult
from py4j.protocol import Py4JError, Py4JJavaError

from nifiapi_shim import NotEmulated, Runner


@pytest.fixture
def in_transform(processor):
    """Gives what `look(processor, flowfile)` returns inside `transform`, or raises its error."""

    def call(look, content="", **options):
        outcome = {}

        def transform(self, context, flowfile):
            try:
                outcome["value"] = look(self, flowfile)
            except Exception as error:
                outcome["error"] = error
            return FlowFileTransformResult("success")

        runner = Runner(processor(transform=transform), **options)
        runner.enqueue(content, {"city": "Zürich"})
        runner.run()
        if "error" in outcome:
            raise outcome["error"]
        return outcome["value"]

    return call


def test_the_input_has_five_methods(in_transform):
    assert [name for name in in_transform(lambda _, flowfile: dir(flowfile)) if name[0] != "_"] == [
        "getAttribute",
        "getAttributes",
        "getContentsAsBytes",
        "getContentsAsReader",
        "getSize",
    ]


def test_the_reader_splits_lines_as_java_does(in_transform):
    def lines(_, flowfile):
        return list(iter(flowfile.getContentsAsReader().readLine, None))

    assert in_transform(lines, b"a\r\n\nb\rc\xff") == ["a", "", "b", "c\ufffd"]


def test_attributes_are_an_unmodifiable_java_map(in_transform):
    assert in_transform(lambda _, flowfile: dict(flowfile.getAttributes()))["city"] == "Zürich"
    assert in_transform(lambda _, flowfile: flowfile.getAttributes().get("no", "default")) is None
    with pytest.raises(Py4JJavaError, match="UnsupportedOperationException"):
        in_transform(lambda _, flowfile: flowfile.getAttributes().put("k", "v"))


def test_the_input_is_unbound_after_its_call(in_transform):
    flowfile, attributes = in_transform(lambda _, flowfile: (flowfile, flowfile.getAttributes()))
    with pytest.raises(Py4JError, match="Target Object ID does not exist"):
        flowfile.getSize()
    assert attributes["city"] == "Zürich"


@pytest.mark.parametrize(
    "log", [lambda log: log.warning("x"), lambda log: log.info("{}", "x"), lambda log: log.info(1)]
)
def test_the_logger_has_only_javas_methods(processor, log):
    with pytest.raises(Py4JError, match="does not exist"):
        log(Runner(processor()).processor.logger)


def test_jackson_writes_a_map(in_transform):
    def write(self, flowfile):
        mapper = self.jvm.com.fasterxml.jackson.databind.ObjectMapper()
        return mapper.writeValueAsString(flowfile.getAttributes())

    assert json.loads(in_transform(write))["city"] == "Zürich"


def test_each_runner_has_its_own_jvm(in_transform):
    first, second = (in_transform(lambda self, _: (self.jvm, JvmHolder.jvm)) for _ in range(2))
    assert first[0] is first[1] is not second[0]


def test_a_class_that_is_lacking_raises_by_name_and_can_be_supplied(in_transform):
    def make(self, flowfile):
        return self.jvm.java.util.TreeSet()

    with pytest.raises(NotEmulated, match=r"java\.util\.TreeSet"):
        in_transform(make)
    assert in_transform(make, java_classes={"java.util.TreeSet": set}) == set()


def test_a_class_loads_only_from_a_jar_that_holds_it(in_transform, tmp_path):
    jar = tmp_path / "some.jar"

    def load(self, flowfile):
        urls = JvmHolder.gateway.new_array(self.jvm.java.net.URL, 1)
        urls[0] = self.jvm.java.io.File(str(jar)).toURI().toURL()
        return self.jvm.java.net.URLClassLoader(urls).loadClass("my.Thing").newInstance()

    with pytest.raises(Py4JJavaError, match=r"ClassNotFoundException: my\.Thing"):
        in_transform(load, java_classes={"my.Thing": list})
    with zipfile.ZipFile(jar, "w") as archive:
        archive.writestr("my/Thing.class", b"")
    assert in_transform(load, java_classes={"my.Thing": list}) == []
