"""One file a strategy: a `STRATEGY` declaration, and a subclass of `base.Strategy` that does the work."""
