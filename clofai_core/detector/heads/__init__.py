"""Features to the logit of "fake"."""
