"""Turns what a user names as data into an image set, and that into a benchmark."""

import os
import re
import shutil
from contextlib import suppress
from pathlib import Path

from clofai_core.data import NAMED
from clofai_core.data.benchmark import Benchmark
from clofai_core.data.decoding import View, as_text
from clofai_core.data.files import ARCHIVE
from clofai_core.data.hub import DOWNLOADS, ORIGINALS, download_dataset
from clofai_core.data.image_set import ImageSet
from clofai_core.data.kept import lasting_name
from clofai_core.data.published import download_published
from clofai_core.data.view_cache import cached_typical_side, cached_view, remove_views
from clofai_core.errors import ClofaiError
from clofai_core.home import ASSETS, home
from clofai_core.progress import Progress, silent

DEMO = ASSETS / "demo"


def locate(source: str | Path, progress: Progress = silent) -> Path:
    """The place of `demo`, `clofai`, a path, or a benchmark that the Data page keeps under this name."""
    if (name := lasting_name(source)) in NAMED:
        return DEMO if name == "demo" else download_published(progress)
    if name.startswith("hf:"):
        return download_dataset(name, progress)
    if not os.path.exists(name):  # noqa: PTH110 (a Path raises for a name that is too long)
        raise ClofaiError(f"There is no dataset at {source}; give demo, clofai, hf:OWNER/NAME, a folder or a zip.")
    return Path(name)


def is_users_own(path: Path) -> bool:
    """Whether a source is neither part of the package nor a download."""
    return not (path.is_relative_to(ASSETS) or path.is_relative_to(home() / "downloads"))


def open_image_set(
    source: str | Path, *, split_seed: int = 0, layout: str = "", progress: Progress = silent
) -> ImageSet:
    path = locate(source, progress)
    if Path(name := lasting_name(source)) == path:
        stem = ARCHIVE.sub("", path.name) if ARCHIVE.search(path.name) else path.stem
        name = as_text(path.name if path.is_dir() else stem)
    return ImageSet.at(path, name, layout, split_seed)


def load_benchmark(
    source: str | Path,
    *,
    image_size: int = 0,
    image_fit: str = "auto",
    split_seed: int = 0,
    layout: str = "",
    copies: int = 0,
    progress: Progress = silent,
) -> Benchmark:
    """Load `demo`, `clofai` (the published dataset), or a folder or zip of parquet files or images.

    Each training split comes with `copies` degraded copies of itself.
    """
    image_set = open_image_set(source, split_seed=split_seed, layout=layout, progress=progress)
    return cached_view(image_set, View(image_size, image_fit, copies), progress)


def typical_side(source: str | Path, *, split_seed: int = 0, layout: str = "", progress: Progress = silent) -> int:
    """The median short side of a source's images, in pixels, found without decoding any."""
    image_set = open_image_set(source, split_seed=split_seed, layout=layout, progress=progress)
    return cached_typical_side(image_set, progress)


def clear_downloads() -> None:
    """Remove what can be fetched or computed again, and nothing else."""
    remove_views()
    features = [home() / "features" / f"features.sqlite{ending}" for ending in ("", "-wal", "-shm", "-journal")]
    for path in [*filter(_is_download, (home() / "downloads" / name for name in DOWNLOADS)), *features]:
        with suppress(OSError):  # absent, or in use on Windows
            shutil.rmtree(path) if path.is_dir() else path.unlink()


def _is_download(path: Path) -> bool:
    """Someone may keep a folder of their own called clofai among their downloads."""
    converted = re.compile(rf"{re.escape(ORIGINALS)}|\.DS_Store|(train|test|validation)\.parquet")
    return path.name != "clofai" or all(converted.fullmatch(inside.name) for inside in path.glob("*"))
