"""The suites of `eval/benchmark.py`."""
