"""Has Arrow and Polars give datetimes whose difference is the time that passed.

Python subtracts and compares by the clock where two share one `tzinfo` object, which is an hour
off across a change of summer time. So each offset gets its own object for the zone, as in pytz.
"""

import functools
import sys
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

import pyarrow as pa

from nifi_udf.formats.arrays.zones import zones_in

_OF_SERIES = "to_list get_index get_index_signed min max mean median quantile first last"


def prepare_for(*kinds: pa.DataType) -> None:
    """Before a function gets such columns. A process that meets no named zone pays nothing."""
    if any("/" in zone for kind in kinds for zone in zones_in(kind)):
        _wrap_arrow()
        if "polars" in sys.modules:
            _wrap_polars()


@functools.cache
def _wrap_arrow() -> None:
    _wrap(pa.lib, "_datetime_from_int", _giving)


@functools.cache
def _wrap_polars() -> None:
    polars = sys.modules["polars"]
    _wrap(type(polars.Series()._s), _OF_SERIES, _giving)
    _wrap(type(polars.DataFrame()._df), "row_tuple row_tuples", _giving)
    _wrap(polars.Series, "map_elements", _calling)
    _wrap(polars.DataFrame, "map_rows", _calling)


def _wrap(owner: Any, names: str, wrapper: Callable[..., Any]) -> None:
    for name in names.split():
        if original := getattr(owner, name, None):  # not every version has each
            setattr(owner, name, wrapper(original))


def _giving(original: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *args, **options: _by_offset(original(*args, **options))


def _calling(original: Callable[..., Any]) -> Callable[..., Any]:
    def method(self: Any, function: Callable[[Any], Any], *args: Any, **options: Any) -> Any:
        return original(self, lambda value: function(_by_offset(value)), *args, **options)

    return method


def _by_offset(value: Any) -> Any:
    kind = type(value)
    if kind is datetime and type(value.tzinfo) is ZoneInfo and value.tzinfo.key:
        return value.replace(tzinfo=_zone(value.tzinfo.key, value.utcoffset()))
    if kind is dict:
        return {key: _by_offset(each) for key, each in value.items()}
    return kind(map(_by_offset, value)) if kind is list or kind is tuple else value


@functools.cache
def _zone(name: str, offset: timedelta) -> ZoneInfo:
    return ZoneInfo.no_cache(name)
