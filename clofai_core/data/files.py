"""The files of a folder or a zip, without the litter. A zip is read in place and never unpacked."""

import io
import os
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO

from natsort import natsort_keygen

from clofai_core.errors import ClofaiError

MAX_ZIP_BYTES = 20 * 10**9
MAX_FILES = 2_000_000
MAX_DEPTH = 32
MAX_INDEX_BYTES = 500 * 10**6  # a zip's list of its members, which is read whole
LITTER = {"__macosx", "thumbs.db", "ehthumbs.db", "desktop.ini", "icon\r", "@eadir", "$recycle.bin"}
TABLES = {".csv", ".tsv", ".jsonl", ".parquet"}
ARCHIVE = re.compile(r"\.(zip|tar(\.(gz|bz2|xz))?|tgz|tbz2?|txz)$", re.IGNORECASE)
UNREAD_ARCHIVE = re.compile(r"\.(7z|rar|zst|z\d\d|(zip|7z|tar|gz)\.(\d{3}|part\w*|a[a-z]))$", re.IGNORECASE)
UNPACK = "unpack it yourself and give the folder"

_natural = natsort_keygen()


@dataclass(frozen=True, slots=True)
class File:
    parts: tuple[str, ...]  # the path inside the folder or zip
    size: int
    stamp: int  # changes when the content does
    open: Callable[[], IO[bytes]]
    raw_name: str = ""  # where a zip does not state the encoding of a name: that name, read as code page 437
    mend: bool = True  # whether an image is read in spite of broken metadata

    @property
    def name(self) -> str:
        return "/".join(self.parts)

    @property
    def suffix(self) -> str:
        stem, _, suffix = self.parts[-1].rpartition(".")
        return f".{suffix.lower()}" if stem else ""

    @property
    def path(self) -> Path | None:
        """Where it lies, if it is a file of its own on the disk."""
        return Path(self.open.folder, self.open.name) if isinstance(self.open, _OnDisk) else None

    @classmethod
    def in_memory(cls, name: str, content: bytes) -> "File":
        return cls((name,), len(content), 0, partial(io.BytesIO, content))


@dataclass(slots=True, eq=False)
class _OnDisk:
    """Opens a file. It shares both strings with others, since there may be millions."""

    folder: str
    name: str

    def __call__(self) -> IO[bytes]:
        return open(os.path.join(self.folder, self.name), "rb")  # noqa: PTH118, PTH123 (a Path is slow to make)


def natural(name: str) -> tuple[object, str]:
    """A sort key that puts task10 after task2, whatever the letter case."""
    return _natural(name.casefold()), name


def in_natural_order(files: Iterable[File]) -> list[File]:
    """Apart from `list_files`, because it is slow and finding a cached dataset does not need it."""
    return sorted(files, key=lambda file: natural(file.name))


def list_files(source: Path) -> list[File]:
    """Everything in a folder or zip, by name.

    A tar archive or a parquet file stands for itself, and a table of labels for itself and the files around it.
    """
    suffix = source.suffix.lower()
    if source.is_dir():
        files = list(islice(_walk(str(source), (), ()), MAX_FILES + 1))
        check_limits(str(source), count=len(files))
    elif suffix == ".parquet" or (suffix != ".zip" and ARCHIVE.search(source.name)):
        files = [_on_disk(str(source.parent), (source.name,), source.stat)]
    elif suffix in TABLES:
        files = [f for f in list_files(source.parent) if f.suffix not in TABLES or f.parts == (source.name,)]
    else:
        files = list_zip(source, source.name)
    return sorted(files, key=lambda file: file.parts)


def check_limits(name: str, *, count: int = 0, unpacked: int = 0, depth: int = 0) -> None:
    if count > MAX_FILES:
        raise ClofaiError(f"{name} holds more than the limit of {MAX_FILES:,} files.")
    if depth > MAX_DEPTH:
        raise ClofaiError(f"{name} is nested deeper than the limit of {MAX_DEPTH} folders.")
    if unpacked > MAX_ZIP_BYTES:
        raise ClofaiError(
            f"{name} unpacks to {unpacked / 1e9:.0f} GB or more, past the limit of {MAX_ZIP_BYTES / 1e9:.0f} GB "
            f"for an archive; {UNPACK}."
        )


def member_parts(name: str) -> tuple[str, ...]:
    """The path of an archive's member, which cannot lead out of it. Empty for litter."""
    parts = tuple(part for part in name.replace("\\", "/").split("/") if part not in ("", ".", ".."))
    return () if any(map(_is_litter, parts)) else parts


