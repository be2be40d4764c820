"""The models that make fakes, and the builder that turns them and a folder of reals into a benchmark."""
