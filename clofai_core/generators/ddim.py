"""A diffusion model, sampled with DDIM (Song et al., 2021).

The U-Net corrects the best linear denoiser instead of starting from nothing. That gives the samples
the reals' colours and spectrum from the first step, and leaves a short budget for edges and shapes.
"""

from typing import Any

import numpy as np
import torch
from diffusers import DDIMScheduler, UNet2DModel
from scipy.fft import dct
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, mse_loss, pixel_shuffle, pixel_unshuffle

from clofai_core.generators.loop import Job, Sampler, minimise, mixed_precision
from clofai_core.generators.networks import halvings

TRAINING_STEPS = 1000
SAMPLING_STEPS = 40
SPECTRUM_VALUES = 6 * 10**6  # of reals, to estimate their spectrum from


class WienerFilter:
    """E[x₀ | xₜ] for Gaussian images with the reals' mean, and their power at each colour and frequency."""

    def __init__(self, reals: Tensor) -> None:
        self.cosines, self.colours = (
            torch.tensor(dct(np.eye(side, dtype=np.float32), axis=0, norm="ortho"), device=reals.device)
            for side in (reals.shape[-1], 3)
        )
        self.mean = reals.mean(dim=0)
        self.power = self.spectrum(reals - self.mean).square().mean(dim=0)

    def spectrum(self, images: Tensor) -> Tensor:
        return torch.einsum("kc,nchw->nkhw", self.colours, self.cosines @ images @ self.cosines.T)

    def __call__(self, noisy: Tensor, alpha: Tensor) -> Tensor:
        """Denoise xₜ = √α · x₀ + √(1 − α) · noise."""
        gain = alpha.sqrt() * self.power / (alpha * self.power + 1 - alpha)
        kept = gain * self.spectrum(noisy - alpha.sqrt() * self.mean)
        return self.mean + torch.einsum("kc,nkhw->nchw", self.colours, self.cosines.T @ kept @ self.cosines)


def train(job: Job) -> Sampler:
    channels = (32,) + (64,) * (halvings(job.size) - 1)
    # Any, because type checkers see diffusers' classes as the empty stand-ins it exports without torch.
    unet: Any = UNet2DModel(
        in_channels=24,
        out_channels=20,
        block_out_channels=channels,
        down_block_types=("DownBlock2D",) * len(channels),
        up_block_types=("UpBlock2D",) * len(channels),
        layers_per_block=1,
        norm_num_groups=1,
        add_attention=False,
    )
    job.place(unet)
    scheduler: Any = DDIMScheduler(
        TRAINING_STEPS, beta_schedule="squaredcos_cap_v2", prediction_type="v_prediction", timestep_spacing="trailing"
    )

    alphas = scheduler.alphas_cumprod.to(job.device)
    wiener = WienerFilter(job.batch(SPECTRUM_VALUES // (3 * job.size**2)))
    nn.init.zeros_(unet.conv_out.weight)
    nn.init.zeros_(unet.conv_out.bias)

    def velocity(noisy: Tensor, times: Tensor) -> Tensor:
        alpha = alphas[times].view(-1, 1, 1, 1)
        with torch.autocast(job.device.type, enabled=False):
            denoised = wiener(noisy, alpha)
            linear = (alpha.sqrt() * noisy - denoised) / (1 - alpha).sqrt()
        blurred = avg_pool2d(denoised, 3, stride=1, padding=1, count_include_pad=False)
        detail = (denoised - blurred) / (1 - alpha).sqrt()
        # The U-Net sees 2×2 blocks as channels, which quarters its work.
        blocks = pixel_unshuffle(torch.cat([3 * detail.abs(), 2 * denoised], dim=1), 2)
        shift, gain, smoothing = pixel_shuffle(unet(blocks, times).sample, 2).float().split([3, 1, 1], dim=1)
        # Flat areas need more smoothing than the filter's, and edges less. Given only a shift to
        # predict, the U-Net takes thousands of steps to find that out.
        return linear * (1 + 0.3 * gain) + 1.5 * smoothing * detail + 0.1 * shift

    def denoising_error(images: Tensor) -> Tensor:
        # Squared, to favour the low noise at which there is most to add to the filter.
        times = (torch.rand(len(images), device=job.device).square() * TRAINING_STEPS).long()
        noise = torch.randn_like(images)
        predicted = velocity(scheduler.add_noise(images, noise, times), times)
        return mse_loss(predicted, scheduler.get_velocity(images, noise, times))

    def sample(count: int) -> Tensor:
        images = torch.randn(count, 3, job.size, job.size, device=job.device)
        scheduler.set_timesteps(SAMPLING_STEPS)
        for time in scheduler.timesteps:
            with mixed_precision(job.device):
                predicted = velocity(images, time)
            images = scheduler.step(predicted, time, images).prev_sample
        return images

    minimise(job, unet, denoising_error, lr=1e-3, batch=32)
    return sample
