"""Statistics of how an image departs from a small density model of real pixels.

The model predicts each pixel, and how far off that guess will be, from the 24 pixels around it. A generator
can get the content right and still leave errors that are too large, too small, correlated or periodic.
Those errors are about one grey level, so everything here needs full float32: no autocast and no TF32.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from clofai_core.heartbeat import beat

SIDE = 5  # of a patch
PATCH = 3 * SIDE * SIDE
CONTEXT = PATCH - 3  # all but the centre pixel
HIDDEN = 64
TAIL = 8.0  # degrees of freedom of the Student-t errors
LEVELS = 9  # bins of predicted spread
LAGS = [(down, right) for down in range(3) for right in range(-2, 3) if down or right >= 0]
COARSE = (2, 4)  # downscaling factors
MIN_SIDE = SIDE * max(COARSE)
MAX_SIDE = 128  # caps the cost of an image, and still leaves 15,000 patches to average
CHUNK_PIXELS = 16_384  # keeps the activations in the processor's cache
BATCH = 1024  # patches
# The widths of what TraceFeatures._parts returns, in order.
FEATURES = 4 * HIDDEN + 6 * LEVELS + 9 * len(LAGS) + 6 * (16 + 16) + 2 * PATCH + 48 + PATCH * len(COARSE)


class PixelModel(nn.Module):
    """The distribution of a patch's centre pixel, given the rest of the patch."""

    def __init__(self) -> None:
        super().__init__()
        self.filters = nn.Linear(CONTEXT, 2 * HIDDEN, bias=False)
        self.lighting = nn.Linear(4, HIDDEN, bias=False)
        self.first = nn.Linear(HIDDEN, HIDDEN)
        self.second = nn.Linear(HIDDEN, HIDDEN)
        self.shift = nn.Linear(HIDDEN, 3)
        self.spread = nn.Linear(HIDDEN, 6)
        with torch.no_grad():  # start near the linear predictor that the whitening already applies
            self.shift.weight.mul_(0.1)
            self.spread.weight.mul_(0.1)

    def forward(self, white: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Whitened patches [..., PATCH] -> error [..., 3], its log scale [..., 3], state [..., HIDDEN]."""
        context, error = white[..., :CONTEXT], white[..., CONTEXT:]
        contrast = (context.norm(dim=-1, keepdim=True).square() / CONTEXT + 0.05).sqrt()
        edges, guesses = self.filters(context / contrast).chunk(2, -1)
        lighting = torch.cat([contrast.log(), context[..., -3:]], -1)  # the last axes vary most: mean colour
        state = F.silu(self.first(edges.abs() + self.lighting(lighting)))
        state = state + F.silu(self.second(state))
        # The state weighs linear guesses, so the predictor can follow the local edge and colour.
        a, b, c = (error - self.shift(guesses * state) * contrast).unbind(-1)
        spread = self.spread(state)
        ab, ac, bc = spread[..., 3:].unbind(-1)
        error = torch.stack([a, b - ab * a, c - ac * a - bc * b], -1)
        return error, spread[..., :3] + contrast.log(), state

    def loss(self, white: Tensor) -> Tensor:
        error, log_scale, _ = self(white)
        squared = (error.square() + 0.01) * (-2 * log_scale).exp()  # the floor bounds it on flat patches
        return (log_scale + (TAIL + 1) / 2 * torch.log1p(squared / TAIL)).mean()


class TraceFeatures(nn.Module):
    """Images to FEATURES numbers each. `fit` runs once, on real images, and nothing changes afterwards."""

    patch_mean: Tensor
    whitening: Tensor
    centre: Tensor
    scale: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.pixels = PixelModel().requires_grad_(False)
        self.register_buffer("patch_mean", torch.zeros(PATCH))
        self.register_buffer("whitening", torch.eye(PATCH))
        self.register_buffer("centre", torch.zeros(FEATURES))
        self.register_buffer("scale", torch.ones(FEATURES))

    @torch.no_grad()
    def fit(self, reals: Tensor, steps: int = 3000) -> None:
        """Learn from uint8 [N, H, W, 3], for `steps` batches or eight passes, whichever is less."""
        device = self.centre.device
        windows = _windows(framed(reals))

        def sample(count: int) -> Tensor:  # [count, PATCH]
            where = tuple(torch.randint(size, (count,)) for size in windows.shape[:3])
            # Mirror images only. A model that had seen these very reals would fit them better than new ones,
            # and the first discriminant would take that for a sign of being real.
            thirds = zip(windows[where].chunk(3), ((1,), (2,), (1, 2)), strict=True)
            return torch.cat([third.flip(axes) for third, axes in thirds]).flatten(1).to(device).float()

        patches = sample(50_000)
        self.patch_mean.copy_(patches.mean(0))
        self.whitening.copy_(_whitening((patches - self.patch_mean).cpu().double()).float())

        steps = min(steps, 20 + 8 * math.prod(windows.shape[:3]) // BATCH)
        optimiser = torch.optim.Adam(self.pixels.requires_grad_().parameters(), fused=True)
        for step in range(steps):
            beat()
            done = (step + 0.5) / steps
            optimiser.param_groups[0]["lr"] = 0.015 * min(10 * done, 1 - done)
            with torch.enable_grad():
                self.pixels.loss((sample(BATCH) - self.patch_mean) @ self.whitening).backward()
            nn.utils.clip_grad_norm_(self.pixels.parameters(), 1.0)
            optimiser.step()
            optimiser.zero_grad()
        self.pixels.requires_grad_(False)

        statistics = self._statistics(reals[torch.randperm(len(reals))[:500]])
        self.centre.copy_(statistics.mean(0))
        self.scale.copy_(2 * statistics.std(0, correction=0) + 1e-3)

    @torch.no_grad()
    def forward(self, images: Tensor) -> Tensor:
        """uint8 [N, H, W, 3] -> [N, FEATURES]. The asinh keeps one wild statistic from deciding alone."""
        return self._statistics(images).sub_(self.centre).div_(self.scale).asinh_()

    def _statistics(self, images: Tensor) -> Tensor:
        images = framed(images)
        statistics = self.centre.new_empty(len(images), FEATURES)
        budget = CHUNK_PIXELS * (1 if statistics.is_cpu else 32)
        count = max(1, budget // (images.shape[1] * images.shape[2]))
        for start in range(0, len(images), count):
            chunk = images[start : start + count].to(statistics.device).float()
            statistics[start : start + count] = torch.cat([p.flatten(1) for p in self._parts(chunk)], 1)
        return statistics

    def _parts(self, images: Tensor) -> list[Tensor]:
        white = self._whiten(images)  # [N, h, w, PATCH]
        error, log_scale, state = self.pixels(white)
        error = error * (-log_scale).exp()
        # The likelihood's gradients in the predicted mean and log scale: both average zero on real images.
        pull = error / (1 + error.square() / TAIL)  # [N, h, w, 3]
        excess = pull * error - TAIL / (TAIL + 1)  # [N, h, w, 3]
        state, energy = state.flatten(1, 2), white.square().flatten(1, 2)
        parts = [
            state.mean(1),
            excess.flatten(1, 2).mT @ state / state.shape[1],
            *_by_level(excess.flatten(1, 2), log_scale.flatten(1, 2)),
            _correlations(pull),
            *_periodic(torch.cat([pull, excess], -1)),
            (energy.mean(1) + 0.01).log(),
            energy.add_(0.1).log_().mean(1),
            *_colours(images.flatten(1, 2)),
        ]
        for factor in COARSE:
            coarse = F.avg_pool2d(images.permute(0, 3, 1, 2), factor).permute(0, 2, 3, 1)
            parts.append(self._whiten(coarse).square_().add_(0.1).log_().mean((1, 2)))
        return parts

    def _whiten(self, images: Tensor) -> Tensor:
        # A product and not a convolution, which cuDNN would round to TF32 by default.
        return (_windows(images).flatten(3) - self.patch_mean) @ self.whitening


def framed(images: Tensor) -> Tensor:
    """Crop long sides to their middle, in step with any 8-pixel grid, and repeat the edge of short ones."""
    for axis in (1, 2):
        size = images.shape[axis]
        if size > MAX_SIDE:
            images = images.narrow(axis, (size - MAX_SIDE) // 16 * 8, MAX_SIDE)
        elif size < MIN_SIDE:
            places = torch.arange(MIN_SIDE, device=images.device).clamp(max=size - 1)
            images = images.index_select(axis, places)
    return images


def _windows(images: Tensor) -> Tensor:
    """[N, H, W, 3] -> a view of every patch, [N, h, w, SIDE, SIDE, 3]."""
    return images.unfold(1, SIDE, 1).unfold(2, SIDE, 1).permute(0, 1, 2, 4, 5, 3)


def _whitening(patches: Tensor) -> Tensor:
    """Centred [N, PATCH] -> [PATCH, PATCH]: the context's principal axes, then the centre's linear error."""
    is_centre = torch.arange(PATCH) // 3 == SIDE * SIDE // 2
    whitening = patches.new_zeros(PATCH, PATCH)
    weight = patches.new_ones(len(patches), 1)
    for _ in range(3):  # reweighted, or a few strong edges would set the axes
        covariance = (patches * weight).T @ patches / weight.sum() + 1e-3 * torch.eye(PATCH)
        values, axes = torch.linalg.eigh(covariance[~is_centre][:, ~is_centre])
        whitening[~is_centre, :CONTEXT] = axes / values.sqrt()
        precision = torch.linalg.inv(covariance)[:, is_centre]
        values, axes = torch.linalg.eigh(precision[is_centre])
        whitening[:, CONTEXT:] = precision @ axes / values.sqrt()
        weight = 1 / ((patches @ whitening).square().mean(1, keepdim=True) + 0.05)
    return whitening


def _by_level(excess: Tensor, log_scale: Tensor) -> list[Tensor]:
    """Two of [N, P, 3] -> the mean excess at each level of predicted spread, and each level's share."""
    level = (log_scale.mT.contiguous() / 3 + 0.5).clamp(0, 1) * (LEVELS - 1)  # [N, 3, P]
    member = (1 - (level[:, :, None] - torch.arange(LEVELS, device=level.device)[:, None]).abs()).relu_()
    total = (member * excess.mT.contiguous()[:, :, None]).sum(-1)  # [N, 3, LEVELS]
    return [total / (member.sum(-1) + 10), member.mean(-1)]  # the 10 quiets nearly empty levels


def _correlations(field: Tensor) -> Tensor:
    """[N, h, w, 3] -> the mean product of each two channels at each of LAGS, [N, 3, 3 * lags]."""
    here = field[:, 2:, 2:-2].flatten(1, 2)
    there = torch.cat([field.roll(lag, (1, 2))[:, 2:, 2:-2] for lag in LAGS], -1).flatten(1, 2)
    return here.mT @ there / here.shape[1]


def _periodic(field: Tensor) -> list[Tensor]:
    """[N, h, w, C] -> means by place in a 4x4 cell, and by row and column of 8: the grids of upsamplers."""

    def fold(values: Tensor, axis: int, period: int) -> Tensor:
        place = torch.arange(values.shape[axis], device=values.device) % period
        member = F.one_hot(place, period).float()
        return (values.movedim(axis, -1) @ (member / member.sum(0))).movedim(-1, axis)

    field = field - field.mean((1, 2), keepdim=True)
    return [fold(fold(field, 1, 4), 2, 4), fold(field.mean(2), 1, 8), fold(field.mean(1), 1, 8)]


def _colours(pixels: Tensor) -> list[Tensor]:
    """[N, P, 3] -> smooth histograms and clipped shares of R, G, B, their extremes and their range."""
    pixels = pixels.mT.contiguous()
    high, low = pixels.amax(1, keepdim=True), pixels.amin(1, keepdim=True)
    values = torch.cat([pixels, high, low, high - low], 1)  # [N, 6, P]
    waves = [(values * (math.pi * cycles / 255)).cos().mean(-1) for cycles in range(1, 7)]
    return waves + [(values == end).float().mean(-1).sqrt() for end in (0, 255)]
