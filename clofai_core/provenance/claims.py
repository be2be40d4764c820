"""Unsigned claims in a file's metadata: IPTC's source type, and generators' prompts and workflows.

Anyone can write or strip these, so they are only shown. Camera EXIF is not read, since it proves nothing.
"""

import io
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from xml.etree import ElementTree

from PIL import ExifTags, Image, PngImagePlugin

from clofai_core.data.images import FORMATS
from clofai_core.provenance.source_types import origin_of, term

MAX_PARSED = 10**6  # characters of XML or JSON; longer JSON is shown unparsed
MAX_SHOWN = 2000  # characters of one claim
PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
IPTC = "{http://iptc.org/std/Iptc4xmpExt/2008-02-29/}"
RDF_RESOURCE = "{http://www.w3.org/1999/02/22-rdf-syntax-ns#}resource"
IPTC_FIELDS = {
    "DigitalSourceType": "IPTC digital source type",
    "AISystemUsed": "IPTC AI system",
    "AIPromptInformation": "IPTC AI prompt",
}
GENERATOR_KEYS = {  # PNG text keys that only generators write
    "parameters": "Generation settings",  # AUTOMATIC1111, Forge, Fooocus, SwarmUI
    "prompt": "Prompt",  # ComfyUI's graph, or plain text
    "workflow": "Workflow",
    "invokeai_metadata": "InvokeAI settings",
    "sd-metadata": "InvokeAI settings",
    "Dream": "InvokeAI prompt",
}
# Cameras and people write comments too. A generator's has its sampler's settings, or Midjourney's job number.
FROM_A_GENERATOR = re.compile(r'Steps: \d+, Sampler: |"(?:sampler|sampler_name|class_type)": ?"|Job ID: [0-9a-f]{8}-')


@dataclass(frozen=True)
class Claim:
    field: str
    text: str


def read_claims(content: bytes) -> tuple[Claim, ...]:
    """Damaged metadata gives no claim, and does not hide the others."""
    found: dict[str, str] = {}
    with suppress(Exception):  # Pillow raises many kinds on a damaged file
        info, exif = _metadata(content)
        for claims in (_in_xmp(info.get("xmp")), _in_text(info), _in_exif(exif)):
            with suppress(Exception):
                for field, text in claims:
                    if text.strip():
                        found.setdefault(field, text.strip())
    return tuple(Claim(field, _shortened(text)) for field, text in found.items())


def _metadata(content: bytes) -> tuple[Mapping[Any, Any], bytes | None]:
    if not content.startswith(PNG_SIGNATURE):
        if not any(mark in content for mark in (b"Exif", b"EXIF", b"Iptc4xmpExt")):
            return {}, None
        info = Image.open(io.BytesIO(content), formats=FORMATS).info
        return info, info.get("exif")
    # Text may follow the pixels, where `Image.open` would have to decode them to reach it.
    stream = io.BytesIO(content)
    chunks, start = PngImagePlugin.PngStream(stream), len(PNG_SIGNATURE)
    with suppress(SyntaxError, ValueError, OSError):  # a damaged chunk, or text past Pillow's limits
        while start + 12 <= len(content):  # a chunk is its length, kind, data and checksum
            stream.seek(start)
            kind, position, length = chunks.read()
            if kind in (b"tEXt", b"zTXt", b"iTXt", b"eXIf"):
                chunks.call(kind, position, length)
            start = len(content) if kind == b"IEND" else position + length + 4
    return chunks.im_info, chunks.im_info.get("exif")


def _in_xmp(xmp: bytes | None) -> Iterator[tuple[str, str]]:
    if not xmp or len(xmp) > MAX_PARSED or b"Iptc4xmpExt" not in xmp:
        return
    for element in ElementTree.fromstring(xmp.strip(b"\0 \r\n")).iter():
        for name, field in IPTC_FIELDS.items():
            own = element.get(RDF_RESOURCE) or "".join(element.itertext()) if element.tag == IPTC + name else None
            if not (text := element.get(IPTC + name) or own):
                continue
            if name == "DigitalSourceType":
                text = f"{term(text)} ({origin})" if (origin := origin_of(text)) else term(text)
            yield field, text


def _in_text(info: Mapping[Any, Any]) -> Iterator[tuple[str, str]]:
    texts = {key: str(value) for key, value in info.items() if isinstance(value, str)}
    for key, field in GENERATOR_KEYS.items():
        if key in texts:
            yield field, _prompts_of(texts[key]) if key == "prompt" else texts[key]
    if FROM_A_GENERATOR.search(texts.get("Comment", "") + texts.get("Description", "")):  # NovelAI, Midjourney
        yield "Prompt", texts.get("Description", "")
        yield "Generation settings", texts.get("Comment", "")


def _in_exif(raw: bytes | None) -> Iterator[tuple[str, str]]:
    if not raw:
        return
    exif = Image.Exif()
    exif.load(raw)
    for tag in (ExifTags.Base.Make, ExifTags.Base.Model, ExifTags.Base.ImageDescription):
        text = str(exif.get(tag, ""))
        key, _, graph = text.partition(":")  # ComfyUI's WebP files have "prompt:{…" and "workflow:{…"
        if key.lower() in ("prompt", "workflow") and graph.lstrip().startswith("{"):
            yield from _in_text({key.lower(): graph})
        elif FROM_A_GENERATOR.search(text):
            yield "Generation settings", text
    comment = exif.get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.UserComment, "")
    for text in [comment] if isinstance(comment, str) else _readings(comment):
        if FROM_A_GENERATOR.search(text):
            yield "Generation settings", text


def _readings(comment: bytes) -> list[str]:
    """A user comment names its encoding in 8 bytes, but not its byte order, which writers choose freely."""
    encodings = ("utf-16-be", "utf-16-le") if comment.startswith(b"UNICODE\0") else ("utf-8",)
    body = re.sub(rb"\A(UNICODE\0|ASCII\0{3}|\0{8})", b"", comment)
    return [body.decode(encoding, "replace").strip("\0\ufeff") for encoding in encodings]


def _prompts_of(graph: str) -> str:
    """The texts typed into a ComfyUI graph; anything else as it is."""
    with suppress(ValueError, RecursionError, AttributeError):
        nodes = json.loads(graph).values() if len(graph) <= MAX_PARSED else []
        texts = [node.get("inputs", {}).get("text") for node in nodes]
        return "\n".join(dict.fromkeys(text for text in texts if isinstance(text, str) and text.strip())) or graph
    return graph


def _shortened(text: str) -> str:
    shown = text[:MAX_SHOWN].encode(errors="replace").decode()  # JSON can hold half a surrogate pair
    return shown if len(text) <= MAX_SHOWN else f"{shown}… ({len(text) - MAX_SHOWN:,} more characters)"
