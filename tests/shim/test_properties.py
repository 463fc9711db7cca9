import pytest
from nifiapi.flowfiletransform import FlowFileTransformResult
from nifiapi.properties import (
    DataUnit,
    ExpressionLanguageScope,
    PropertyDependency,
    PropertyDescriptor,
    ResourceDefinition,
    StandardValidators,
    TimeUnit,
    ValidationResult,
)
from nifiapi.relationship import Relationship

from nifiapi_shim import NotEmulated, Runner

WITH_EL = {"expression_language_scope": ExpressionLanguageScope.FLOWFILE_ATTRIBUTES}


def context_of(runner):
    runner.run()
    return runner.processor.process_context


@pytest.mark.parametrize(
    ("validator", "good", "bad", "reason"),
    [
        ("NON_EMPTY", " ", "", "P cannot be empty"),
        ("BOOLEAN", "TRUE", "yes", "Value must be 'true' or 'false'"),
        ("INTEGER", "-1", "2147483648", "not a valid integer"),
        ("POSITIVE_INTEGER", "1", "0", "not a positive value"),
        ("NON_NEGATIVE_INTEGER", "0", "-1", "value is negative"),
        ("LONG", "2147483648", "1_000", "not a valid Long"),
        ("POSITIVE_LONG", "1", "1.0", "not a valid 64-bit integer"),
        ("NUMBER", "1.5", "one", "not a valid Number"),
        ("PORT", "0", "65536", "Value must be between 0 and 65535"),
        ("HOSTNAME_PORT_LIST", "a:1,b:2", "a:1,b", "Must be in hostname:port form"),
        ("URI", "s3://bucket/key", "a b", "Not a valid URI"),
        ("URL", "https://example.com", "example.com", "Not a valid URL"),
        ("REGULAR_EXPRESSION", "(?<n>a)+", "(", "Not a valid Java Regular Expression"),
        ("TIME_PERIOD", "1.5 secs", "5", "Must be of format <duration>"),
        ("DATA_SIZE", "10mb", "10 MiB", "Must be of format <Data Size>"),
        ("FILE_EXISTS", __file__, "missing", "File missing does not exist"),
    ],
)
def test_standard_validators(processor, validator, good, bad, reason):
    validators = [getattr(StandardValidators, f"{validator}_VALIDATOR")]
    sample = processor(PropertyDescriptor("P", "", validators=validators))

    assert Runner(sample, {"P": good}).validate() == []
    [problem] = Runner(sample, {"P": bad}).validate()
    assert problem.startswith(f"'P' validated against '{bad}' is invalid because {reason}")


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


def test_a_resource_definition_raises_by_name(processor):
    file = PropertyDescriptor("File", "", resource_definition=ResourceDefinition())
    with pytest.raises(NotEmulated, match="resource definitions, which 'File' has"):
        Runner(processor(file)).validate()


def test_dynamic_properties_can_be_sensitive(processor):
    sample = processor(
        getDynamicPropertyDescriptor=lambda self, name: PropertyDescriptor(name, "", dynamic=True)
    )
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
def test_the_python_fast_path_is_as_faulty_as_nifis(processor, text, in_python, in_java):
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


def test_evaluating_with_no_flowfile_raises_as_in_nifi(processor):
    with pytest.raises(AttributeError):
        context_of(Runner(processor())).newPropertyValue("${a}").evaluateAttributeExpressions()
