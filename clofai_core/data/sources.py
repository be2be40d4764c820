"""Turns what a user names as data into a benchmark."""

import hashlib
import shutil
from pathlib import Path

from filelock import FileLock

from clofai_core.data import NAMED
from clofai_core.data.benchmark import Benchmark
from clofai_core.data.decoding import decode_into, open_decoded
from clofai_core.data.files import in_natural_order, list_files
from clofai_core.data.layouts import read_layout
from clofai_core.data.parquet import read_parquet
from clofai_core.data.published import download_published
from clofai_core.errors import ClofaiError
from clofai_core.home import ASSETS, home_folder
from clofai_core.progress import Progress, silent

DEMO = ASSETS / "demo"
DECODER_VERSION = 1  # raise it when decoding changes, so that old caches are not reused


def locate(source: str | Path, progress: Progress = silent) -> Path:
    if source in NAMED:
        return DEMO if source == "demo" else download_published(progress)
    if not str(source).strip():
        raise ClofaiError("Give the path of a folder or zip.")
    if not (path := Path(source).expanduser().resolve()).exists():
        raise ClofaiError(f"There is no dataset at {source}; give demo, clofai, a folder or a zip.")
    return path


def load_benchmark(
    source: str | Path,
    *,
    image_size: int = 0,
    image_fit: str = "auto",
    split_seed: int = 0,
    progress: Progress = silent,
) -> Benchmark:
    """Load `demo`, `clofai` (the published dataset), or a folder or zip of parquet files or images."""
    path = locate(source, progress)
    name = str(source) if source in NAMED else path.name if path.is_dir() else path.stem
    files = list_files(path)
    place = _digest(str(path), image_size, image_fit, split_seed)
    content = _digest(DECODER_VERSION, [(file.name, file.size, file.stamp) for file in files])
    decoded = home_folder("decoded")
    folder = decoded / f"{place}-{content}"
    with FileLock(decoded / f"{place}.lock"):
        try:
            return open_decoded(folder, name)
        except (OSError, ValueError):  # not decoded yet, or cut short
            pass
        for stale in decoded.glob(f"{place}-*"):
            shutil.rmtree(stale, ignore_errors=True)
        files = in_natural_order(files)
        tables = [file for file in files if file.suffix == ".parquet"]
        listing = read_parquet(tables) if tables else read_layout(files, name)
        listing.size = image_size or listing.size
        listing.fit = listing.fit if image_fit == "auto" else image_fit
        folder.mkdir()
        decode_into(folder, listing, split_seed, progress)
        return open_decoded(folder, name)


def clear_downloads() -> None:
    """Remove what can be fetched or decoded again. Runs and uploaded datasets stay."""
    for name in ("downloads", "decoded"):
        shutil.rmtree(home_folder(name), ignore_errors=True)


def _digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]
