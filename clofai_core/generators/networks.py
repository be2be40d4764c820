"""The convolutional stacks that several families are built from."""

from itertools import pairwise

from torch import nn


def halvings(size: int) -> int:
    """How often an image is halved on the way to its coarsest grid, which is 4 to 8 cells wide."""
    return max(2, size.bit_length() - 3)


def canvas(size: int) -> int:
    """The smallest side, from `size` up, that can be halved that often without a remainder."""
    cell = 2 ** halvings(size)
    return -(-size // cell) * cell


def widths(levels: int, widest: int) -> list[int]:
    """Channels after each of `levels` halvings, doubling up to `widest`."""
    return [max(16, widest >> level) for level in reversed(range(levels))]


def downsampler(channels: list[int]) -> nn.Sequential:
    """[N, 3, S, S] to [N, channels[-1], s, s], halving the side once for each entry."""
    layers: list[nn.Module] = []
    for before, after in pairwise([3, *channels]):
        layers += [nn.Conv2d(before, after, 4, stride=2, padding=1), nn.LeakyReLU(0.2)]
    return nn.Sequential(*layers)


def upsampler(channels: list[int]) -> nn.Sequential:
    """The way back from `downsampler(channels)`. Resizing before each convolution avoids checkerboards."""
    layers: list[nn.Module] = []
    for before, after in pairwise([*reversed(channels), max(16, channels[0] // 2)]):
        layers += [
            nn.Upsample(scale_factor=2),
            nn.Conv2d(before, after, 3, padding=1, bias=False),
            nn.BatchNorm2d(after),
            nn.LeakyReLU(0.2),
        ]
    return nn.Sequential(*layers, nn.Conv2d(after, 3, 3, padding=1))
