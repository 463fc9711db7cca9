"""What a processor's dialog shows, on the shim and on a real NiFi."""

from typing import NamedTuple

from nifiapi_shim import Runner


class Row(NamedTuple):
    description: str
    required: bool
    sensitive: bool
    default: str | None
    choices: list[str]


def dialog_of(runner):
    """The visible rows by name, in their order, once the runner has been validated."""
    if not isinstance(runner, Runner):
        return rows_of(runner._rig.processor)
    return {
        e.name: Row(e.description, e.required, e.sensitive, e.defaultValue, e.allowableValues or [])
        for e in runner._node.configuration().applicable()
    }


def rows_of(processor):
    # A request that overlaps a validation can leave NiFi with the old list, until the next one.
    processor.configure({})
    processor.validation_errors()
    config = processor.describe()["config"]
    descriptors, values = config["descriptors"], config["properties"]

    def is_visible(name):
        return all(
            is_visible(other := need["propertyName"])
            and values.get(other) is not None
            and values[other] in (need.get("dependentValues") or [values[other]])
            for need in descriptors[name].get("dependencies", ())
        )

    return {
        name: Row(
            each["description"],
            each["required"],
            each["sensitive"],
            each.get("defaultValue"),
            [choice["allowableValue"]["value"] for choice in each.get("allowableValues", ())],
        )
        for name, each in descriptors.items()
        if is_visible(name)
    }
