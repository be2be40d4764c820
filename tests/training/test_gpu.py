import copy

import pytest
import torch

from clofai_core import api
from clofai_core.detector.catalogue import build_detector
from clofai_core.runs.store import find_run
from clofai_core.training.flat import FlatAdam
from clofai_core.training.graphs import GraphedModel, as_function
from tests.synthetic import pictures

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_cuda)])
def test_a_pass_on_flat_weights_equals_the_models_own(device):
    """On CUDA the pass is a captured graph; on a CPU it is the function that would be captured."""
    plain = build_detector("small_cnn", 32, pretrained=False, frozen=False).to(device)
    twin = copy.deepcopy(plain)
    optimizers = [FlatAdam(model.trainable(), 1e-3) for model in (plain, twin)]
    flat = optimizers[1].flat
    passes = [plain, GraphedModel(twin, flat) if device == "cuda" else lambda x: as_function(twin)(x, flat)]
    for seed, count in enumerate((16, 16, 7, 16)):
        pixels = torch.from_numpy(pictures("real", count, seed)).to(device)
        for forward, optimizer in zip(passes, optimizers, strict=True):
            optimizer.zero_grad()
            forward(pixels).square().mean().backward()
        torch.testing.assert_close(optimizers[1].gradient, optimizers[0].gradient, atol=1e-4, rtol=1e-3)
        for optimizer in optimizers:
            optimizer.flat.data -= optimizers[0].gradient / 100
    torch.testing.assert_close(twin.state_dict(), plain.state_dict(), atol=1e-4, rtol=1e-3)


@needs_cuda
@pytest.mark.parametrize("strategy", ["naive", "cumulative", "ewc", "replay", "gem"])
def test_a_gpu_run_repeats_exactly_when_continued(quick, strategy):
    settings = quick | {"device": "auto", "model": "efficientnet_b0", "pretrained": False, "strategy": strategy}
    whole = api.train(**settings)
    continued = api.resume(api.train(**settings, tasks="1,2")["run"], tasks="1,2,3")
    assert "CUDA" in whole["device"]
    assert find_run(whole["run"]).weights(2).read_bytes() == find_run(continued["run"]).weights(2).read_bytes()
