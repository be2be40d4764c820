"""Benchmarks, and one reader for each source of them. Nothing here imports torch."""
