"""Replaces values within JSON rows, so that the keys keep their order and the rest its text."""

from collections.abc import Iterable, Mapping
from typing import Any

import pyarrow as pa
from msgspec import Raw

from nifi_udf.formats.arrays.columns import DIGITS
from nifi_udf.formats.json.blocks import unparsed_values
from nifi_udf.formats.records import ENCODER, json_values


def with_values(rows: Iterable[bytes], columns: Mapping[str, list[Any]]) -> list[bytes]:
    """JSON rows with other values at these keys. A key that a row lacks isn't added for a null."""
    records = list(map(unparsed_values, rows))
    for name, values in columns.items():
        for record, value in zip(records, values, strict=True):
            if value is not None or name in record:
                record[name] = value
    return list(map(ENCODER.encode, records))


def with_columns(rows: pa.Array, columns: Mapping[str, tuple[pa.Field, pa.Array]]) -> pa.Array:
    """As `with_values`, for arrays."""
    values = {
        name: [text and Raw(text) for text in array.to_pylist()]
        if field.metadata == DIGITS
        else json_values(array)
        for name, (field, array) in columns.items()
    }
    return pa.array(with_values(rows.to_pylist(), values), pa.binary())
