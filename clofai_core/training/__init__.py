"""The one training loop, the worker process and sweeps."""
