"""Tensors on disk: safetensors, never pickle."""

from collections.abc import Mapping
from pathlib import Path

import safetensors.torch
from safetensors import SafetensorError
from torch import Tensor, nn

from clofai_core.atomic import replacing
from clofai_core.errors import ClofaiError


def write_tensors(path: Path, tensors: Mapping[str, Tensor]) -> None:
    # Copies, because safetensors refuses tensors that are views of one buffer.
    own = {name: tensor.detach().to("cpu", copy=True).contiguous() for name, tensor in tensors.items()}
    with replacing(path) as draft:
        draft.write_bytes(safetensors.torch.save(own))


def read_tensors(path: Path) -> dict[str, Tensor]:
    try:
        return {name: tensor.clone() for name, tensor in safetensors.torch.load_file(path).items()}
    except (SafetensorError, FileNotFoundError) as error:
        raise _damaged(path) from error


def load_weights(model: nn.Module, path: Path) -> None:
    """Buffers take the stored shape, since a closed-form head grows with every task."""
    tensors = read_tensors(path)
    for name, buffer in model.named_buffers():
        if name in tensors and buffer.shape != tensors[name].shape:
            buffer.resize_(tensors[name].shape)
    try:
        model.load_state_dict(tensors)
    except RuntimeError as error:
        raise _damaged(path) from error


def _damaged(path: Path) -> ClofaiError:
    return ClofaiError(f"The checkpoint {path.name} of run {path.parent.name} is missing or damaged.")
