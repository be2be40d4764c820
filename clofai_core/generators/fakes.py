"""Train a family on reals and draw fakes from it."""

from functools import partial
from importlib import import_module

import numpy as np
import torch
from torch.nn.functional import pad

from clofai_core.devices import computing_on
from clofai_core.errors import ClofaiError
from clofai_core.generators.loop import Job, Sampler
from clofai_core.generators.networks import canvas
from clofai_core.generators.registry import FAMILIES
from clofai_core.progress import Progress, silent
from clofai_core.randomness import drawing_from

TRAINING_SHARE = 0.9  # of the progress bar; the rest is sampling
PIXELS_PER_BATCH = 128 * 32 * 32


def make_fakes(
    name: str,
    reals: np.ndarray,
    count: int,
    *,
    seconds: float,
    seed: int,
    device: torch.device,
    progress: Progress = silent,
    trained: dict[str, Sampler] | None = None,
) -> np.ndarray:
    """Train the family `name` on uint8 [N, S, S, 3] reals for `seconds`, and draw `count` images like them.

    The new generator is added to `trained`. A family that refines another takes it from there, or
    else spends a third of its time on training it.
    """
    size = reals.shape[1]
    margin = canvas(size) - size
    # The clock decides how many steps are taken, so deterministic kernels would buy nothing.
    with (
        computing_on(device, partial(progress, "waiting for other training", 0), deterministic=False),
        drawing_from(seed),
    ):
        images = pad(torch.tensor(reals).permute(0, 3, 1, 2), (0, margin, 0, margin), mode="reflect")
        job = Job(images.to(device), seconds, lambda what, done: progress(what, done * TRAINING_SHARE))
        sample = _train(name, job, {} if trained is None else trained)
        return _draw(sample, count, size, progress)


def _train(name: str, job: Job, trained: dict[str, Sampler]) -> Sampler:
    train = import_module(f"{__package__}.{name}").train
    base = FAMILIES[name].base
    if base is None:
        trained[name] = train(job)
    elif base in trained:
        trained[name] = train(job, trained[base])
    else:
        trained[name] = train(job.part(1 / 3, 1), _train(base, job.part(0, 1 / 3), trained))
    return trained[name]


@torch.no_grad()
def _draw(sample: Sampler, count: int, size: int, progress: Progress) -> np.ndarray:
    fakes = np.empty((count, size, size, 3), np.uint8)
    batch = max(4, PIXELS_PER_BATCH // size**2)
    for start in range(0, count, batch):
        end = min(start + batch, count)
        images = sample(end - start)[:, :, :size, :size].float()
        if not images.isfinite().all():
            raise ClofaiError("The generator's samples diverged; try another seed or more seconds.")
        fakes[start:end] = ((images.clamp(-1, 1) + 1) * 127.5).round().permute(0, 2, 3, 1).cpu().numpy()
        progress("sampling", 1 - (1 - TRAINING_SHARE) * (1 - end / count))
    return fakes
