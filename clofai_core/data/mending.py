"""Opens an image that Pillow refuses for its metadata or its ending, by keeping only what makes the picture."""

import io
import re
import struct
import zlib
from contextlib import suppress

from PIL import ExifTags, Image, ImageChops, PngImagePlugin

JPEG, PNG = b"\xff\xd8\xff", b"\x89PNG\r\n\x1a\n"
_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")  # the others occur inside a scan's data
_END = b"\xff\xd9"


def can_be_mended(start: bytes) -> bool:
    return start.startswith((JPEG, PNG)) or start[4:12] == b"ftypavif"


def ends_early(one: Image.Image, other: Image.Image) -> bool:
    """Whether two readings differ in more than a speck. Some cameras leave off the last bytes of the last block."""
    left, top, right, bottom = ImageChops.difference(one, other).getbbox() or (0, 0, 0, 0)
    return (right - left) * (bottom - top) > one.width * one.height / 1000


def mended(content: bytes) -> list[Image.Image]:
    """Images that are opened but not loaded, and whose pixels agree if the file holds them all.

    A JPEG decoder makes up whatever is missing before the end marker. So a JPEG that lacks the marker is given two
    different fillings: they show only if the picture itself was cut short.
    """
    if not content.startswith((JPEG, PNG)):  # an AVIF states its rotation apart from its EXIF item, which can go
        bare = re.sub(rb"(?s)(infe.{8})Exif", rb"\1none", content, count=1)
        return [Image.open(io.BytesIO(bare), formats=["AVIF"])]
    if content.startswith(PNG):
        bare, exif = _bare_png(content)
        endings = [b""]
    else:
        bare, exif = _bare_jpeg(content)
        endings = [b""] if bare.endswith(_END) else [filling * 64 + _END for filling in (b"\x00", b"\xa5")]
    images = [Image.open(io.BytesIO(bare + ending), formats=["JPEG", "PNG"]) for ending in endings]
    with suppress(Exception):  # the parser raises many kinds
        tags, kept = Image.Exif(), Image.Exif()
        tags.load(exif)
        kept[ExifTags.Base.Orientation] = tags[ExifTags.Base.Orientation]
        images[0].info["exif"] = kept.tobytes()
    return list(images)


def _bare_png(content: bytes) -> tuple[bytes, bytes]:
    kept, exif, at = [PNG], b"", len(PNG)
    while at + 8 <= len(content):
        length, kind = struct.unpack_from(">I4s", content, at)
        chunk = content[at : (at := at + length + 12)]
        if kind == b"IEND":
            break
        if kind == b"eXIf":
            exif = chunk[8:-4]
        elif kind in (b"IHDR", b"PLTE", b"tRNS", b"IDAT") or (kind == b"iCCP" and _is_sound_profile(chunk)):
            kept.append(chunk)
    return b"".join([*kept, b"\0\0\0\0IEND\xaeB`\x82"]), exif


def _is_sound_profile(chunk: bytes) -> bool:
    packed, unpacker = chunk[8:-4].partition(b"\0\0")[2], zlib.decompressobj()
    with suppress(zlib.error):
        unpacker.decompress(packed, PngImagePlugin.MAX_TEXT_CHUNK)
    return unpacker.eof and zlib.crc32(chunk[4:-4]) == int.from_bytes(chunk[-4:])


def _bare_jpeg(content: bytes) -> tuple[bytes, bytes]:
    kept, exif, at = [content[:2]], b"", 2
    unscanned, progressive, scanning = 0, False, False  # the count is of colour components
    while marker := _MARKER.search(content, at):
        kind, start = marker[0][1], marker.start()
        if kind == 0xD9:
            return b"".join([*kept, _END]), exif
        if scanning and (kind not in (0xC4, 0xDA, 0xDB, 0xDD) or (unscanned <= 0 and not progressive)):
            break  # what follows the picture is not part of it
        at = start + 2 + int.from_bytes(content[start + 2 : start + 4])
        body = content[start + 4 : at]
        if kind in (0xC0, 0xC1, 0xC2):
            unscanned, progressive = body[5], kind == 0xC2
        elif kind == 0xDA:
            unscanned, scanning = unscanned - body[0], True
            at = following.start() if (following := _MARKER.search(content, at)) else len(content)
        elif body.startswith(b"Exif\0\0"):
            exif = exif or body
        # Of the application segments, only these three bear on the colours.
        if kind < 0xE0 or (len(body) > 11 and body.startswith((b"JFIF\0", b"Adobe", b"ICC_PROFILE\0"))):
            kept.append(content[start:at])
    return b"".join(kept), exif
