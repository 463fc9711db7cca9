"""NiFi's standard validators."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

from nifiapi_shim.expressions import contains_expression, prepare
from nifiapi_shim.expressions.regex import compile_java
from nifiapi_shim.java import units
from nifiapi_shim.java.errors import JavaError


class Reason(NamedTuple):
    explanation: str
    against: str  # the value, or the part of it that is wrong


Check = Callable[[str], str | Reason | None]  # gives the reason why a value is invalid
SUBJECT = "<subject>"  # in a reason, stands for the property's name


@dataclass(frozen=True)
class Validator:
    check: Check
    trusts_expressions: bool = True  # their value is unknown until a FlowFile comes

    def explain(self, subject: str, value: str, el_supported: bool) -> Reason | None:
        if self.trusts_expressions and el_supported and contains_expression(value):
            return None
        reason = self.check(value)
        return (
            Reason(reason.replace(SUBJECT, subject), value) if isinstance(reason, str) else reason
        )


def _requires(test: Callable[[str], object], reason: str) -> Validator:
    return Validator(lambda value: None if test(value) else reason)


def _whole(
    value: str, bits: int, malformed: str, least: int | None = None, low: str = ""
) -> str | None:
    limit = 1 << (bits - 1)
    if not re.fullmatch(r"[-+]?\d{1,100}", value) or not -limit <= int(value) < limit:
        return malformed
    return low if least is not None and int(value) < least else None


def _port(value: str, least: int = 0) -> str | None:
    if malformed := _whole(value, 64, "not a valid integer"):
        return malformed
    within = least <= int(value) <= 65535
    return None if within else f"Value must be between {least} and 65535 (inclusive)"


def _hostname_ports(value: str) -> str | Reason | None:
    if not value:
        return f"{SUBJECT} cannot be empty"
    for address in value.rstrip(",").split(","):
        _, *ports = address.rstrip(":").split(":")
        if len(ports) != 1:
            return "Must be in hostname:port form (no scheme such as http://"
        if problem := _port(port := ports[0].strip(), least=1):
            return Reason(problem, port)
    return None


def _is_uri(value: str) -> bool:
    illegal = r'[\s"<>\\^`{|}]|%(?![0-9A-Fa-f]{2})|#.*#|^\w+:(//)?$'
    scheme, colon, _ = re.split("[/?#]", value)[0].partition(":")
    if re.search(illegal, value) or (
        colon and not re.fullmatch(r"[A-Za-z][A-Za-z0-9+.-]*", scheme)
    ):
        return False
    path = re.split("[?#]", re.sub(r"^[^/]*//[^/]*", "", value))[0]
    return bool(colon and "/" not in value) or not set(path) & set("[]")


def is_url(value: str) -> bool:
    return _is_uri(value) and bool(re.match(r"(?i)(https?|ftp|file|jar|mailto):", value))


def _regex(value: str) -> str | None:
    try:
        compile_java(value)
    except JavaError:
        return "Not a valid Java Regular Expression"
    return None


def _file_exists(value: str) -> str | None:
    return None if value and Path(value).exists() else f"File {value} does not exist"


def _evaluated_regex(value: str) -> str | None:
    try:
        return _regex(prepare(value).evaluate({}))
    except JavaError as error:
        return f"Failed to evaluate the Attribute Expression Language due to {error}"


_int32 = partial(_whole, bits=32, malformed="not a valid integer")

always_valid = Validator(lambda value: None)
non_empty = _requires(bool, f"{SUBJECT} cannot be empty")
boolean = _requires(
    lambda value: value.lower() in ("true", "false"), "Value must be 'true' or 'false'"
)
integer = Validator(_int32)
positive_integer = Validator(partial(_int32, least=1, low="not a positive value"))
non_negative_integer = Validator(
    partial(_int32, malformed="value is not a valid integer", least=0, low="value is negative")
)
long = Validator(partial(_whole, bits=64, malformed="not a valid Long"))
positive_long = Validator(
    partial(
        _whole, bits=64, malformed="not a valid 64-bit integer", least=1, low="not a positive value"
    )
)
# Java's NumberFormat is content with a number at the start.
number = _requires(re.compile(r"-?,*\.?\d|NaN").match, "not a valid Number")
port = Validator(_port)
hostname_port_list = Validator(_hostname_ports)
uri = _requires(_is_uri, "Not a valid URI")
url = _requires(is_url, "Not a valid URL")
regular_expression = Validator(_regex, trusts_expressions=False)
regular_expression_with_el = Validator(_evaluated_regex, trusts_expressions=False)
file_exists = Validator(_file_exists)
time_period = _requires(
    lambda value: units.nanoseconds(value) is not None,
    "Must be of format <duration> <TimeUnit> where <duration> is a non-negative integer and "
    "TimeUnit is a supported Time Unit, such as: nanos, millis, secs, mins, hrs, days",
)
data_size = _requires(
    lambda value: units.byte_count(value) is not None,
    "Must be of format <Data Size> <Data Unit> where <Data Size> is a non-negative integer and "
    "<Data Unit> is a supported Data Unit, such as: B, KB, MB, GB, TB",
)
