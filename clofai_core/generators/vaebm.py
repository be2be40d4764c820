"""An energy model over a VAE (after Xiao et al., 2021): p(x) ∝ p_VAE(x) · exp(−E(x)).

The chain starts at a VAE sample and is short, so E is learned as the correction that those few
steps should make (Nijkamp et al., 2019). It moves pixels, with the VAE's latent held fixed.
"""

import torch
from torch import Tensor, nn

from clofai_core.generators.loop import Job, Sampler, batches, descend, mixed_precision
from clofai_core.generators.networks import downsampler

LANGEVIN_STEPS = 8
STEP_SIZE = 1.0
NOISE = 0.01
TETHER = 0.02  # the pull of the VAE's p(x|z) towards its mean
ENERGY_PENALTY = 0.01


def langevin(energy: nn.Module, start: Tensor) -> Tensor:
    """Noisy descent on E(x) + TETHER/2 · |x − start|², with the noise falling to zero."""
    images = start
    for step in range(LANGEVIN_STEPS):
        images = images + NOISE * (1 - step / LANGEVIN_STEPS) * torch.randn_like(images)
        with torch.enable_grad():
            (gradient,) = torch.autograd.grad(energy(images.requires_grad_()).sum(), images)
        images = images.detach()
        images = (images - STEP_SIZE * (gradient + TETHER * (images - start))).clamp(-1, 1)
    return images


def train(job: Job, vae: Sampler) -> Sampler:
    # One energy for each patch, which add up to E(x), so the gradient's scale is that of any image size.
    energy = job.place(nn.Sequential(downsampler([32, 64]), nn.Conv2d(64, 1, 3, padding=1)))
    optimiser = torch.optim.Adam(energy.parameters(), 2e-3, betas=(0.0, 0.99), fused=True)

    @torch.no_grad()
    def sample(count: int) -> Tensor:
        start = vae(count).float()
        with mixed_precision(job.device):
            return langevin(energy, start)

    for reals in batches(job, 32, optimiser):
        fakes = sample(len(reals))
        with mixed_precision(job.device):
            real, fake = energy(torch.cat([reals, fakes])).float().chunk(2)
        # Maximum likelihood lowers the energy of reals and raises that of the model's own samples.
        descend(optimiser, (real - fake + ENERGY_PENALTY * (real.square() + fake.square())).mean())
    return sample
