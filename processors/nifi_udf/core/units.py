"""Periods and sizes in NiFi's spelling."""

import re
from collections.abc import Mapping

_SECONDS = {
    name: seconds
    for names, seconds in [
        ("ns nano nanos nanosecond nanoseconds", 1e-9),
        ("ms milli millis millisecond milliseconds", 1e-3),
        ("s sec secs second seconds", 1),
        ("m min mins minute minutes", 60),
        ("h hr hrs hour hours", 3600),
        ("d day days", 86_400),
        ("w wk wks week weeks", 604_800),
    ]
    for name in names.split()
}
_BYTES = {name: 1024**power for power, name in enumerate(["b", "kb", "mb", "gb", "tb"])}


def seconds(text: str) -> float | None:
    """`2 sec` as 2.0, and a blank as None."""
    return _quantity(text, _SECONDS, "a period above zero, such as 500 ms, 2 sec or 5 min")


def byte_count(text: str) -> int | None:
    """`1 KB` as 1024, and a blank as None."""
    count = _quantity(text, _BYTES, "a size above zero, such as 512 MB or 2 GB")
    return None if count is None else int(count)


def _quantity(text: str, units: Mapping[str, float], expected: str) -> float | None:
    if not text.strip():
        return None
    match = re.fullmatch(r"(\d+(?:\.\d+)?)\s*([a-z]+)", text.strip().lower())
    if not match or match[2] not in units or not float(match[1]):
        raise ValueError(f"must be {expected}, not {text!r}")
    return float(match[1]) * units[match[2]]
