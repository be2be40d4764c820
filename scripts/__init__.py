"""Scripts that rebuild what the project ships."""