def list_zip(source: Path | IO[bytes], name: str) -> list[File]:
    if UNREAD_ARCHIVE.search(name):
        raise ClofaiError(f"{name} is a split archive, or one of a kind that is not read; {UNPACK}.")
    try:
        with source.open("rb") if isinstance(source, Path) else nullcontext(source) as stream:
            _check_index(stream, name)
        archive = zipfile.ZipFile(source)
    except PermissionError as error:
        raise ClofaiError(f"{name} cannot be read: permission denied.") from error
    except (zipfile.BadZipFile, OSError, ValueError, NotImplementedError) as error:
        if "multiple disks" in str(error):
            raise ClofaiError(
                f"{name} is the last part of a split zip; join the parts (zip -s 0 {name} --out whole.zip), "
                "or unpack them and give the folder."
            ) from error
        raise ClofaiError(f"{name} is neither a folder nor a whole zip file.") from error
    members = [member for member in archive.infolist() if not member.filename.endswith("/")]
    check_limits(name, count=len(members), unpacked=sum(member.file_size for member in members))
    if any(member.flag_bits & 1 for member in members):
        raise ClofaiError(f"{name} is protected by a password; {UNPACK}.")
    readable = {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA}
    if unread := {member.compress_type for member in members} - readable:
        method = "Deflate64, as Windows makes large zips," if 9 in unread else "a rare method,"
        raise ClofaiError(f"{name} is compressed with {method} which is not read here; {UNPACK}.")
    files = []
    for member in members:
        spelled, raw = member.filename, ""
        if not (member.flag_bits & 0x800 or spelled.isascii()):  # macOS and Linux write UTF-8 without saying so
            raw = spelled
            with suppress(UnicodeError):
                spelled = raw.encode("cp437").decode()
        if parts := member_parts(spelled):
            check_limits(name, depth=len(parts) - 1)
            files.append(File(parts, member.file_size, member.CRC, partial(archive.open, member), raw))
    return files


def _check_index(stream: IO[bytes], name: str) -> None:
    """Count a zip's members before `zipfile` makes an object of each. The count that the zip states may be false."""
    if not (end := zipfile._EndRecData(stream)):  # type: ignore[attr-defined]
        raise zipfile.BadZipFile
    disk, size, location = end[1], end[5], end[9]
    if disk:
        raise zipfile.BadZipFile("multiple disks")
    if size > MAX_INDEX_BYTES:
        raise ClofaiError(f"The list of files in {name} is past the limit of {MAX_INDEX_BYTES // 10**6} MB; {UNPACK}.")
    count, tail = 0, b""
    stream.seek(max(0, location - size - 76))  # 76: the two records that Zip64 puts after the index
    while chunk := stream.read(2**20):
        count += (tail + chunk).count(b"PK\1\2")
        tail = chunk[-3:]
        check_limits(name, count=count)


def _is_litter(name: str) -> bool:
    return name.startswith(".") or name.casefold() in LITTER


def _on_disk(folder: str, parts: tuple[str, ...], stat: Callable[[], os.stat_result]) -> File:
    try:
        found = stat()
    except OSError:  # a broken link: reading it reports the fault
        return File(parts, 1, 0, _OnDisk(folder, parts[-1]))
    # A program can set a file's modification time, but neither of the other two.
    stamp = hash((found.st_mtime_ns, found.st_ctime_ns, found.st_ino))
    return File(parts, found.st_size, stamp, _OnDisk(folder, parts[-1]))


def _walk(folder: str, parts: tuple[str, ...], above: tuple[str, ...]) -> Iterator[File]:
    if (real := os.path.realpath(folder)) in above:  # a link back to a parent
        return
    check_limits(folder, depth=len(parts))
    try:
        entries = os.scandir(folder)
    except OSError as error:
        raise ClofaiError(f"The folder {folder} cannot be read: {error.strerror}.") from error
    with entries:
        for entry in entries:
            if _is_litter(entry.name):
                continue
            kind = Path(entry) if entry.is_symlink() else entry  # a Path is not upset by a loop of links
            if kind.is_dir():
                yield from _walk(entry.path, (*parts, entry.name), (*above, real))
            elif kind.is_file() or not Path(entry).exists():
                yield _on_disk(folder, (*parts, entry.name), entry.stat)
