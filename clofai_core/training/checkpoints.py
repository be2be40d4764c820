"""What a run needs to go on after a stage, as safetensors."""

import torch

from clofai_core.detector.familiarity import Familiarity
from clofai_core.detector.weights import load_weights, read_tensors, write_tensors
from clofai_core.runs.store import Run
from clofai_core.training.learner import Learner


def save_checkpoint(run: Run, learner: Learner, familiarity: Familiarity) -> None:
    state = {f"adam/{name}": tensor for name, tensor in learner.optimizer.moments().items()}
    for name, tensors in learner.strategy.kept.items():
        state |= {f"kept/{name}/{index:05d}": tensor for index, tensor in enumerate(tensors)}
    model = learner.model.state_dict()
    model |= {name: tensor[:0] for name, tensor in model.items() if name.endswith(".covariance")}  # see Familiarity
    write_tensors(run.weights(learner.stage), model)
    write_tensors(run.familiarity(learner.stage), familiarity.state_dict())
    write_tensors(run.resume_state(learner.stage), state)


def load_checkpoint(run: Run, stage: int, learner: Learner, familiarity: Familiarity) -> None:
    load_weights(learner.model, run.weights(stage))
    load_weights(familiarity, run.familiarity(stage))
    moments = {}
    for key, tensor in sorted(read_tensors(run.resume_state(stage)).items()):
        kind, _, name = key.partition("/")
        if kind == "adam":
            moments[name] = tensor
        else:  # Apple's GPUs have no float64, so such statistics stay on the CPU
            on_device = tensor if tensor.dtype == torch.float64 else tensor.to(learner.device)
            learner.strategy.kept[name.rpartition("/")[0]].append(on_device)
    learner.optimizer.load_moments(moments)
