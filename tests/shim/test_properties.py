import pytest
from nifiapi.flowfiletransform import FlowFileTransformResult
from nifiapi.properties import (
    DataUnit,
    ExpressionLanguageScope,
    PropertyDependency,
    PropertyDescriptor,
    StandardValidators,
    TimeUnit,
    ValidationResult,
)
from nifiapi.relationship import Relationship

from nifiapi_shim import ControllerService, NiFiWarning, NotEmulated, Runner

WITH_EL = {"expression_language_scope": ExpressionLanguageScope.FLOWFILE_ATTRIBUTES}


def context_of(runner):
    runner.run()
    return runner.processor.process_context


@pytest.mark.parametrize(("scope", "problems"), [(WITH_EL, 0), ({}, 1)])
def test_an_expression_passes_a_validator_only_where_it_is_supported(processor, scope, problems):
    count = PropertyDescriptor("P", "", validators=[StandardValidators.INTEGER_VALIDATOR], **scope)
    assert len(Runner(processor(count), {"P": "${n}"}).validate()) == problems


def test_problems_are_worded_as_on_the_canvas(processor):
    sample = processor(
        PropertyDescriptor("name", "", display_name="Name", required=True),
        PropertyDescriptor("Mode", "", allowable_values=["a", "b"]),
        customValidate=lambda self, context: [ValidationResult("Never", "asked")],
    )
    assert Runner(sample, {"Mode": "c", "Extra": "x"}).validate() == [
        "'Name' is invalid because Name is required",
        "'Mode' validated against 'c' is invalid because "
        "Given value not found in allowed set 'a, b'",
        "'Extra' validated against 'x' is invalid because "
        "'Extra' is not a supported property or has no Validator associated with it",
    ]


def test_a_property_counts_only_when_its_dependency_is_met(processor):
    mode = PropertyDescriptor("Mode", "", default_value="plain")
    needs = [PropertyDependency(mode, "secret")]
    runner = Runner(processor(mode, PropertyDescriptor("Key", "", True, dependencies=needs)))

    assert context_of(runner).getProperty("Key") is None
    runner.properties["Mode"] = "secret"
    assert runner.validate() == ["'Key' is invalid because Key is required"]


def test_custom_validation_can_set_the_relationships(processor):
    def customValidate(self, context):
        self.exits = [Relationship(context.getProperty("Exit").getValue(), "")]
        return [ValidationResult("Fine", valid=True), ValidationResult("Exit", "it is odd")]

    sample = processor(
        PropertyDescriptor("Exit", ""),
        customValidate=customValidate,
        getRelationships=lambda self: self.exits,
    )
    runner = Runner(sample, {"Exit": "left"})

    assert runner.relationships == {"left", "failure", "original"}
    assert runner.validate() == ["'Exit' is invalid because it is odd"]


def test_an_exception_in_custom_validation_is_a_problem(processor):
    [problem] = Runner(processor(customValidate=lambda self, context: 1 / 0)).validate()
    assert problem.startswith("'Perform Validation' is invalid because Failed to trigger")
    assert "ZeroDivisionError" in problem


def test_a_default_that_is_not_allowed_hides_all_properties(processor):
    broken = PropertyDescriptor("Mode", "", default_value="c", allowable_values=["a"])
    [bulletin] = Runner(processor(broken)).run().bulletins
    assert "Default value [c] is not in the set of allowable values" in bulletin.message


def test_a_service_is_any_object_that_the_test_gives(processor):
    sample = processor(PropertyDescriptor("Pool", "", controller_service_definition="DBCPService"))
    pool = object()

    value = context_of(Runner(sample, {"Pool": pool})).getProperty("Pool")
    assert value.asControllerService() is pool
    assert "not a valid Controller Service" in Runner(sample, {"Pool": "id"}).validate()[0]
    wrong = Runner(sample, {"Pool": ControllerService("CSVReader")})
    assert "not a DBCPService" in wrong.validate()[0]


@pytest.mark.parametrize(
    ("service", "name"),
    [
        (ControllerService("XMLReader"), "XMLReader"),
        (ControllerService("CSVReader", {"Quote Character": "'"}), "Quote Character"),
    ],
)
def test_a_service_or_setting_that_is_lacking_raises_by_name(processor, service, name):
    reader = PropertyDescriptor("R", "", controller_service_definition="RecordReaderFactory")
    with pytest.raises(NotEmulated, match=name):
        context_of(Runner(processor(reader), {"R": service})).getProperty("R").asControllerService()


def test_dynamic_properties_can_be_sensitive(processor):
    sample = processor(getDynamicPropertyDescriptor=lambda self, name: PropertyDescriptor(name, ""))
    runner = Runner(sample, {"user": "me", "token": "t"}, sensitive=["token"])

    properties = context_of(runner).getProperties().items()
    assert [(key.name, key.dynamic, key.sensitive, value) for key, value in properties] == [
        ("user", True, False, "me"),
        ("token", True, True, "t"),
    ]


def test_typed_getters(processor):
    value = context_of(Runner(processor())).newPropertyValue

    assert (value("3").asInteger(), value("3").asFloat(), value(None).asInteger()) == (3, 3.0, None)
    assert value("True").asBoolean() is True
    assert value("2 mins").asTimePeriod(TimeUnit.MILLISECONDS) == 120_000
    assert value("512 KB").asDataSize(DataUnit.MB) == 0.5


@pytest.mark.parametrize(
    ("text", "in_python", "in_java"),
    [
        ("${name}", "a", "a"),
        ("${name}.json", "a", "a.json"),
        ("${'name'}.json", "a", "a.json"),
        ("${dir}/x", "d/x", "d/x"),
        ("x${name}.json", "xa.json", "xa.json"),
        ("${name:toUpper()}!", "A!", "A!"),
        ("${literal(1)}", "", "1"),
        ("$${name}", "$${name}", "${name}"),
    ],
)
def test_the_fast_path_is_as_faulty_as_nifis_and_warns(
    processor, recwarn, text, in_python, in_java
):
    def transform(self, context, flowfile):
        value = context.getProperty("P")
        python = value.evaluateAttributeExpressions(flowfile).getValue()
        java = value.property_value.evaluateAttributeExpressions(flowfile.getAttributes())
        return FlowFileTransformResult("success", {"python": python, "java": java.getValue()})

    sample = processor(PropertyDescriptor("P", "", **WITH_EL), transform=transform)
    runner = Runner(sample, {"P": text})
    runner.enqueue(attributes={"name": "a", "dir": "d"})

    attributes = runner.run()["success"][0].attributes
    assert (attributes["python"], attributes["java"]) == (in_python, in_java)
    warned = [each.category for each in recwarn if "fast path" in str(each.message)]
    assert warned == [NiFiWarning] * (in_python not in (in_java, text))


def test_evaluating_with_no_flowfile_raises_as_in_nifi(processor):
    with pytest.raises(AttributeError):
        context_of(Runner(processor())).newPropertyValue("${a}").evaluateAttributeExpressions()
