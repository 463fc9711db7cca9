"""Time zones in which timestamps keep the day and the hour that they were written with.

An Arrow column has one zone, where text has an offset for each value.
"""

import contextlib
import functools
import zoneinfo
from collections.abc import Iterable, Iterator

import pyarrow as pa
import pyarrow.compute as pc

from nifi_udf.formats.arrays.dates import ZONES

UTC = "UTC"
_SECONDS = pa.timestamp("s", UTC)
_USUAL = [UTC, *(f"Etc/GMT{hours:+}" for hours in range(-14, 13)), *ZONES.values(), "Asia/Kolkata"]


def zones_in(kind: pa.DataType) -> set[str]:
    """Of its timestamps, at any depth."""
    inner = (zones_in(kind.field(place).type) for place in range(kind.num_fields))
    return {kind.tz} if getattr(kind, "tz", None) else set().union(*inner)


def offsets_of(plain: pa.Array) -> pa.Array:
    """Of times in ISO 8601, as `+01:00`."""
    endings = pc.utf8_slice_codeunits(plain, -6)
    return pc.replace_substring_regex(endings, r"^.*Z$|^-00:00$", "+00:00")


def zone_of_texts(column: Iterable[pa.Array]) -> str | None:
    """For times in ISO 8601: their one offset, or else a zone whose summer time explains them."""
    parts, offsets = [], set()
    for plain in filter(len, (each.drop_null() for each in column)):
        offsets.update((own := offsets_of(plain)).unique().to_pylist())
        clocks = pc.utf8_slice_codeunits(plain, 0, 19)
        moments = pc.binary_join_element_wise(clocks, own, "").cast(_SECONDS)
        parts.append(_samples(moments, clocks.cast(pa.timestamp("s"))))
    if len(offsets) > 1:
        return _fitting(parts)
    return str(offsets.pop()).replace("+00:00", UTC)


def named(batches: Iterable[pa.RecordBatch]) -> tuple[str, dict[str, str]]:
    """One zone for all timestamps, and a name for each zone whose hours that would change.

    Polars and DuckDB take no offset for a zone.
    """
    samples: dict[str, list[pa.Table]] = {}
    for times in (each for batch in batches for column in batch for each in _times_in(column)):
        samples.setdefault(times.type.tz, []).append(_samples(times, pc.local_timestamp(times)))
    zone, others, fitting = UTC, {}, list[pa.Table]()
    for own in sorted(samples, key=lambda each: each == UTC):
        if found := _fitting(fitting + samples[own], [own, *samples]):
            zone, fitting = found, fitting + samples[own]
        else:
            others[own] = _fitting(samples[own], [own]) or own
    return zone, others


def _times_in(column: pa.Array) -> Iterator[pa.Array]:
    if getattr(column.type, "tz", None):
        yield column
    elif zones_in(kind := column.type):
        if pa.types.is_map(kind):
            column = column.cast(pa.list_(kind.field(0).type))
        for inner in column.flatten() if pa.types.is_struct(kind) else [column.flatten()]:
            yield from _times_in(inner)


def _samples(moments: pa.Array, clocks: pa.Array) -> pa.Table:
    """Each day's first and last moment at each offset. A zone that fits these fits all."""
    seconds, local = (
        pc.floor_temporal(each.cast(pa.timestamp(each.type.unit)), unit="second")
        .cast(pa.timestamp("s"))
        .cast(pa.int64())
        for each in (moments, clocks)
    )
    rows = {"day": pc.divide(seconds, 86400), "offset": pc.subtract(local, seconds), "at": seconds}
    days = pa.table(rows).drop_null().group_by(["day", "offset"], use_threads=False)
    ends = days.aggregate([("at", "min"), ("at", "max")])
    return pa.concat_tables(
        pa.table({"at": ends[end], "local": pc.add(ends[end], ends["offset"])})
        for end in ("at_min", "at_max")
    )


def _fitting(parts: list[pa.Table], preferred: Iterable[str] = ()) -> str | None:
    def fits(zone: str, rows: pa.Table) -> bool:
        with contextlib.suppress(pa.ArrowInvalid):  # for a zone that only Python knows
            local = pc.local_timestamp(rows["at"].cast(pa.timestamp("s", zone)))
            return bool(local.cast(pa.int64()).equals(rows["local"]))
        return False

    samples = pa.concat_tables(parts)
    few = samples.take(pa.arange(0, len(samples), 1 + len(samples) // 32))
    every = [*(each for each in preferred if each[0] not in "+-"), *_USUAL, *_all_zones()]
    return next((zone for zone in every if fits(zone, few) and fits(zone, samples)), None)


@functools.cache
def _all_zones() -> list[str]:
    return sorted(each for each in zoneinfo.available_timezones() if "/" in each)
