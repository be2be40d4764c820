"""Pixels to features. Each backbone carries its own preprocessing."""
