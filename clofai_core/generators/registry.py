"""The generator families by name. Importing this module does not import torch."""

from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from clofai_core.errors import ClofaiError


@dataclass(frozen=True)
class Family:
    """A kind of generator, trained by `train` in the module that has the family's name."""

    title: str
    description: str
    library: str | None = None  # what it needs from the `generators` extra
    base: str | None = None  # the family whose samples it refines


FAMILIES = {
    "vae": Family("VAE", "a variational autoencoder, whose samples are smooth and blurry"),
    "vaebm": Family("VAEBM", "an energy model that refines the VAE's samples by Langevin steps", base="vae"),
    "gan": Family("GAN", "a convolutional generator trained against a discriminator"),
    "flow": Family("Flow", "a normalising flow over wavelet coefficients, coarse to fine", library="zuko"),
    "ddim": Family("DDIM", "a diffusion U-Net, sampled by deterministic DDIM steps", library="diffusers"),
    "transformer": Family("Transformer", "a causal transformer that writes an image token by token"),
}


def is_pipeline(name: str) -> bool:
    """Whether `name` stands for a diffusers pipeline: a hub name such as `owner/model`, or a folder."""
    return name not in FAMILIES and ("/" in name or (Path(name) / "model_index.json").is_file())


def check_generator(name: str) -> None:
    """Refuse a name that is unknown, or whose library is not installed."""
    if name not in FAMILIES and not is_pipeline(name):
        raise ClofaiError(
            f"Unknown generator {name!r}: choose from {', '.join(FAMILIES)}, "
            "or give the hub name or folder of a diffusers pipeline."
        )
    library = FAMILIES[name].library if name in FAMILIES else "diffusers"
    if library and find_spec(library) is None:
        raise ClofaiError(f'The generator {name!r} needs {library}: run pip install ".[generators]".')
