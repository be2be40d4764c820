"""A convolutional GAN (Radford et al., 2016) with the non-saturating loss and an R1 penalty."""

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from clofai_core.generators.loop import Job, Sampler, batches, descend, mixed_precision
from clofai_core.generators.networks import downsampler, halvings, upsampler, widths

LATENTS = 64
R1_WEIGHT = 0.5
R1_EVERY = 8  # steps; the penalty needs a second backward pass


class BatchSpread(nn.Module):
    """Shows the discriminator how varied a batch is, which resists mode collapse (Karras et al., 2018)."""

    def forward(self, features: Tensor) -> Tensor:
        spread = (features.float().var(dim=0) + 1e-8).sqrt().mean()
        return torch.cat([features, spread.to(features).expand(len(features), 1)], dim=1)


def train(job: Job) -> Sampler:
    levels = halvings(job.size)
    channels, side = widths(levels, 128), job.size >> levels
    features = channels[-1] * side**2
    generator = job.place(
        nn.Sequential(
            nn.Linear(LATENTS, features),
            nn.LeakyReLU(0.2),
            nn.Unflatten(1, (channels[-1], side, side)),
            upsampler(channels),
            nn.Tanh(),
        )
    )
    discriminator = job.place(
        nn.Sequential(
            downsampler(channels),
            nn.Flatten(),
            BatchSpread(),
            nn.Linear(features + 1, 128),
            nn.LeakyReLU(0.2),
            nn.Linear(128, 1),
        )
    )
    generator_optimiser, discriminator_optimiser = (
        torch.optim.Adam(model.parameters(), 1e-3, betas=(0.0, 0.99), fused=True)
        for model in (generator, discriminator)
    )

    def generate(count: int) -> Tensor:
        return generator(torch.randn(count, LATENTS, device=job.device))

    for step, reals in enumerate(batches(job, 32, generator_optimiser, discriminator_optimiser)):
        penalised = step % R1_EVERY == 0
        with mixed_precision(job.device):
            fakes = generate(len(reals))
            on_reals = discriminator(reals.requires_grad_(penalised)).float()
            loss = softplus(-on_reals).mean() + softplus(discriminator(fakes.detach()).float()).mean()
        if penalised:
            (gradient,) = torch.autograd.grad(on_reals.sum(), reals, create_graph=True)
            loss = loss + R1_EVERY * R1_WEIGHT / 2 * gradient.square().sum() / len(reals)
        descend(discriminator_optimiser, loss)
        with mixed_precision(job.device):
            loss = softplus(-discriminator(fakes).float()).mean()
        descend(generator_optimiser, loss)

    generator.eval()
    return generate
