"""Classifiers, each carrying its own preprocessing."""
