"""Speed and memory against their targets; see docs/benchmarks.md."""
