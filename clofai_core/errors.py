"""The one exception that users are meant to read."""


class ClofaiError(Exception):
    """Bad input or a fault of the surroundings, told in one sentence that names the cause."""
