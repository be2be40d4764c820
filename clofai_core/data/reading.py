"""From a source's files to a listing of its images: chooses among parquet files, folders and tables of labels."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from clofai_core.data import format_1
from clofai_core.data.archives import members_of, unpacked_as
from clofai_core.data.arranging import Request
from clofai_core.data.corrections import FORMAT_1, Corrections, parse_layout
from clofai_core.data.files import ARCHIVE, UNPACK, UNREAD_ARCHIVE, File, in_natural_order, member_parts
from clofai_core.data.images import SUFFIXES, decode, fit
from clofai_core.data.labels import folded, some
from clofai_core.data.layouts import ask_about_folders, by_file_names, read_layout
from clofai_core.data.listing import Listing
from clofai_core.data.parquet import image_column, read_columns, read_parquet
from clofai_core.data.tables import is_table, read_tables, read_text_table
from clofai_core.errors import ClofaiError
from clofai_core.progress import Progress, silent


@dataclass(frozen=True)
class Survey:
    """What a user needs in order to correct the reading of a source."""

    choices: dict[str, list[str]]  # each folder level, counted from 1, or each column, with values of it
    classes: dict[str, int]  # the folder names or values that were taken as real (0) or fake (1)
    unsettled: dict[str, list[np.ndarray]]  # if it is not known which is fake: each label, with samples
    refusal: str  # why the source cannot be read with this layout, if it cannot


def read_listing(
    files: Sequence[File],
    name: str,
    layout: str = "",
    split_seed: int = 0,
    progress: Progress = silent,
    *,
    for_training: bool = True,
) -> Listing:
    """The task, split and class of each image. `layout` holds the user's corrections.

    If not for training, each labelled image is listed once, in the split that it came in, and one class is enough.
    """
    _read(files, _request(name, layout, split_seed, for_training), listing := Listing(), progress)
    return listing


def survey(files: Sequence[File], name: str, layout: str = "", progress: Progress = silent) -> Survey:
    listing, refusal = Listing(), ""
    try:
        _read(files, _request(name, layout), listing, progress)
    except ClofaiError as error:
        refusal = str(error)
    samples: dict[str, list[np.ndarray]] = {label: [] for label in listing.unsettled}
    for label, images in listing.unsettled.items():
        for image in images:
            with suppress(ClofaiError):
                samples[label].append(fit(decode(image, 96), 96, "resize"))
    return Survey(listing.choices, listing.classes, samples, refusal)


def _request(name: str, layout: str, split_seed: int = 0, for_training: bool = True) -> Request:
    if layout == FORMAT_1:
        return Request(name, Corrections("task", "", "label", "image"), split_seed, format_1=True)
    return Request(name, parse_layout(layout), split_seed, for_training)


def _read(files: Sequence[File], request: Request, listing: Listing, progress: Progress) -> None:
    if request.format_1:
        files = format_1.as_then(files)
        if tables := [file for file in files if file.suffix == ".parquet"]:
            return read_parquet(dict.fromkeys(tables, "image"), [], request, listing)
        return format_1.read_folders(files, request.name, listing)
    packed = [file for file in files if file.suffix not in SUFFIXES and _is_archive(file)]
    try:
        _read_plain(files, request, listing)
        listing.skipped += [f"{file.name} is an archive beside the data, and is not opened." for file in packed]
    except ClofaiError:
        folders = {file.parts[:n] for file in files for n in range(len(file.parts))} if packed else set()
        closed = [file for file in packed if unpacked_as(file) not in folders]
        closed = [*_without_skipped(closed, request.corrections, [])]
        if not closed or (listing.unsettled and any(map(is_table, files))):
            raise
        vars(listing).update(vars(Listing()))
        if unread := [file.name for file in closed if not ARCHIVE.search(file.name)]:
            raise ClofaiError(
                f"{request.name} holds split archives, or a kind that is not read ({some(unread, 3)}); {UNPACK}."
            ) from None
        members = members_of(in_natural_order(closed), request.name, progress)
        _read_plain([*(file for file in files if not _is_archive(file)), *members], request, listing)
        listing.skipped += [
            f"{it.name} is an archive in an archive, and is not opened." for it in members if _is_archive(it)
        ]
    for typed in request.corrections.skip:
        if not any(
            folded("/".join(member_parts(typed))) in folded(said) for said in (*listing.skipped, *listing.notes)
        ):
            raise ClofaiError(f"layout skips {typed!r}, but {request.name} has no such folder, file or task.")


def _is_archive(file: File) -> bool:
    return bool(ARCHIVE.search(file.parts[-1]) or UNREAD_ARCHIVE.search(file.parts[-1]))


def _read_plain(files: Sequence[File], request: Request, listing: Listing) -> None:
    """Parquet files that hold images come first, then folders that name the classes, and then tables of labels."""
    given = request.corrections
    files = _without_skipped(files, given, listing.skipped)
    if any(file.raw_name and _is_garbled(file) for file in files):
        listing.notes.append(
            "The zip does not say how its names are encoded, and they are not UTF-8, so they may be garbled. "
            "To keep them, unpack it on the computer that made it, and give the folder."
        )
    tables = in_natural_order(filter(is_table, files))
    for typed in given.table:
        if not any(_is_named(file, typed) for file in tables):
            raise ClofaiError(f"layout names the table {typed!r}, but those here are {some(f.name for f in tables)}.")
    # A Kaggle competition's sample submission has the form of labels, but made-up values.
    tables = [f for f in tables if any(_is_named(f, t) for t in given.table) or not given.table]
    tables = [f for f in tables if given.table or "submission" not in folded(f.parts[-1])]
    columns = {file: image_column(file, given.image) for file in tables if file.suffix == ".parquet"}
    if holding := {file: column for file, column in columns.items() if column}:
        listing.skipped += [f"{file.name} holds no images." for file in columns if file not in holding]
        if loose := sum(file.suffix in SUFFIXES for file in files):
            listing.reading.append(f"Of the {loose:,} image files beside them, only those that a row names are used.")
        return read_parquet(holding, files, request, listing)
    if given.names_columns and not tables:
        raise ClofaiError(f"layout names a column, but {request.name} has no table; give folder levels, from 1.")
    if not given.names_columns and read_layout(files, request, listing):
        if unused := some((file.name for file in tables), 3):
            listing.reading.append(f"Not used, as folders name the classes: {unused}. table=NAME would use one.")
        return None
    labels = {file: read_columns(file) if file in columns else read_text_table(file) for file in tables}
    if labels and read_tables(labels, files, request, listing):
        return None
    if not given.names_columns and read_layout(by_file_names(files), request, named := Listing()):
        named.reading[-1] = "Class: the words in the files' names."
        return vars(listing).update(vars(named), skipped=listing.skipped + named.skipped, choices=listing.choices)
    refusal = ask_about_folders(files, request, listing)
    if sheet := next((file for file in files if file.suffix in (".xlsx", ".xls", ".ods")), None):
        raise ClofaiError(f"If the labels are in {sheet.name}, save it as CSV. {refusal}")
    if labels and not listing.unsettled:
        file, found = next(iter(labels.items()))
        raise ClofaiError(
            f"No column of {file.name} ({some(found, 20) or 'it has fewer than two'}) holds images, or the paths of "
            f"image files that are in {request.name}, together with their labels."
        )
    raise refusal


def _is_garbled(file: File) -> bool:
    """Whether a folder of the file still has the name that the zip gave it in code page 437."""
    return any(not part.isascii() and part in file.parts for part in member_parts(file.raw_name)[:-1])


def _is_named(file: File, typed: str) -> bool:
    """Whether a name or path that a user typed is the file's, or that of a folder around it."""
    return f"/{folded('/'.join(member_parts(typed)))}/" in f"/{folded(file.name)}/"


def _without_skipped(files: Sequence[File], given: Corrections, skipped: list[str]) -> Sequence[File]:
    if not given.skip:
        return files
    gone = {file for file in files if any(_is_named(file, typed) for typed in given.skip)}
    skipped += sorted(f"{file.name} is skipped by the layout." for file in gone)
    return [file for file in files if file not in gone]
