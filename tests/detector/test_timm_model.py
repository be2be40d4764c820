import pytest
import timm
import torch
from PIL import Image

from clofai_core import api
from clofai_core.detector.backbones.timm_model import TimmModel
from clofai_core.detector.building import build_network
from clofai_core.detector.catalogue import Design
from clofai_core.errors import ClofaiError
from tests.synthetic import pictures


@pytest.mark.parametrize(("name", "size"), [("test_resnet.r160_in1k", 160), ("test_vit.r160_in1k", 32)])
def test_images_are_prepared_as_timm_prepares_them(name, size):
    model, pixels = build_network(Design(f"timm/{name}", size=size), pretrained=False), pictures("blurred", 2, 0, size)
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model.features) | {"crop_pct": 1})
    expected = model.features.eval()(torch.stack([transform(Image.fromarray(image)) for image in pixels]))
    torch.testing.assert_close(model.features_of(torch.from_numpy(pixels)), expected, atol=0.02, rtol=0)


@pytest.mark.parametrize("name", ["nothing", "resnet18.no_such_tag", "hf-hub:someone/model"])
def test_an_unknown_name_is_refused(name):
    with pytest.raises(ClofaiError, match="There is no model"):
        TimmModel(name, True, 32)


def test_a_model_that_cannot_take_the_datas_size_is_refused_before_a_run_is_stored(quick):
    with pytest.raises(ClofaiError, match="cannot take 32×32 images"):
        api.train(**quick | {"model": "inception_v3", "pretrained": False})
    assert not api.runs()
