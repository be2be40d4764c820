"""The files of a folder or a zip, without the litter. A zip is read in place and never unpacked."""

import io
import zipfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO

from natsort import natsort_keygen

from clofai_core.errors import ClofaiError

MAX_ZIP_BYTES = 20 * 10**9
MAX_FILES = 2_000_000
MAX_DEPTH = 32
LITTER = {"__macosx", "thumbs.db", "ehthumbs.db", "desktop.ini", "icon\r", "@eadir", "$recycle.bin"}

_natural = natsort_keygen()


@dataclass(frozen=True)
class File:
    parts: tuple[str, ...]  # the path inside the folder or zip
    size: int
    stamp: int  # changes when the content does
    open: Callable[[], IO[bytes]]

    @property
    def name(self) -> str:
        return "/".join(self.parts)

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.parts[-1]).suffix.lower()

    @classmethod
    def in_memory(cls, name: str, content: bytes) -> "File":
        return cls((name,), len(content), 0, partial(io.BytesIO, content))


def natural(name: str) -> tuple[object, str]:
    """A sort key that puts task10 after task2, whatever the letter case."""
    return _natural(name.casefold()), name


def list_files(source: Path) -> list[File]:
    """Everything in a folder or zip, by name."""
    files = list(_walk(source, (), ())) if source.is_dir() else list_zip(source, source.name)
    if len(files) > MAX_FILES:
        raise ClofaiError(f"{source} holds more than the limit of {MAX_FILES:,} files.")
    return sorted(files, key=lambda file: file.parts)


def in_natural_order(files: Iterable[File]) -> list[File]:
    """Apart from `list_files`, because it is slow and finding a cached dataset does not need it."""
    return sorted(files, key=lambda file: natural(file.name))


def list_zip(source: Path | IO[bytes], name: str) -> list[File]:
    try:
        archive = zipfile.ZipFile(source)
    except (zipfile.BadZipFile, OSError) as error:
        raise ClofaiError(f"{name} is neither a folder nor a whole zip file.") from error
    members = [member for member in archive.infolist() if not member.is_dir()]
    if (total := sum(member.file_size for member in members)) > MAX_ZIP_BYTES:
        raise ClofaiError(
            f"{name} unpacks to {total / 1e9:.0f} GB, past the limit of {MAX_ZIP_BYTES / 1e9:.0f} GB "
            "for a zip; unpack it yourself and give the folder."
        )
    if any(member.flag_bits & 1 for member in members):
        raise ClofaiError(f"{name} is protected by a password; unpack it yourself and give the folder.")
    files = []
    for member in members:
        parts = tuple(p for p in member.filename.replace("\\", "/").split("/") if p not in ("", ".", ".."))
        if parts and not any(map(_is_litter, parts)):
            files.append(File(parts, member.file_size, member.CRC, partial(archive.open, member)))
    return files


def _open(path: Path) -> IO[bytes]:
    return path.open("rb")


def _is_litter(name: str) -> bool:
    return name.startswith(".") or name.casefold() in LITTER


def _walk(folder: Path, parts: tuple[str, ...], above: tuple[Path, ...]) -> Iterator[File]:
    if (real := folder.resolve()) in above:  # a link back to a parent
        return
    if len(parts) > MAX_DEPTH:
        raise ClofaiError(f"{folder} is nested deeper than the limit of {MAX_DEPTH} folders.")
    for path in folder.iterdir():
        if _is_litter(path.name):
            continue
        if path.is_dir():
            yield from _walk(path, (*parts, path.name), (*above, real))
        elif path.is_file():
            stat = path.stat()
            yield File((*parts, path.name), stat.st_size, stat.st_mtime_ns, partial(_open, path))
        elif not path.exists():  # a broken link: reading it reports the fault
            yield File((*parts, path.name), 1, 0, partial(_open, path))
