import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageCms

from clofai_core.data import images
from clofai_core.data.files import File
from clofai_core.data.images import encode
from clofai_core.errors import ClofaiError
from tests.synthetic import pictures

PIXELS = pictures("real", 1, 0, 48)[0][:40]
GREY = PIXELS[..., 0]


def read(content, name="picture.JPG"):
    return np.asarray(images.read_image(File.in_memory(name, content)))


def turned():
    exif = Image.Exif()
    exif[0x0112] = 6
    return encode(np.rot90(PIXELS).copy(), exif=exif)


LOSSLESS = {
    "png": lambda: encode(PIXELS),
    "bmp": lambda: encode(PIXELS, "BMP"),
    "tiff": lambda: encode(PIXELS, "TIFF", compression="tiff_lzw"),
    "webp": lambda: encode(PIXELS, "WEBP", lossless=True),
    "opaque alpha": lambda: encode(Image.fromarray(PIXELS).convert("RGBA")),
    "cmyk": lambda: encode(Image.fromarray(PIXELS).convert("CMYK"), "TIFF"),
    "exif rotation": turned,
    "srgb profile": lambda: encode(
        PIXELS, icc_profile=ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    ),
    "broken profile": lambda: encode(PIXELS, icc_profile=b"nonsense"),
    "animation": lambda: encode(PIXELS, save_all=True, append_images=[Image.fromarray(255 - PIXELS)]),
}


@pytest.mark.parametrize("way", LOSSLESS)
def test_lossless_ways_of_saving_give_the_same_pixels(way):
    np.testing.assert_array_equal(read(LOSSLESS[way]()), PIXELS)


@pytest.mark.parametrize(
    ("pixels", "kind"),
    [
        (GREY, "PNG"),
        (GREY, "GIF"),
        (GREY.astype(np.uint16) * 257, "PNG"),
        (GREY.astype(np.uint16) * 257, "TIFF"),
        (GREY.astype(np.float32) / 255, "TIFF"),
    ],
)
def test_grey_of_any_depth_keeps_its_tones(pixels, kind):
    np.testing.assert_array_equal(read(encode(pixels, kind)), np.dstack([GREY] * 3))


@pytest.mark.parametrize("kind", ["JPEG", "AVIF", "WEBP"])
def test_lossy_formats_open(kind):
    assert np.abs(read(encode(PIXELS, kind, quality=95)).astype(int) - PIXELS).mean() < 8


def test_transparency_lies_over_white():
    assert read(encode(np.uint8([[[0, 0, 0, 0], [0, 0, 255, 255]]]))).tolist() == [[[255] * 3, [0, 0, 255]]]


def test_a_colour_profile_is_applied():
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = profile.replace(b"rXYZ", b"????").replace(b"bXYZ", b"rXYZ").replace(b"????", b"bXYZ")
    assert np.abs(read(encode(PIXELS, icc_profile=swapped)).astype(int) - PIXELS[..., ::-1]).max() <= 2


def huge_header(side):
    content = encode(PIXELS)
    header = b"IHDR" + struct.pack(">II", side, side) + content[24:29]
    return content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"some notes", "is not a JPEG"),
        (encode(PIXELS)[:900], "truncated"),
        (encode(PIXELS, "JPEG")[:800], "truncated"),
        (huge_header(9500), "80 megapixels"),
        (huge_header(60_000), "80 megapixels"),
    ],
    ids=range(6),
)
def test_a_bad_file_is_named_with_its_cause(content, cause):
    with pytest.raises(ClofaiError, match=f"写真.png.*{cause}"):
        read(content, "写真.png")


def test_a_crop_keeps_native_pixels_on_the_jpeg_grid():
    large = pictures("real", 1, 0, 100)[0]
    np.testing.assert_array_equal(images.fit(Image.fromarray(large), 32, "crop"), large[32:64, 32:64])


def test_an_iphone_style_heic_is_turned_once():
    upright = np.asarray(images.read_image(Path(__file__).parents[1] / "fixtures" / "turned.heic"))
    assert np.abs(upright.astype(int) - pictures("real", 1, 0, 96)[0][:64]).mean() < 8
