import json

import numpy as np
import pytest
import torch

from clofai_core.errors import ClofaiError
from clofai_core.generators.pipeline import load_pipeline, sample_pipeline


def sample(folder, seconds, seed=0):
    pipeline = load_pipeline(str(folder))
    return sample_pipeline(pipeline, 3, size=32, seconds=seconds, seed=seed, device=torch.device("cpu"))


def test_samples_have_the_benchmarks_size_and_follow_the_seed(pipeline_folder):
    first, again, other = (sample(pipeline_folder, 1000, seed)[0] for seed in (1, 1, 2))
    assert first.shape == (3, 32, 32, 3)
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_a_short_budget_takes_fewer_steps(pipeline_folder):
    assert sample(pipeline_folder, 1000)[1] == "20 steps of DDPMPipeline"
    assert sample(pipeline_folder, 1e-6)[1] == "10 steps of DDIMPipeline"


def test_pickled_weights_are_refused(pipeline_folder, tmp_path):
    load_pipeline(str(pipeline_folder)).save_pretrained(tmp_path / "pickled", safe_serialization=False)
    with pytest.raises(ClofaiError, match="safetensors"):
        load_pipeline(str(tmp_path / "pickled"))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"_class_name": ["own", "Pipeline"]}, "code of its own"),
        ({"unet": ["own", "UNet"]}, "outside diffusers"),
        ({"_class_name": "DiTPipeline"}, "unconditionally"),
    ],
)
def test_own_code_and_conditions_are_refused(pipeline_folder, change, cause):
    index = pipeline_folder / "model_index.json"
    index.write_text(json.dumps(json.loads(index.read_text()) | change))
    with pytest.raises(ClofaiError, match=cause):
        load_pipeline(str(pipeline_folder))


def test_a_folder_without_a_pipeline_is_refused(tmp_path):
    with pytest.raises(ClofaiError, match="Cannot load"):
        load_pipeline(str(tmp_path))
