"""Where runs, downloads and decoded images are kept."""

import os
from pathlib import Path

import platformdirs

from clofai_core.errors import ClofaiError

CHECKOUT = Path(__file__).resolve().parent.parent  # once installed, the folder of packages
ASSETS = CHECKOUT / "clofai_core" / "assets"  # the data files that ship with the package
IN_CHECKOUT = (CHECKOUT / "pyproject.toml").exists() and (CHECKOUT / "app.py").exists()


def home() -> Path:
    """`CLOFAI_HOME`, else `cache/` in a checkout, else the platform's folder for user data."""
    if chosen := os.environ.get("CLOFAI_HOME"):
        return Path(chosen).expanduser().resolve()
    if IN_CHECKOUT:
        return CHECKOUT / "cache"
    return platformdirs.user_data_path("clofai", appauthor=False)


def home_folder(name: str) -> Path:
    """A folder inside the home, made if it is not there yet."""
    folder = home() / name
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise ClofaiError(
            f"Cannot write to {folder} ({error.strerror}); set CLOFAI_HOME to a folder that you can write to."
        ) from error
    return folder


def child_environment() -> dict[str, str]:
    """The environment in which another Python process finds this package and this home."""
    paths = os.pathsep.join(filter(None, [str(CHECKOUT), os.environ.get("PYTHONPATH")]))
    return os.environ | {"CLOFAI_HOME": str(home()), "PYTHONPATH": paths}
