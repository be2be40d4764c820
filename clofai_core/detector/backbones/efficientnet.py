"""The paper's model: EfficientNet-B0, pooled into one logit with no dropout, on pixels in [-1, 1]."""

import torchvision
from safetensors.torch import load_file
from torch import Tensor, nn

from clofai_core.detector.backbones.fused.layers import pooled_features
from clofai_core.detector.backbones.hub import download_weights
from clofai_core.detector.detector import Detector, signed

WEIGHTS = "timm/efficientnet_b0.ra_in1k"  # the source of torchvision's own pretrained weights


class EfficientNetB0(Detector):
    features: nn.Sequential
    replayable = True

    def __init__(self, pretrained: bool) -> None:
        super().__init__(torchvision.models.efficientnet_b0().features, 1280)
        if pretrained:
            theirs = load_file(download_weights(WEIGHTS))
            self.features.load_state_dict({key: theirs[_timm_key(key)] for key in self.features.state_dict()})

    def embed(self, pixels: Tensor) -> Tensor:
        if pixels.is_cpu and not self.layer_by_layer:
            return pooled_features(self.features, signed(pixels))
        return self.features(signed(pixels)).mean((2, 3))


def _timm_key(key: str) -> str:
    """timm's name for a tensor of torchvision's `features`."""
    stage, *path, tensor = key.split(".")
    if stage in ("0", "8"):
        layers = ("conv_stem", "bn1") if stage == "0" else ("conv_head", "bn2")
        return f"{layers[int(path[0])]}.{tensor}"
    block, _, unit, layer = path
    if layer in ("fc1", "fc2"):
        name = "se.conv_reduce" if layer == "fc1" else "se.conv_expand"
    elif stage == "1":
        name = {"0": ("conv_dw", "bn1"), "2": ("conv_pw", "bn2")}[unit][int(layer)]
    else:
        name = {"0": ("conv_pw", "bn1"), "1": ("conv_dw", "bn2"), "3": ("conv_pwl", "bn3")}[unit][int(layer)]
    return f"blocks.{int(stage) - 1}.{block}.{name}.{tensor}"
