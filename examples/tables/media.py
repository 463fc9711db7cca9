"""Four table functions over a list of videos.

nifi-udf run examples/tables/media.py examples/tables/samples --out out --function extract_clips
"""

from collections.abc import Iterator
from typing import NamedTuple

import geneva
import pyarrow as pa
import pyarrow.compute as pc
from geneva import scalar_udtf


@geneva.udtf(
    output_schema=pa.schema(
        [
            pa.field("row_id", pa.int64()),
            pa.field("cluster_id", pa.int64()),
            pa.field("duplicate_row_ids", pa.list_(pa.int64())),
        ]
    ),
    input_columns=["row_id", "phash"],
)
class NearDuplicates:
    """Keeps the first of each cluster of videos whose perceptual hashes differ in few bits."""

    def __init__(self, threshold: int = 4):
        self.threshold = threshold

    def __call__(self, source) -> Iterator[pa.RecordBatch]:
        clusters = []
        for row in source.to_list():
            near = (c for c in clusters if self.is_near(c[0]["phash"], row["phash"]))
            if cluster := next(near, None):
                cluster.append(row)
            else:
                clusters.append([row])
        yield pa.RecordBatch.from_pydict(
            {
                "row_id": [cluster[0]["row_id"] for cluster in clusters],
                "cluster_id": range(len(clusters)),
                "duplicate_row_ids": [[row["row_id"] for row in c[1:]] for c in clusters],
            }
        )

    def is_near(self, one, other):
        return (one ^ other).bit_count() <= self.threshold


@geneva.udtf(
    output_schema=pa.schema({"row_id": pa.int64(), "score": pa.int64(), "model": pa.string()}),
    input_columns=["row_id", "text"],
)
def compute_scores(source, model_name: str = "default"):
    for batch in source.to_batches():
        words = pc.list_value_length(pc.utf8_split_whitespace(batch["text"]))
        model = pa.repeat(model_name, batch.num_rows)
        yield pa.record_batch({"row_id": batch["row_id"], "score": words, "model": model})


class Clip(NamedTuple):
    clip_start: float
    clip_end: float


@scalar_udtf
def extract_clips(duration: float) -> Iterator[Clip]:
    for start in range(0, int(duration), 10):
        yield Clip(clip_start=start, clip_end=min(start + 10, duration))


@scalar_udtf(batch=True, output_schema=extract_clips.output_schema)
def extract_clips_in_batches(duration: pa.Array, __source_row_id: pa.Array) -> pa.RecordBatch:
    starts = pa.array(
        [range(0, int(each), 10) for each in duration.to_pylist()], pa.list_(pa.int64())
    )
    parents, start = starts.value_parent_indices(), starts.flatten()
    return pa.record_batch(
        {
            "__source_row_id": __source_row_id.take(parents),
            "clip_start": start,
            "clip_end": pc.min_element_wise(pc.add(start, 10), duration.take(parents)),
        }
    )
