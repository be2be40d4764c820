"""A normalising flow over Haar wavelet coefficients (after Wavelet Flow, Yu et al., 2020).

p(image) = p(thumbnail) · Π p(details | coarser image). Each factor is a zuko flow.
"""

import torch
import zuko
from torch import Tensor, nn
from torch.nn.functional import pixel_shuffle, pixel_unshuffle

from clofai_core.generators.loop import Job, Sampler, minimise
from clofai_core.generators.networks import halvings

CONTEXT = 48
DETAILS = 9  # three directions for each colour
DETAIL_GAIN = 8.0  # brings the details of photographs to about unit variance

# Rows: the mean of a 2×2 block and its three differences. The matrix is its own inverse, times 4.
HAAR = torch.tensor([[1.0, 1, 1, 1], [1, -1, 1, -1], [1, 1, -1, -1], [1, -1, -1, 1]])


def analyse(images: Tensor) -> tuple[Tensor, Tensor]:
    """[N, 3, S, S] to the coarser image [N, 3, S/2, S/2] and its details [N, 9, S/2, S/2]."""
    blocks = pixel_unshuffle(images, 2).unflatten(1, (3, 4))
    bands = torch.einsum("kb,ncbhw->nckhw", HAAR.to(images), blocks) / 4
    return bands[:, :, 0], bands[:, :, 1:].flatten(1, 2) * DETAIL_GAIN


def synthesise(coarse: Tensor, details: Tensor) -> Tensor:
    """The inverse of `analyse`."""
    bands = torch.cat([coarse.unsqueeze(2), details.unflatten(1, (3, 3)) / DETAIL_GAIN], dim=2)
    return pixel_shuffle(torch.einsum("bk,nckhw->ncbhw", HAAR.to(bands), bands).flatten(1, 2), 2)


class DetailFlow(nn.Module):
    """One level's details: the white squares of a checkerboard first, then the black ones given those."""

    def __init__(self) -> None:
        super().__init__()
        self.surroundings = nn.Sequential(
            nn.Conv2d(3 + DETAILS + 1, CONTEXT, 3, padding=1, padding_mode="replicate"),
            nn.ReLU(),
            nn.Conv2d(CONTEXT, CONTEXT, 3, padding=1),
            nn.ReLU(),
        )
        self.flow = zuko.flows.MAF(DETAILS, CONTEXT, transforms=2, hidden_features=(64,))

    def conditional(self, coarse: Tensor, details: Tensor, colour: int) -> tuple[Tensor, Tensor]:
        """The squares of one colour [s, s], and the context [N, squares, CONTEXT] of their details."""
        cells = torch.arange(coarse.shape[-1], device=coarse.device)
        colours = (cells[:, None] + cells) % 2
        known = (colours < colour).expand(len(coarse), 1, -1, -1)
        context = self.surroundings(torch.cat([coarse * 2, details * known, known], dim=1))
        return colours == colour, context.permute(0, 2, 3, 1)[:, colours == colour].float()

    def log_prob(self, coarse: Tensor, details: Tensor) -> Tensor:
        total = coarse.new_zeros(len(coarse))
        for colour in (0, 1):
            squares, context = self.conditional(coarse, details, colour)
            total = total + self.flow(context).log_prob(details.permute(0, 2, 3, 1)[:, squares]).sum(dim=1)
        return total

    def sample(self, coarse: Tensor) -> Tensor:
        details = coarse.new_zeros(len(coarse), DETAILS, *coarse.shape[2:])
        for colour in (0, 1):
            squares, context = self.conditional(coarse, details, colour)
            drawn = self.flow(context).sample()
            details.permute(0, 2, 3, 1)[:, squares] = drawn.clamp(-DETAIL_GAIN, DETAIL_GAIN)
        return details


def train(job: Job) -> Sampler:
    levels = [DetailFlow() for _ in range(halvings(job.size))]  # finest first
    side = job.size >> len(levels)
    thumbnails = zuko.flows.MAF(3 * side**2, transforms=3, hidden_features=(256, 256))

    def nats_per_value(images: Tensor) -> Tensor:
        # bfloat16 has too few digits for the density of 8-bit pixels.
        with torch.autocast(job.device.type, enabled=False):
            coarse = images + (torch.rand_like(images) - 0.5) / 127.5  # dequantise
            log_prob = images.new_zeros(len(images))
            for level in levels:
                coarse, details = analyse(coarse)
                log_prob = log_prob + level.log_prob(coarse, details)
            return -(log_prob + thumbnails().log_prob(coarse.flatten(1))).mean() / images[0].numel()

    def sample(count: int) -> Tensor:
        images = thumbnails().sample((count,)).view(count, 3, side, side)
        for level in reversed(levels):
            images = images.clamp(-1, 1)
            images = synthesise(images, level.sample(images))
        return images

    minimise(job, job.place(nn.ModuleList([thumbnails, *levels])), nats_per_value, lr=4e-3, batch=32)
    return sample
