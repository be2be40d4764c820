"""Views of images themselves: sample grids, frequency spectra and evidence maps."""

import numpy as np
from PIL import Image

from clofai_core.analysis.style import DIVERGING, Figure, figure
from clofai_core.data.benchmark import FAKE, REAL, Split


def enlarged(pixels: np.ndarray, side: int) -> Image.Image:
    """Each pixel as a block, so that the browser does not smooth what the model saw."""
    image = Image.fromarray(np.ascontiguousarray(pixels))
    factor = max(1, side // max(image.size))
    return image.resize((image.width * factor, image.height * factor), Image.Resampling.NEAREST)


def contact_sheet(images: np.ndarray, columns: int = 8, rows: int = 2) -> Image.Image:
    """Images taken evenly from `images`, on a transparent ground."""
    chosen = images[np.unique(np.linspace(0, len(images) - 1, columns * rows).astype(int))]
    side, gap = 96, 4
    sheet = Image.new("RGBA", (columns * (side + gap) - gap, -(-len(chosen) // columns) * (side + gap) - gap))
    for place, pixels in enumerate(chosen):
        row, column = divmod(place, columns)
        sheet.paste(enlarged(pixels, side).resize((side, side)), (column * (side + gap), row * (side + gap)))
    return sheet


def sample(split: Split, label: int, count: int) -> np.ndarray:
    members = np.flatnonzero(split.labels == label)
    return split.take(members[:: max(1, len(members) // count)][:count])


def mean_spectrum(images: np.ndarray) -> np.ndarray:
    """Mean power in decibels at each spatial frequency, the lowest in the middle."""
    grey = images.mean(3, dtype=np.float32)
    window = np.hanning(grey.shape[1])  # or the jump between opposite edges would drown the rest
    spectra = np.fft.fft2((grey - grey.mean((1, 2), keepdims=True)) * np.outer(window, window))
    return np.fft.fftshift(10 * np.log10(np.abs(spectra) ** 2 + 1).mean(0))


def spectra(split: Split) -> dict[str, Figure]:
    count = max(32, 2**19 // split.images.shape[1] ** 2)
    real, fake = (mean_spectrum(sample(split, label, count)) for label in (REAL, FAKE))
    power = {"colorscale": "Cividis", "zmin": 0, "zmax": float(max(real.max(), fake.max()))}
    return {
        "Reals": _map(real, **power),
        "Fakes": _map(fake, **power),
        "Fakes minus reals": _map(fake - real, colorscale=DIVERGING, zmin=-6, zmax=6),
    }


def _map(values: np.ndarray, **colours: object) -> Figure:
    bar = {"thickness": 10, "title": {"text": "dB"}}
    trace = {"type": "heatmap", "z": values.round(1).tolist(), "colorbar": bar, **colours}
    hidden = {"visible": False, "constrain": "domain"}
    return figure([trace], hidden, hidden | {"scaleanchor": "x"}, 240)


def evidence_overlay(pixels: np.ndarray, evidence: np.ndarray, side: int = 256) -> Image.Image:
    """The picture in grey, orange where `evidence` speaks for fake and blue where it speaks for real."""
    picture = enlarged(pixels, side).convert("L").convert("RGB")
    picture.thumbnail((2 * side, 2 * side))
    scaled = Image.fromarray((evidence / (np.abs(evidence).max() + 1e-12)).astype(np.float32))
    strength = np.asarray(scaled.resize(picture.size, Image.Resampling.BILINEAR))[..., None]
    tint = np.where(strength > 0, (230, 120, 0), (0, 114, 210))
    share = 0.75 * np.abs(strength)
    return Image.fromarray((np.asarray(picture) * (1 - share) + tint * share).astype(np.uint8))
