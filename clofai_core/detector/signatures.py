"""Recognises images that a detector was trained on, from 64 bits of each, also after rescaling or recompression.

The signature is the perceptual hash of Zauner (2010): which of the lowest 8×8 cosine coefficients lie above their
median. No image can be made out from it.
"""

import numpy as np
import torch
from torch import Tensor

NEAR = 4  # bits in which two signatures of one image may differ


def signatures(images: np.ndarray) -> Tensor:
    """uint8 [N, S, S, 3] → int64 [N]."""
    side = images.shape[1]
    cosines = np.cos(np.pi * np.arange(8)[:, None] * (np.arange(side) + 0.5) / side).astype(np.float32)
    pixels = torch.from_numpy(images)
    basis = torch.from_numpy(cosines)
    spectra = (basis @ (pixels[..., 0].float() + pixels[..., 1] + pixels[..., 2]) @ basis.T).flatten(1).numpy()
    return torch.from_numpy(np.packbits(spectra > np.median(spectra, 1, keepdims=True), 1).view(np.int64)[:, 0])


def are_among(wanted: Tensor, known: Tensor) -> np.ndarray:
    """For each signature in `wanted`, whether one in `known` is near it."""
    others = known.numpy().view(np.uint64)
    return np.array([(np.bitwise_count(others ^ one) <= NEAR).any() for one in wanted.numpy().view(np.uint64)], bool)
