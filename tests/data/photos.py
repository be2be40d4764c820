"""Folders of made-up photos: JPEG reals and PNG fakes, larger than any view."""

import numpy as np
from PIL import Image

from clofai_core.data.images import encode


def photo(seed, size=(96, 72)):
    coarse = np.random.default_rng(seed).integers(0, 256, (9, 12, 3), np.uint8)
    return Image.fromarray(coarse).resize(size, Image.Resampling.BILINEAR)


def write_photos(folder, seed=0, count=10, size=(96, 72), formats=("JPEG", "PNG")):
    for label, (kind, file_format) in enumerate(zip(("real", "fake"), formats, strict=True)):
        (folder / kind).mkdir(parents=True)
        for number in range(count):
            content = encode(photo([seed, label, number], size), file_format)
            (folder / kind / f"{number}.{file_format.lower()}").write_bytes(content)
    return folder


def snapshot(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}
