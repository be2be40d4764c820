"""A run's config, events and checkpoints on disk. Nothing here imports torch."""
