"""Describes a function's parameters as properties, for the dialog and for `nifi-udf generate`."""

import contextlib
import difflib
import re
from typing import NamedTuple

from nifi_udf.calling.survey import Survey
from nifi_udf.core.settings import Settings
from nifi_udf.kinds.messages.properties import brick_variables
from nifi_udf.kinds.steps.parameters import Parameter, as_text
from nifi_udf.scripts.properties import CONFIG
from nifi_udf.services.service import wanted_by
from nifi_udf.workers.properties import ISOLATION, RAY


class Descriptor(NamedTuple):
    name: str
    description: str
    required: bool
    sensitive: bool
    default: str | None
    choices: list[str]
    service: str = ""  # the Java interface of the controller service that it names


def descriptor_of(parameter: Parameter) -> Descriptor:
    if wanted := wanted_by(parameter.annotation):
        text = parameter.description or f"The controller service for {parameter.name}."
        return Descriptor(
            parameter.name, text, parameter.required, False, None, [], wanted.interface
        )
    default = parameter.default_text
    if parameter.override.default_value is None and "${" in (default or ""):
        default = None  # NiFi would evaluate it. Unset, the signature's default applies.
    return Descriptor(
        name=parameter.name,
        description=parameter.description or f"The parameter {parameter.name}.",
        required=parameter.required,
        sensitive=parameter.is_secret,
        default=default,
        choices=[as_text(each) for each in parameter.hint.choices],
    )


def listed(survey: Survey, settings: Settings, code: str) -> tuple[Descriptor, ...]:
    """The properties for a processor's dialog. `code` is the text of its script."""
    found: dict[str, Descriptor] = {}
    for function, declared, overrides in survey.parameters:
        # This runs the user's annotations and defaults. One that fails only goes unlisted.
        with contextlib.suppress(Exception):
            parameter = Parameter.of(function, declared, overrides)
            is_property = parameter.name in survey.services or parameter.converter
            if is_property and parameter.name not in settings.declared:
                each = descriptor_of(parameter)
                # A function and its resources may share one.
                if each.sensitive > found.setdefault(each.name, each).sensitive:
                    found[each.name] = each
    config = settings[CONFIG]
    return tuple(
        each._replace(
            required=each.required and name not in config,
            default=each.default if name not in config and _may_be_shown(each, code) else None,
        )
        for name, each in found.items()
    )


def strays(survey: Survey, settings: Settings, function: str) -> str:
    """The complaint about dynamic properties that the function can't receive, if there are any."""
    parameters = list(dict.fromkeys(each.name for _, each, _ in survey.parameters))
    known = {name.casefold(): name for name in (*settings.declared, *parameters)}
    unused = sorted(
        set(settings.dynamic) - {*known.values(), *parameters, *brick_variables(settings)}
    )
    if survey.takes_any or not unused:
        return ""
    close = difflib.get_close_matches(unused[0].casefold(), known, n=1, cutoff=0.8)
    return (
        f"{function} can't receive the property {', '.join(map(repr, unused))}"
        + (f" (did you mean {known[close[0]]!r}?)" if close else "")
        + "; delete it, or add a parameter of that name "
        f"(it has: {', '.join(parameters) or 'none'})"
    )


def services_on_ray(survey: Survey, settings: Settings) -> str:
    """The complaint about a controller service that Ray's tasks would need, if there is one."""
    taken = [name for name in survey.services if name in settings.dynamic]
    if not taken or settings[ISOLATION] != RAY:
        return ""
    return (
        f"{taken[0]!r} is a controller service, which Ray's tasks can't reach, as they run outside "
        "NiFi; set Isolation to Worker"
    )


def _may_be_shown(each: Descriptor, code: str) -> bool:
    """Whether the default stands in the script. One from the environment may be a secret."""
    text = each.default or ""
    if "${" in text or "#{" in text:  # NiFi would evaluate it
        return False
    words = set(re.findall(r"[^\W_]+", text)) - {"true", "false", "null"}
    is_short_number = bool(re.fullmatch(r"-?\d{1,6}(\.\d+)?(e.\d+)?", text))  # as from 60 * 60
    return is_short_number or bool(each.choices) or words <= set(re.findall(r"[^\W_]+", code))
