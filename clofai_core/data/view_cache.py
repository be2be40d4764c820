"""Where views are kept: `decoded/PLACE-CONTENT/` holds those of one image set, until its files change."""

import hashlib
import re
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

from clofai_core.atomic import write_json
from clofai_core.data.benchmark import Benchmark
from clofai_core.data.decoding import INDEX, View, decode_into, open_decoded
from clofai_core.data.image_set import ImageSet
from clofai_core.data.waiting import holding
from clofai_core.errors import ClofaiError
from clofai_core.home import home, home_folder
from clofai_core.progress import Progress

VERSION = 2  # raise it when reading or decoding changes, so that old views are not reused
OURS = re.compile(r"([0-9a-f]{16})(-[0-9a-f]{16}|\.lock)")


def cached_view(image_set: ImageSet, view: View, progress: Progress) -> Benchmark:
    place, folder = _folder_of(image_set)

    def find() -> Benchmark | None:
        views = (open_decoded(path, image_set.name, view) for path in sorted(folder.glob("view-*")))
        return next(filter(None, views), None)

    if found := find():
        return found
    with holding(_lock(place), lambda: progress(f"Waiting for another import of {image_set.name}", 0)):
        if found := find():
            return found
        outdated = [path for path in folder.parent.glob(f"{place}-*") if path != folder]
        for path in outdated + [path for path in folder.glob("view-*") if not (path / INDEX).exists()]:
            shutil.rmtree(path, ignore_errors=True)
        try:
            _decode(folder, image_set, view, progress)
        except OSError as error:
            raise ClofaiError(f"Cannot decode {image_set.name} into {folder.parent}: {error.strerror}.") from error
        if found := find():
            return found
    raise ClofaiError(f"The decoded images in {folder} cannot be opened; run `clofai data clear` and try again.")


def cached_typical_side(image_set: ImageSet, progress: Progress) -> int:
    path = _folder_of(image_set)[1] / "typical-side.json"
    with suppress(OSError, ValueError):
        return int(path.read_text(encoding="utf-8"))
    side = image_set.typical_side(progress)
    with suppress(OSError):  # the folder was cleared meanwhile
        path.parent.mkdir(exist_ok=True)
        write_json(path, side)
    return side


def remove_views(source: Path | None = None) -> None:
    """Those of one source or of all, unless they are being written. Anything else in their folder stays."""
    for path in (home() / "decoded").glob(f"{_digest(str(source))[:10]}*" if source else "*"):
        if ours := OURS.fullmatch(path.name):
            with suppress(Timeout), FileLock(_lock(ours[1]), timeout=0):
                shutil.rmtree(path, ignore_errors=True) if path.is_dir() else path.unlink(missing_ok=True)
    with suppress(OSError):
        (home() / "decoded").rmdir()


def _decode(folder: Path, image_set: ImageSet, view: View, progress: Progress) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    draft = Path(tempfile.mkdtemp(prefix="view-", dir=folder))
    try:
        decode_into(draft, image_set, view, progress)
    except BaseException:
        shutil.rmtree(draft, ignore_errors=True)
        raise


def _folder_of(image_set: ImageSet) -> tuple[str, Path]:
    place = _digest(str(image_set.path))[:10] + _digest(image_set.name, image_set.layout, image_set.split_seed)[:6]
    content = _digest(VERSION, [(file.name, file.size, file.stamp) for file in image_set.files])
    return place, home_folder("decoded") / f"{place}-{content}"


def _lock(place: str) -> Path:
    return home_folder("locks") / f"decoded-{place}"


def _digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]
