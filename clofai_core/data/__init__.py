"""Benchmarks, and one reader for each source of them. Nothing here imports torch."""

NAMED = ("demo", "clofai")  # the sources that are not paths
MAX_SIZE = 256  # of a benchmark's images, in pixels
