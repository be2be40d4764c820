import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageCms, PngImagePlugin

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
        (encode(PIXELS, "JPEG")[:-12], "truncated"),
        (encode(PIXELS, "JPEG", progressive=True)[:-40], "truncated"),
        (b"II*\0" + bytes(40), "kind of TIFF"),
        (b"version https://git-lfs.github.com/spec/v1", "Git LFS"),
        (huge_header(9500), "80 megapixels"),
        (huge_header(60_000), "80 megapixels"),
    ],
    ids=range(10),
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


def turned_exif(*entries):
    """An EXIF block that says to turn the image, with more (tag, type, count, four bytes)."""
    entries = [(274, 3, 1, b"\6\0\0\0"), *entries]
    body = b"".join(struct.pack("<HHI4s", *entry) for entry in entries)
    return b"Exif\0\0II*\0" + struct.pack("<IH", 8, len(entries)) + body + bytes(4)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
@pytest.mark.parametrize(
    "odd",
    [[(282, 2, 3, b"72")], [(531, 4, 1, b"\0\0\1\0")], [(282, 5, 0, b""), (296, 3, 1, b"\2")], [(296, 3, 0, b"")]],
    ids=range(4),
)
def test_a_malformed_exif_tag_changes_nothing(kind, odd):
    plain = read(encode(PIXELS, kind))
    np.testing.assert_array_equal(read(encode(PIXELS, kind, exif=turned_exif(*odd))), np.rot90(plain, -1))
    np.testing.assert_array_equal(read(encode(PIXELS, kind, exif=b"Exif\0\0by a tool")), plain)


def test_an_avif_is_read_whatever_its_exif_holds():
    content = encode(PIXELS, "AVIF", exif=turned_exif((305, 2, 2, b"a")))
    spoiled = content.replace(b"II*\0", b"????").replace(b"MM\0*", b"????")
    assert spoiled != content
    np.testing.assert_array_equal(read(spoiled), read(content))


def test_a_png_is_read_whatever_its_text_holds():
    info = PngImagePlugin.PngInfo()
    info.add_itxt("workflow", "node " * 250_000, zip=True)
    content = encode(PIXELS, pnginfo=info, exif=turned_exif())
    for spoiled in (content, content.replace(b"workflow", b"checksum"), content[:-12]):
        np.testing.assert_array_equal(read(spoiled), np.rot90(PIXELS, -1))


@pytest.mark.parametrize("progressive", [False, True])
@pytest.mark.parametrize("trailer", [b"", np.random.default_rng(0).bytes(20_000)], ids=["bare", "trailer"])
def test_a_jpeg_needs_no_end_marker(progressive, trailer):
    whole = encode(PIXELS, "JPEG", progressive=progressive, exif=turned_exif())
    np.testing.assert_array_equal(read(whole[:-2] + trailer), read(whole))


def test_floats_a_little_past_white_keep_their_tones():
    assert read(encode(np.float32([[0, 0.2, 1.02, np.nan]]), "TIFF"))[0, :, 0].tolist() == [0, 51, 255, 0]


def test_a_reduced_jpeg_knows_its_upright_size():
    file = File.in_memory("a.jpg", encode(np.zeros((200, 400, 3), np.uint8), "JPEG", exif=turned_exif()))
    image = images.decode(file, least_side=50)
    assert (image.size, image.info["full_size"]) == ((50, 100), (200, 400))
