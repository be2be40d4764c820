"""Measurements behind the docs. Run them as `python -m benchmarks.NAME`."""
