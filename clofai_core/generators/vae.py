"""A variational autoencoder (Kingma and Welling, 2014)."""

import torch
from torch import Tensor, nn

from clofai_core.generators.loop import Job, Sampler, minimise
from clofai_core.generators.networks import downsampler, halvings, upsampler, widths

LATENTS = 128
PIXEL_STD = 0.2  # of the Gaussian p(x|z) at 32×32, with pixels in [-1, 1]


def train(job: Job) -> Sampler:
    levels = halvings(job.size)
    channels, side = widths(levels, 128), job.size >> levels
    features = channels[-1] * side**2
    encoder = nn.Sequential(downsampler(channels), nn.Flatten(), nn.Linear(features, 2 * LATENTS))
    decoder = nn.Sequential(
        nn.Linear(LATENTS, features), nn.Unflatten(1, (channels[-1], side, side)), upsampler(channels)
    )

    def negative_elbo(images: Tensor) -> Tensor:
        mean, log_variance = encoder(images).float().chunk(2, dim=1)
        latents = mean + (log_variance / 2).exp() * torch.randn_like(mean)
        error = (decoder(latents) - images).square().mean() / (2 * PIXEL_STD**2)
        kl = (mean.square() + log_variance.exp() - 1 - log_variance).sum(dim=1).mean() / 2
        return error + kl / (3 * 32 * 32)  # the same balance of the two terms at every image size

    minimise(job, job.place(nn.ModuleList([encoder, decoder])), negative_elbo, lr=2e-3, batch=64)
    return lambda count: decoder(torch.randn(count, LATENTS, device=job.device))
