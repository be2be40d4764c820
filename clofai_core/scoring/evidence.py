"""Where in an image a model finds its evidence. Positive values speak for fake."""

import numpy as np
import torch
from scipy.ndimage import gaussian_filter

from clofai_core.detector.network import Network
from clofai_core.scoring.inputs import Views
from clofai_core.scoring.scorer import flat

WINDOWS = 5  # along each side


def seen_picture(views: Views) -> np.ndarray:
    """The tiles side by side, uint8 [H, W, 3]."""
    return np.concatenate(np.concatenate(list(views.tiles), 1), 1)


def evidence_map(model: Network, views: Views) -> tuple[np.ndarray, str]:
    """A map over `seen_picture`, at its own resolution, and a sentence on how it was made."""
    tiles = flat(views)
    if len(tiles) > 1:
        logits = model.logits_of(model.encode(tiles))
        return logits.view(views.tiles.shape[:2]).numpy(), "Each tile is scored on its own."
    if model.backbone.reads_traces:
        return _by_window(model, tiles[0]), "Overlapping windows are scored on their own."
    return _integrated_gradients(model, tiles), "Integrated gradients, from a blurred copy to the image."


def _by_window(model: Network, pixels: torch.Tensor) -> np.ndarray:
    """Pixel statistics are averages over the image, so any large enough part of it can be scored."""
    size = len(pixels)
    side = max(min(size, 24), size // 4)
    starts = np.unique(np.linspace(0, size - side, WINDOWS).astype(int) // 4 * 4)  # in phase with upsamplers
    corners = [(slice(y, y + side), slice(x, x + side)) for y in starts for x in starts]
    logits = model.logits_of(model.encode(torch.stack([pixels[corner] for corner in corners])))
    total, count = np.zeros((size, size)), np.zeros((size, size))
    for corner, logit in zip(corners, logits.tolist(), strict=True):
        total[corner] += logit
        count[corner] += 1
    return total / count.clip(min=1)


def _integrated_gradients(model: Network, image: torch.Tensor) -> np.ndarray:
    from captum.attr import IntegratedGradients

    pixels, size = image.float(), image.shape[1]
    blurred = torch.from_numpy(gaussian_filter(pixels.numpy(), (0, size / 8, size / 8, 0)))
    method = IntegratedGradients(lambda batch: model.head(model.embed(batch))[:, 0])
    steps = 16
    shares = method.attribute(pixels, blurred, n_steps=steps, internal_batch_size=min(steps, model.chunk_size(image)))
    return gaussian_filter(shares[0].sum(2).detach().numpy(), size / 20)
