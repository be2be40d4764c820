import numpy as np
import pytest
import torch
from scipy.ndimage import gaussian_filter

from clofai_core import api
from clofai_core.detector.backbones.clip import Clip
from clofai_core.detector.catalogue import Design
from clofai_core.detector.detector import Detector

STYLES = {"real": 0, "old": 1, "new": 2, "mine": 3, "later": 4}


def photos(style, count, seed=0):
    """Each style has a pattern of colours of its own, which survives JPEG. `mine` are reals that look like `old`."""
    random = np.random.default_rng([STYLES[style], seed])
    patterns = np.random.default_rng(0).normal(0, 14, (5, 8, 8, 3)).repeat(4, 1).repeat(4, 2)
    look = patterns[STYLES[style]] + patterns[int(style == "mine")] * (style in ("new", "mine", "later"))
    scene = 128 + 160 * gaussian_filter(random.standard_normal((count, 32, 32, 3)), (0, 1.5, 1.5, 0))
    return (scene + look).round().clip(0, 255).astype(np.uint8)


def pooled(self, pixels):
    return torch.nn.functional.avg_pool2d(pixels.float().permute(0, 3, 1, 2), 4).flatten(1) / 255


@pytest.fixture
def parent(monkeypatch, tmp_path):
    """The id of a detector that is built as `ready` is, but with mean colours for CLIP's features."""
    monkeypatch.setattr(Clip, "__init__", lambda self: super(Clip, self).__init__(torch.nn.Identity(), 192))
    monkeypatch.setattr(Clip, "embed", pooled)
    detector = Detector.new(Design("clip", "discriminants", True, 32, "shrink"))

    def both(count, seed):
        images = torch.from_numpy(np.concatenate([photos("real", count, seed), photos("old", count, seed)]))
        return images, detector.lesson(images, torch.arange(2).repeat_interleave(count))

    detector.learn("old", *both(150, 100))
    for samples, seed in ((detector.held_back, 101), (detector.held_out, 102)):
        lesson = both(60, seed)[1]
        samples.add(lesson.features, lesson.labels, 0, lesson.degraded, torch.ones(120))
    detector.save(tmp_path / "parent.safetensors")
    return api.import_run(tmp_path / "parent.safetensors")
