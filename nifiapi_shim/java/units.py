"""Time periods and data sizes, as people write them in properties."""

import re

SECOND = 10**9
NANOSECONDS_IN = {
    name: nanoseconds
    for names, nanoseconds in {
        "ns nano nanos nanosecond nanoseconds": 1,
        "ms milli millis millisecond milliseconds": 10**6,
        "s sec secs second seconds": SECOND,
        "m min mins minute minutes": 60 * SECOND,
        "h hr hrs hour hours": 3600 * SECOND,
        "d day days": 86400 * SECOND,
        "w wk wks week weeks": 7 * 86400 * SECOND,
    }.items()
    for name in names.split()
}
BYTES_IN = {"B": 1, "KB": 1 << 10, "MB": 1 << 20, "GB": 1 << 30, "TB": 1 << 40}

_AMOUNT = re.compile(r"(\d+(?:\.\d+)?)\s*([A-Za-z]+)", re.ASCII)


def nanoseconds(period: str) -> int | None:
    match = _AMOUNT.fullmatch(period.lower())
    if match and match[2] in NANOSECONDS_IN:
        return round(float(match[1]) * NANOSECONDS_IN[match[2]])
    return None


def byte_count(size: str) -> float | None:
    match = _AMOUNT.fullmatch(size.upper())
    return float(match[1]) * BYTES_IN[match[2]] if match and match[2] in BYTES_IN else None
