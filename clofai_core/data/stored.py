"""Reads back the parquet files that `writing` made. Their schema is known, so nothing is guessed."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from zipfile import BadZipFile

import pyarrow as pa
import pyarrow.parquet as pq

from clofai_core.data.benchmark import FAKE, REAL
from clofai_core.data.files import File
from clofai_core.data.listing import Record
from clofai_core.errors import ClofaiError

BATCH_ROWS = 4  # few, since one image may take 200 MB


def count_rows(file: File) -> int:
    with _opened(file) as table:
        return table.metadata.num_rows


def read_rows(file: File, task: str, split: str | None) -> Iterator[Record]:
    with _opened(file) as table:
        batches = table.iter_batches(BATCH_ROWS, columns=["image", "label"], use_threads=False)
        for number, row in enumerate((row for batch in batches for row in batch.to_pylist()), 1):
            name = row["image"]["path"] or f"{file.name} row {number}"
            label = {0: REAL, 1: FAKE}[row["label"]]
            yield Record(task, split, label, File.in_memory(name, row["image"]["bytes"]))


@contextmanager
def _opened(file: File) -> Iterator[pq.ParquetFile]:
    try:
        with file.open() as stream:
            yield pq.ParquetFile(stream, pre_buffer=False, buffer_size=2**20)
    except (pa.ArrowException, OSError, BadZipFile, zlib.error, KeyError, TypeError) as error:
        raise ClofaiError(f"{file.name} is not a whole parquet file, or no longer as it was written.") from error
