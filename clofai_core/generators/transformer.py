"""A causal transformer over image tokens.

An autoencoder with finite scalar quantisation (Mentzer et al., 2024) turns an image into a grid of
tokens. The transformer then learns to write such grids, row by row.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, mse_loss, scaled_dot_product_attention

from clofai_core.generators.loop import Job, Sampler, minimise
from clofai_core.generators.networks import downsampler, halvings, upsampler, widths

BASE, DIGITS = 5, 4  # a token is four digits in base five
VOCABULARY = BASE**DIGITS
START = VOCABULARY
WIDTH, HEADS, DEPTH = 128, 4, 3
TOKENISER_SHARE = 0.35  # of the time budget

Cache = dict[nn.Module, tuple[Tensor, Tensor]]
"""Each block's keys and values for the tokens written so far."""


class Tokeniser(nn.Module):
    def __init__(self, levels: int) -> None:
        super().__init__()
        channels = widths(levels, 64)
        self.encoder = nn.Sequential(
            downsampler(channels), nn.Conv2d(channels[-1], DIGITS, 1), nn.BatchNorm2d(DIGITS, affine=False)
        )
        self.decoder = nn.Sequential(
            nn.Conv2d(DIGITS, channels[-1], 3, padding=1), nn.LeakyReLU(0.2), upsampler(channels)
        )
        self.places = nn.Buffer(BASE ** torch.arange(DIGITS).view(DIGITS, 1, 1))

    def digits(self, images: Tensor) -> Tensor:
        """[N, DIGITS, s, s], whole numbers around zero. Gradients pass straight through the rounding."""
        bounded = self.encoder(images).float().tanh() * (BASE // 2)
        return bounded + (bounded.round() - bounded).detach()

    def encode(self, images: Tensor) -> Tensor:
        return ((self.digits(images).round().long() + BASE // 2) * self.places).sum(dim=1)  # [N, s, s]

    def decode(self, tokens: Tensor) -> Tensor:
        return self.decoder((tokens.unsqueeze(1) // self.places % BASE - BASE // 2).float())


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.project = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 3 * WIDTH))
        self.merge = nn.Linear(WIDTH, WIDTH)
        self.mlp = nn.Sequential(
            nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 2 * WIDTH), nn.GELU(), nn.Linear(2 * WIDTH, WIDTH)
        )

    def forward(self, states: Tensor, cache: Cache | None) -> Tensor:
        queries, keys, values = self.project(states).unflatten(2, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        if cache is not None:
            if self in cache:
                old_keys, old_values = cache[self]
                keys, values = torch.cat([old_keys, keys], dim=2), torch.cat([old_values, values], dim=2)
            cache[self] = keys, values
        attended = scaled_dot_product_attention(queries, keys, values, is_causal=cache is None)
        states = states + self.merge(attended.transpose(1, 2).flatten(2))
        return states + self.mlp(states)


class Prior(nn.Module):
    def __init__(self, length: int) -> None:
        super().__init__()
        self.embed = nn.Embedding(VOCABULARY + 1, WIDTH)
        nn.init.normal_(self.embed.weight, std=0.1)
        self.positions = nn.Parameter(torch.randn(length, WIDTH) * 0.1)
        self.blocks = nn.ModuleList(Block() for _ in range(DEPTH))
        self.head = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, VOCABULARY))

    def forward(self, tokens: Tensor, cache: Cache | None = None) -> Tensor:
        """Logits [N, L, VOCABULARY] of each next token. With a cache, only the last token is computed."""
        first = 0 if cache is None else tokens.shape[1] - 1
        states = self.embed(tokens[:, first:]) + self.positions[first : tokens.shape[1]]
        for block in self.blocks:
            states = block(states, cache)
        return self.head(states)


def train(job: Job) -> Sampler:
    levels = halvings(job.size) - 1
    side = job.size >> levels
    tokeniser, prior = job.place(Tokeniser(levels)), job.place(Prior(side**2))

    def reconstruction_error(images: Tensor) -> Tensor:
        return mse_loss(tokeniser.decoder(tokeniser.digits(images)).float(), images)

    def next_token_loss(images: Tensor) -> Tensor:
        with torch.no_grad():
            tokens = tokeniser.encode(images).flatten(1)
        logits = prior(nn.functional.pad(tokens[:, :-1], (1, 0), value=START))
        return cross_entropy(logits.flatten(0, 1), tokens.flatten())

    def sample(count: int) -> Tensor:
        tokens = torch.full((count, 1), START, device=job.device)
        cache: Cache = {}
        for _ in range(side**2):
            chances = prior(tokens, cache)[:, -1].softmax(dim=1)
            tokens = torch.cat([tokens, torch.multinomial(chances, 1)], dim=1)
        return tokeniser.decode(tokens[:, 1:].reshape(count, side, side))

    minimise(job.part(0, TOKENISER_SHARE), tokeniser, reconstruction_error, lr=3e-3, batch=32)
    minimise(job.part(TOKENISER_SHARE, 1), prior, next_token_loss, lr=3e-3, batch=32)
    return sample
