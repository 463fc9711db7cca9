"""The same work without nifi-udf: Parquet in, Python functions, Parquet out."""

import collections
import io
import itertools

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from benchmarks import table_functions

clips = table_functions.clips.func


def parquet(table):
    pq.write_table(table, file := io.BytesIO())
    return file.getvalue()


def over_parquet(compute):
    return lambda content: parquet(compute(pq.read_table(pa.BufferReader(content))))


def clip_list(duration):
    return [{"clip_start": float(a), "clip_end": float(b)} for a, b in clips(duration)]


@over_parquet
def unrolled_loop(videos):
    ids, indices, names, durations, starts, ends = columns = [[] for _ in range(6)]
    for id, (name, duration) in enumerate(zip(*videos.to_pydict().values(), strict=True)):
        for index, clip in enumerate(clips(duration)):
            ids.append(id)
            indices.append(index)
            names.append(name)
            durations.append(duration)
            starts.append(clip.clip_start)
            ends.append(clip.clip_end)
    added = pa.schema({"__source_row_id": "int64", "__child_index": "int32"})
    return pa.table(columns, pa.schema([*added, *videos.schema, *table_functions.clips.declared]))


@over_parquet
def loop_by_name(videos):
    """Appends every column for each child, whatever the table."""
    columns = collections.defaultdict(list)
    for id, row in enumerate(videos.to_pylist()):
        for index, clip in enumerate(clips(row["duration"])):
            columns["__source_row_id"].append(id)
            columns["__child_index"].append(index)
            for name, value in row.items():
                columns[name].append(value)
            for name, value in clip._asdict().items():
                columns[name].append(value)
    return pa.table(columns)


@over_parquet
def polars_expand(videos):
    kind = pl.List(pl.Struct({"clip_start": pl.Float64, "clip_end": pl.Float64}))
    frame = pl.from_arrow(videos).with_columns(c=pl.col("duration").map_elements(clip_list, kind))
    return frame.explode("c").unnest("c").to_arrow()


@over_parquet
def duckdb_expand(videos):
    with duckdb.connect() as database:
        kind = "STRUCT(clip_start DOUBLE, clip_end DOUBLE)[]"
        database.create_function("clips", clip_list, ["DOUBLE"], kind)
        select = "*, unnest(clips(duration), recursive := true)"
        return pa.table(database.from_arrow(videos).select(select))


@over_parquet
def sort_and_slice(rows):
    rows = rows.sort_by("key")
    ends = pc.run_end_encode(rows["key"].combine_chunks()).run_ends.to_pylist()
    parts = (rows.slice(start, end - start) for start, end in itertools.pairwise([0, *ends]))
    return pa.Table.from_batches(map(table_functions.count_and_sum, parts)).combine_chunks()


@over_parquet
def polars_groups(rows):
    def total(group):
        values = {"key": group["key"][0], "count": len(group), "sum": group["value"].sum()}
        return pl.DataFrame(values)

    return pl.from_arrow(rows).group_by("key").map_groups(total).to_arrow()


@over_parquet
def duckdb_groups(rows):
    with duckdb.connect() as database:
        database.create_function("total", lambda values: sum(values), ["BIGINT[]"], "BIGINT")
        select = "key, count(*) AS count, total(list(value)) AS sum"
        return pa.table(database.from_arrow(rows).aggregate(select, "key"))
