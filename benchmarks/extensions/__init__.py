"""The hand-written processors that the benchmarks compare with."""
