"""Clusters of vectors, in which rows 0 and 1, 20 and 21, 40 and 41 are near-duplicates."""

import lance
import numpy as np
import pyarrow as pa

PAIRS = [(0, 1), (20, 21), (40, 41)]
NEAR_DUPLICATES = """
import os, signal
import numpy as np, pyarrow as pa
from nifi_udf import udtf

@udtf(
    output_schema=pa.schema({"a": "int64", "b": "int64", "cell": "int32"}),
    input_columns=["id", "vector"],
    partition_by_indexed_column="vector",
)
def near_duplicates(source, kill_once: str = ""):
    rows = source.to_arrow().to_pydict()
    if kill_once and 20 in rows["id"] and not os.path.exists(kill_once):
        with open(kill_once, "w") as file:
            file.write(str(os.getpid()))
        os.kill(os.getpid(), signal.SIGKILL)
    ids, vectors = np.array(rows["id"]), np.array(rows["vector"], dtype=float)
    a, b = np.nonzero(np.triu(np.linalg.norm(vectors[:, None] - vectors, axis=2) < 0.01, 1))
    return pa.table({"a": ids[a], "b": ids[b], "cell": rows["_partition_id"][: len(a)]})
"""


def table():
    vectors = np.random.default_rng(0).random((60, 8), dtype="float32")
    vectors += np.arange(60)[:, None] // 20 * 100
    vectors[1::20] = vectors[::20] + 0.001
    column = pa.FixedSizeListArray.from_arrays(vectors.ravel(), 8)
    return pa.table({"id": range(60), "vector": column})


def indexed_dataset(folder, **options):
    dataset = lance.write_dataset(table(), folder, max_rows_per_file=25, **options)
    centroids = np.repeat(np.float32([[200], [-500], [0], [100]]), 8, axis=1)
    return dataset.create_index("vector", "IVF_FLAT", num_partitions=4, ivf_centroids=centroids)
