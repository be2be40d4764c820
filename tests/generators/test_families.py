import itertools
import subprocess
import sys
import time
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from clofai_core.errors import ClofaiError
from clofai_core.generators import ddim, flow, loop, registry, transformer, vaebm
from clofai_core.generators.fakes import make_fakes
from clofai_core.generators.registry import FAMILIES
from clofai_core.progress import silent

CPU = torch.device("cpu")


@pytest.fixture
def step_clock(monkeypatch):
    """A second passes with each training step, so results do not depend on the machine's speed."""
    monkeypatch.setattr(loop, "time", SimpleNamespace(monotonic=itertools.count().__next__))
    monkeypatch.setattr(ddim, "SAMPLING_STEPS", 5)


def reddish(count, size):
    noise = np.random.default_rng(0).integers(0, 30, (count, size, size, 3))
    return (noise + np.array([200, 30, 30])).astype(np.uint8)


@pytest.mark.parametrize("name", FAMILIES)
def test_a_family_learns_the_colour_of_its_reals(name, step_clock, monkeypatch):
    monkeypatch.setattr(loop, "WARM_UP_STEPS", 2)
    monkeypatch.setattr(loop.Job, "batch", lambda job, count, batch=loop.Job.batch: batch(job, min(count, 8)))
    steps = {"ddim": 3, "vaebm": 90, "transformer": 90}.get(name, 40)
    fakes = make_fakes(name, reddish(8, 32), 16, seconds=steps, seed=0, device=CPU).astype(float)
    assert fakes[..., 0].mean() > fakes[..., 1:].mean() + 40


@pytest.mark.parametrize("size", [50, 256])
@pytest.mark.parametrize("name", FAMILIES)
def test_a_family_works_at_any_size(name, size, step_clock):
    fractions = []
    fakes = make_fakes(
        name, reddish(2, size), 2, seconds=1, seed=0, device=CPU, progress=lambda _, f: fractions.append(f)
    )
    assert (fakes.shape, fakes.dtype) == ((2, size, size, 3), np.uint8)
    assert np.diff(fractions).min() > -1e-9
    assert fractions[-1] == 1


def test_the_seed_decides_the_samples_and_leaves_the_callers_stream_alone(step_clock):
    before = torch.get_rng_state()
    first, again, other = (make_fakes("gan", reddish(4, 32), 4, seconds=2, seed=seed, device=CPU) for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)
    assert torch.equal(before, torch.get_rng_state())


def test_vaebm_starts_from_the_vae_that_is_already_trained(step_clock):
    trained = {"vae": lambda count: torch.full((count, 3, 32, 32), -0.6)}
    fakes = make_fakes("vaebm", reddish(4, 32), 4, seconds=1, seed=0, device=CPU, trained=trained)
    assert abs(fakes.mean() - 0.2 * 255) < 10


def test_langevin_steps_go_down_the_energy():
    images = vaebm.langevin(lambda x: (x - 0.5).square() / 4, torch.zeros(2, 3, 8, 8))
    assert (images - 0.5).abs().max() < 0.06


def test_training_stops_when_the_time_is_spent():
    job = loop.Job(torch.zeros(2, 3, 32, 32, dtype=torch.uint8), 0.2, silent)
    start = time.monotonic()
    steps = sum(1 for _ in loop.batches(job, 4))
    assert 0.2 <= time.monotonic() - start < 2
    assert steps > 1


def test_divergence_is_reported():
    weight = torch.nn.Parameter(torch.zeros(()))
    with pytest.raises(ClofaiError, match="diverged"):
        loop.descend(torch.optim.SGD([weight], 1), weight.log())


def test_the_wavelet_transform_is_invertible():
    images = torch.randn(2, 3, 8, 8)
    coarse, details = flow.analyse(images)
    torch.testing.assert_close(coarse, torch.nn.functional.avg_pool2d(images, 2))
    torch.testing.assert_close(flow.synthesise(coarse, details), images)


def test_the_wiener_filter_shrinks_white_noise_as_theory_says():
    torch.manual_seed(0)
    noisy, alpha = torch.randn(1, 3, 8, 8), torch.tensor(0.25)
    denoised = ddim.WienerFilter(torch.randn(4000, 3, 8, 8))(noisy, alpha)
    torch.testing.assert_close(denoised, alpha.sqrt() * noisy, atol=0.1, rtol=0)


def test_cached_attention_equals_plain_attention():
    prior, cache = transformer.Prior(6), {}
    tokens = torch.randint(transformer.VOCABULARY, (2, 6))
    stepwise = torch.cat([prior(tokens[:, : length + 1], cache) for length in range(6)], dim=1)
    torch.testing.assert_close(stepwise, prior(tokens), atol=1e-4, rtol=1e-4)


def test_tokens_carry_all_that_the_decoder_needs():
    tokeniser, images = transformer.Tokeniser(2), torch.randn(4, 3, 32, 32)
    direct = tokeniser.decoder(tokeniser.digits(images))
    torch.testing.assert_close(tokeniser.decode(tokeniser.encode(images)), direct, atol=1e-4, rtol=1e-4)


def test_the_registry_imports_no_torch():
    code = "import sys, clofai_core.generators.registry; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("name", ["flow", "ddim", "owner/model"])
def test_a_missing_extra_says_how_to_install_it(name, monkeypatch):
    monkeypatch.setattr(registry, "find_spec", lambda _: None)
    registry.check_generator("gan")
    with pytest.raises(ClofaiError, match=r'pip install "\.\[generators\]"'):
        registry.check_generator(name)
