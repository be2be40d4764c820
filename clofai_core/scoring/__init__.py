"""Scoring images with a stored run. Nothing here imports Avalanche."""
