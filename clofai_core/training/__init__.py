"""The one training loop, and the observers that watch it."""
