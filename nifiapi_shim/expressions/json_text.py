"""JSON as Jackson writes it."""

import json
import re
from collections.abc import Callable
from typing import Any, NoReturn

from nifiapi_shim.expressions.values import printed


def dumps(value: Any, double: Callable[[float], str] = printed) -> str:
    match value:
        case dict():
            return "{" + ",".join(f"{dumps(k)}:{dumps(v, double)}" for k, v in value.items()) + "}"
        case list():
            return f"[{','.join(dumps(each, double) for each in value)}]"
        case str():
            quoted = json.dumps(value, ensure_ascii=False)
            return re.sub(
                r"\\(?:u(....)|.)", lambda m: f"\\u{m[1].upper()}" if m[1] else m[0], quoted
            )
        case float():
            return double(value)
    return printed(value)


def refuse_constant(name: str) -> NoReturn:
    """For `parse_constant`: Python's parser alone takes NaN and Infinity."""
    raise ValueError(f"{name} is not JSON")
