"""Parquet files: those that hold images, as the hub ships them, and those that only label image files."""

import json
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache, partial
from itertools import islice
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from clofai_core.data import MAX_SIZE
from clofai_core.data.archives import seekable
from clofai_core.data.arranging import Request
from clofai_core.data.columns import Rows, Table, read_rows
from clofai_core.data.files import File, check_limits
from clofai_core.data.images import read_header
from clofai_core.data.labels import some
from clofai_core.data.listing import Listing
from clofai_core.data.parquet_pages import page_sizes
from clofai_core.data.published import NOTE
from clofai_core.data.published_files import are_downloaded_files, has_published_shape, settle_by_blur
from clofai_core.data.tables import IMAGE_COLUMNS, Columns, Finder, as_text
from clofai_core.errors import ClofaiError
from clofai_core.settings import match_name

BATCH_BYTES = 64 * 10**6
MAX_PAGE_BYTES = 256 * 10**6  # unpacked, unless that is less than ten times what the page takes in the file
LONGEST_LABEL = 300  # bytes; a column of longer texts, such as prompts, is neither a label nor a path


def image_column(file: File, given: str = "") -> str | None:
    """The column that holds images, if there is one."""
    with _opened(file) as (table, _):
        names = [field.name for field in table.schema_arrow if _holds_images(field.type)]
    if given and names and not match_name(given, names):
        raise ClofaiError(f"layout names the column {given!r}, but in {file.name} images are in {some(names)}.")
    return next(filter(None, [*(match_name(name, names) for name in (given, *IMAGE_COLUMNS)), *names]), None)


def read_parquet(columns: dict[File, str], files: Sequence[File], request: Request, listing: Listing) -> None:
    """Fill in the listing from parquet files and their columns of images. Rows may instead point to `files`."""
    finder = cache(lambda: Finder(files))
    tables, count, fits = [], 0, []
    for file, column in columns.items():
        with _opened(file) as (table, _):
            rows, metadata = table.metadata.num_rows, table.schema_arrow.metadata or {}
        check_limits(request.name, count=(count := count + rows))
        fits += [metadata.get(b"clofai_fit")] * bool(rows)
        images = partial(_images, file, column, finder)
        tables.append(Table(file, rows, read_columns(file, format_1=request.format_1), images))
    if not count:
        raise ClofaiError(f"The parquet files of {request.name} have no rows.")
    listing.reading.append(f"Images: the column {some(columns.values())} of {some((f.name for f in columns), 3)}.")
    listing.fit = "crop" if fits[0] == b"crop" else "resize"
    listing.size = _usual_side(tables, request.format_1) or listing.size
    if downloaded := are_downloaded_files(list(columns)):
        listing.notes.append(NOTE)

    def settle(rows: Rows, labels: list[str], tasks: list[str], splits: list[str | None]) -> dict[str, int]:
        alike = listing.size == 32 and has_published_shape(tasks, splits)
        # The first stored format also appended tasks to unnamed labels that it had settled in this way.
        if not (downloaded or alike or request.format_1 or any(fits)):
            return {}
        classes = settle_by_blur(rows, labels, tasks, splits, listing)
        listing.notes += [NOTE] * bool(classes and alike and not downloaded)
        return classes

    read_rows(tables, request, listing, settle)


def read_columns(file: File, *, format_1: bool = False) -> Columns:
    """The columns of numbers and short texts, with class numbers replaced by their names where the file has any."""
    columns = {}
    with _opened(file) as (table, stream):
        check_limits(file.name, count=table.metadata.num_rows)
        described = (table.schema_arrow.metadata or {}).get(b"huggingface", b"{}")
        for field in table.schema_arrow:
            if not pa.types.is_nested(field.type) and not _holds_images(field.type):
                names, texts = _class_names(described, field.name), []
                for value in _cells(file, table, stream, field.name):
                    if isinstance(value, str) and len(value) > LONGEST_LABEL:
                        break
                    if format_1 and value not in names:  # it kept spaces, and six digits of a number
                        texts.append(f"{value:g}" if isinstance(value, int | float) else str(value))
                    else:
                        texts.append(as_text(names.get(value, value)))
                else:
                    columns[field.name] = texts
    return columns


