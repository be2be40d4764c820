"""Scores images with an exported detector: python score_onnx.py DETECTOR.onnx IMAGE...

It needs only onnxruntime, Pillow and NumPy.
"""

import io
import sys

import numpy as np
import onnxruntime
from PIL import Image, ImageCms, ImageOps


def views(path: str, size: int, fit: str) -> list[Image.Image]:
    """The squares that the detector sees: the middle resized or, if it reads crops, tiles from all over."""
    image = Image.open(path)
    if fit == "shrink":
        image.draft(None, (720, 720))  # a large JPEG is decoded at a fraction of its size
    profile = image.info.get("icc_profile") if image.mode != "CMYK" else None
    image = ImageOps.exif_transpose(image).convert("RGBA")
    image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")
    (width, height), side = image.size, min(image.size)
    if fit != "crop" or side < size:
        left, top = (width - side) // 2, (height - side) // 2
        squares = [image.resize((size, size), Image.Resampling.BICUBIC, (left, top, left + side, top + side), 3)]
    else:
        tiled = max(width, height) >= 2 * size
        starts = (np.linspace(0, n - size, min(8, n // size)) if tiled else [(n - size) / 2] for n in image.size)
        lefts, tops = ([int(start) // 16 * 16 for start in each] for each in starts)
        squares = [image.crop((left, top, left + size, top + size)) for top in tops for left in lefts]
    return [to_srgb(square, profile) for square in squares]


def to_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    source = ImageCms.ImageCmsProfile(io.BytesIO(profile)) if profile else None
    if not source or source.profile.xcolor_space != "RGB " or "sRGB" in ImageCms.getProfileDescription(source):
        return image
    return ImageCms.profileToProfile(image, source, ImageCms.createProfile("sRGB"))


session = onnxruntime.InferenceSession(sys.argv[1])
about = session.get_modelmeta().custom_metadata_map
for path in sys.argv[2:]:
    squares = views(path, int(about["size"]), about["fit"])
    logit = np.mean([session.run(["logit"], {"pixels": np.asarray(square)[None]}) for square in squares])
    print(f"{(1 + np.tanh(logit / 2)) / 2:.6f}  {path}")  # p(fake)
