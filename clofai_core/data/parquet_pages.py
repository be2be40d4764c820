"""How much memory reading a parquet column takes, known beforehand from the headers of its pages.

A page is unpacked whole, and no value is larger than its page. pyarrow tells neither size. The headers are Thrift
structs in the compact protocol: https://github.com/apache/parquet-format#data-pages
"""

from collections.abc import Iterator
from typing import IO

import pyarrow.parquet as pq


def page_sizes(stream: IO[bytes], chunk: pq.ColumnChunkMetaData) -> Iterator[tuple[int, int]]:
    """The unpacked and the packed bytes of each page."""
    start = min(chunk.dictionary_page_offset or chunk.data_page_offset, chunk.data_page_offset)
    at = start
    while at < start + chunk.total_compressed_size:
        stream.seek(at)
        header = _struct(stream)
        if min(header[2], header[3]) < 0:
            raise ValueError("a page has a negative size")
        at = stream.tell() + header[3]
        yield header[2], header[3]


def _struct(stream: IO[bytes]) -> dict[int, int]:
    """The integer fields by number. Others are passed over; a page header has no lists or maps."""
    fields, number = {}, 0
    while byte := stream.read(1)[0]:
        number = number + (byte >> 4) if byte >> 4 else _signed(_varint(stream))
        match byte & 15:
            case 1 | 2:  # true and false
                pass
            case 4 | 5 | 6:
                fields[number] = _signed(_varint(stream))
            case 8:
                stream.seek(_varint(stream), 1)
            case 12:
                _struct(stream)
            case kind:
                raise ValueError(f"a page header has a field of type {kind}")
    return fields


def _varint(stream: IO[bytes]) -> int:
    value = 0
    for shift in range(0, 70, 7):
        value |= ((byte := stream.read(1)[0]) & 127) << shift
        if byte < 128:
            break
    return value


def _signed(value: int) -> int:
    return (value >> 1) ^ -(value & 1)
