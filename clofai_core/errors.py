"""The one exception and the one warning that users are meant to read."""


class ClofaiError(Exception):
    """Bad input or a fault of the surroundings, told in one sentence that names the cause."""


class ClofaiWarning(UserWarning):
    """The work goes on, but its result may not mean what it seems to."""
