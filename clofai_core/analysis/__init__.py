"""Metrics, tables and figures from runs' events. Nothing here imports torch."""
