"""Reads the checkpoints of runs in format 1, which had no detector file. Nothing on disk is changed.

There, `model-N` held the network, `familiarity-N` the novelty's statistics and those of a head of discriminants, and
the event log held the calibration. Each generator was one source of fakes.
"""

import torch
from torch import Tensor

from clofai_core.detector.calibration import Calibration
from clofai_core.detector.detector import Detector, Record
from clofai_core.detector.network import HEAD
from clofai_core.detector.weights import read_tensors
from clofai_core.runs.config import design_of
from clofai_core.runs.store import Run

ABSENT = ("held_back.", "held_out.", "trained_on")


def load_detector(run: Run, stage: int) -> Detector:
    data, event = run.data(), run.stages()[stage]
    limits, tasks = event["novelty_limits"], data["tasks"][: stage + 1]
    record = Record(
        design_of(run.config, data["size"], data["fit"]),
        Calibration(event["slope"], novelty_limit=limits["real"], fake_novelty_limit=limits["fake"]),
        sources=tasks,
        generators=list(tasks),
        sides=tuple(data["source_sides"]),
    )
    tensors = {f"network.{name}": tensor for name, tensor in read_tensors(run.weights(stage)).items()}
    for name, tensor in read_tensors(run.familiarity(stage)).items():
        if name.startswith("head."):
            tensors[name.replace("head.", f"network.{HEAD}", 1)] = tensor
        elif name != "held_back":  # scores without their features, of no use to a later calibration
            tensors[f"novelty.{name}"] = tensor
    return Detector.restored(record, completed(tensors), run.weights(stage), absent=ABSENT)


def completed(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """With the tensors that discriminants have gained since. Those of a later format are left as they are."""
    added = {}
    for name, tensor in tensors.items():
        if name.endswith("naming_bias") and name.replace("naming_bias", "planes.bias") in tensors:
            added[name.replace("naming_bias", "generator")] = torch.arange(len(tensor))
        elif name.endswith(("planes.bias", "against_edited.bias")):
            added[name.removesuffix("bias") + "solved_on"] = torch.zeros_like(tensor)
    return added | tensors