def _class_names(described: bytes, column: str) -> dict[Any, str]:
    """Metadata that is malformed names nothing."""
    with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
        names = json.loads(described)["info"]["features"][column]["names"]
        if isinstance(names, list) and all(isinstance(name, str) for name in names):
            return dict(enumerate(names))
    return {}


def _holds_images(kind: pa.DataType) -> bool:
    if pa.types.is_struct(kind):
        return kind.get_field_index("bytes") >= 0
    return pa.types.is_binary(kind) or pa.types.is_large_binary(kind) or pa.types.is_binary_view(kind)


@contextmanager
def _opened(file: File) -> Iterator[tuple[pq.ParquetFile, IO[bytes]]]:
    try:
        with seekable(file) as stream:
            yield pq.ParquetFile(stream, buffer_size=2**20, pre_buffer=False), stream
    except ClofaiError:
        raise
    except Exception as error:  # of the disk, an archive, pyarrow, or a page's header
        cause = str(error).strip().partition("\n")[0][:120].rstrip(".")
        raise ClofaiError(f"{file.name} is not a whole parquet file ({cause}).") from error


def _cells(file: File, table: pq.ParquetFile, stream: IO[bytes], column: str) -> Iterator[Any]:
    """A column's values, in batches of bounded bytes: a small file may hold one large image many times."""
    for number in range(table.num_row_groups):
        group = table.metadata.row_group(number)
        chunks = [group.column(at) for at in range(group.num_columns)] if group.num_rows else []
        largest = 1
        for chunk in (chunk for chunk in chunks if f"{chunk.path_in_schema}.".startswith(f"{column}.")):
            for unpacked, packed in page_sizes(stream, chunk):
                if unpacked > max(MAX_PAGE_BYTES, 10 * packed):
                    raise ClofaiError(
                        f"{file.name} has a page that unpacks to {unpacked // 10**6:,} MB, past the limit of "
                        f"{MAX_PAGE_BYTES // 10**6} MB; write it with smaller row groups."
                    )
                largest = max(largest, unpacked)
        rows = min(max(1, BATCH_BYTES // largest), 4096)
        for batch in table.iter_batches(rows, [number], [column], use_threads=False):
            yield from batch[column].to_pylist()


def _images(file: File, column: str, finder: Callable[[], Finder]) -> Iterator[File]:
    with _opened(file) as (table, stream):
        for row, cell in enumerate(_cells(file, table, stream, column), 1):
            content, path = (cell["bytes"], cell.get("path")) if isinstance(cell, dict) else (cell, None)
            if not isinstance(content, bytes | None) or not isinstance(path, str | None):
                raise ClofaiError(f"The column {column} of {file.name} does not hold image files' bytes.")
            if content is not None or not path:
                yield replace(File.in_memory(path or f"{file.name} row {row}", content or b""), mend=file.mend)
            elif len(found := finder()(path, file)) == 1:
                yield found[0]
            else:
                yield File((path,), 1, 0, partial(_not_found, path, f"{file.name} row {row}"))


def _not_found(path: str, row: str) -> IO[bytes]:
    raise ClofaiError(f"{row} holds only a path, not an image, and no one file here is {path}.")


def _usual_side(tables: Sequence[Table], format_1: bool) -> int:
    """The side of the first images, if most are squares of one size that can be trained on."""
    sizes: Counter[tuple[int, int]] = Counter()
    images = (image for table in tables for image in islice(table.images(), 9))
    for image in islice(images, 1 if format_1 else 27):
        with suppress(ClofaiError):
            sizes[read_header(image).size] += 1
    for (width, height), count in sizes.most_common(1):
        if width == height <= MAX_SIZE and (format_1 or (width >= 16 and count > sizes.total() / 2)):
            return width
    return 0
