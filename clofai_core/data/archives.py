"""Opens the archives among a source's files, as if each were a folder of the same name."""

import shutil
import tarfile
import tempfile
import zipfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import IO

from clofai_core.data.files import ARCHIVE, UNPACK, File, check_limits, list_zip, member_parts
from clofai_core.data.labels import folded
from clofai_core.errors import ClofaiError
from clofai_core.home import home_folder
from clofai_core.progress import Progress


def members_of(archives: Sequence[File], source: str, progress: Progress) -> list[File]:
    """The limits of one zip hold for all the archives together. Archives inside these stay closed."""
    files: list[File] = []
    unpacked = 0
    for done, archive in enumerate(archives):

        def check(count: int, size: int) -> None:
            progress(f"Opening {archive.name}", done / len(archives))  # noqa: B023 (called within this round)
            check_limits(source, count=len(files) + count, unpacked=unpacked + size)  # noqa: B023

        try:
            if archive.suffix == ".zip":
                members = list_zip(seekable(archive), archive.name)
            else:
                members = list_zip(_tar_as_zip(archive, check), archive.name)
        except ClofaiError:
            raise
        except Exception as error:  # each decompressor has its own kinds
            raise ClofaiError(f"{archive.name} is not a whole archive, or cannot be read ({error}).") from error
        check(len(members), size := sum(member.size for member in members))
        unpacked += size
        folder = unpacked_as(archive)
        # adm.zip may hold adm/real or just real.
        twice = all(len(it.parts) > 1 and folded(it.parts[0]) == folded(folder[-1]) for it in members)
        files += [replace(member, parts=(*folder, *member.parts[twice:])) for member in members]
    return files


def unpacked_as(archive: File) -> tuple[str, ...]:
    return (*archive.parts[:-1], ARCHIVE.sub("", archive.parts[-1]))


def seekable(file: File) -> IO[bytes]:
    """A stream in which going back costs nothing, as it does not in a zip's member."""
    if file.path:
        return file.open()
    copy = _scratch()
    with file.open() as stream:
        shutil.copyfileobj(stream, copy)
    return copy


def _scratch() -> IO[bytes]:
    """A file that is gone once nothing refers to it. Not in the system's folder for those, which may be memory."""
    return tempfile.TemporaryFile(dir=home_folder("decoded"))


def _tar_as_zip(archive: File, check: Callable[[int, int], None]) -> IO[bytes]:
    """A tar can be read only from its start, so its files are copied to a zip, once they are known to be in limits."""
    count = size = 0
    for _, member in _tar_members(archive):
        check(count := count + 1, size := size + member.size)
        check_limits(archive.name, depth=len(member_parts(member.name)) - 1)
    if size > shutil.disk_usage(home_folder("decoded")).free:
        raise ClofaiError(f"{archive.name} unpacks to {size / 1e9:.1f} GB, which the disk has no room for; {UNPACK}.")
    scratch = _scratch()
    with zipfile.ZipFile(scratch, "w") as copy:
        for tar, member in _tar_members(archive):
            check(0, 0)
            name = member.name.encode(errors="surrogateescape").decode(errors="replace")
            with copy.open(name, "w", force_zip64=True) as target:
                if member.isfile():  # a link stays empty, and is reported as such
                    shutil.copyfileobj(tar.extractfile(member), target)  # type: ignore[arg-type, misc]
    return scratch


def _tar_members(archive: File) -> Iterator[tuple[tarfile.TarFile, tarfile.TarInfo]]:
    with archive.open() as stream, tarfile.open(fileobj=stream, encoding="utf-8") as tar:
        while member := tar.next():
            tar.members.clear()  # type: ignore[attr-defined]  # or it would keep every header
            if not member.isdir() and member_parts(member.name):
                yield tar, member
