"""Sample any unconditional diffusers pipeline. Only safetensors are read, and none of its own code is run."""

import inspect
import time
from pathlib import Path
from typing import Any

import diffusers
import numpy as np
import torch
from diffusers import DDIMPipeline, DDPMPipeline, DiffusionPipeline

from clofai_core.data.images import fit
from clofai_core.devices import default_modes, first_line
from clofai_core.errors import ClofaiError
from clofai_core.progress import Progress, silent
from clofai_core.randomness import forked

Pipeline = Any  # each DiffusionPipeline has its own parts and call signature

FEWEST_STEPS = 10
PIXELS_PER_BATCH = 64 * 32 * 32
CONDITIONS = {"prompt", "image", "class_labels"}


def load_pipeline(source: str) -> Pipeline:
    """Load a pipeline by its hub name or folder, refusing one that needs its own code or a condition."""
    folder = Path(source).expanduser()
    location = str(folder) if folder.is_dir() else source
    try:
        _check_index(source, DiffusionPipeline.load_config(location))
        with default_modes(), forked():  # its layers draw first weights
            pipeline = DiffusionPipeline.from_pretrained(
                location, use_safetensors=True, trust_remote_code=False, low_cpu_mem_usage=False
            )
    except ClofaiError:
        raise
    except Exception as error:  # the hub, the config parsers and the weight readers each have their own kinds
        raise ClofaiError(
            f"Cannot load {source} as a diffusers pipeline in safetensors: {first_line(error)}."
        ) from error
    pipeline.set_progress_bar_config(disable=True)
    return pipeline


@default_modes()
def sample_pipeline(
    pipeline: Pipeline,
    count: int,
    *,
    size: int,
    mode: str = "resize",
    seconds: float,
    seed: int,
    device: torch.device,
    progress: Progress = silent,
) -> tuple[np.ndarray, str]:
    """uint8 [count, size, size, 3] samples, and how they were drawn, in as many steps as `seconds` allows."""
    pipeline.to(device)
    side = np.max(pipeline.unet.config.sample_size) if hasattr(pipeline, "unet") else size
    batch = min(count, max(1, int(PIXELS_PER_BATCH // side**2)))

    progress("timing the sampler", 0.0)
    start = time.monotonic()
    pipeline(batch_size=batch, num_inference_steps=2, generator=torch.Generator())
    affordable = int(seconds / ((time.monotonic() - start) / 2 * count / batch))
    usual = inspect.signature(pipeline.__call__).parameters["num_inference_steps"].default
    ancestral = isinstance(pipeline, DDPMPipeline)
    if ancestral:
        usual = min(usual, pipeline.scheduler.config.num_train_timesteps)
    steps = min(usual, max(FEWEST_STEPS, affordable))
    if ancestral and steps < usual:  # DDPM leaves noise behind when it skips steps
        pipeline = DDIMPipeline(pipeline.unet, pipeline.scheduler)
        pipeline.set_progress_bar_config(disable=True)

    generator = torch.Generator().manual_seed(seed)
    fakes: list[np.ndarray] = []
    while len(fakes) < count:
        wanted = min(batch, count - len(fakes))
        images = pipeline(batch_size=wanted, num_inference_steps=steps, generator=generator).images
        fakes += [fit(image, size, mode) for image in images]
        progress("sampling", len(fakes) / count)
    return np.stack(fakes), f"{steps} steps of {type(pipeline).__name__}"


def _check_index(source: str, index: dict) -> None:
    """diffusers imports whichever module the index names, so it may name diffusers alone."""
    name = index.get("_class_name")
    kind = getattr(diffusers, name, None) if isinstance(name, str) else None
    if kind is None:
        raise ClofaiError(f"{source} needs code of its own, which is never run.")
    arguments = set(inspect.signature(kind.__call__).parameters)
    if arguments & CONDITIONS or not {"batch_size", "num_inference_steps", "output_type"} <= arguments:
        raise ClofaiError(f"{source} is a {name}, which does not make images unconditionally.")
    parts = [part for key, part in index.items() if isinstance(part, list) and not key.startswith("_")]
    if any(part[0] not in ("diffusers", None) for part in parts):
        raise ClofaiError(f"{source} needs code from outside diffusers, which is never run.")
