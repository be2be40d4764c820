"""The models by name. Importing this loads no torch."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from clofai_core.detector.detector import Detector

TIMM = "timm/"
MODELS = {
    "efficientnet_b0": "EfficientNet-B0 (the paper's)",
    "small_cnn": "Small CNN (no download)",
    "traces": "Pixel traces (no download)",
}


def has_pretrained_weights(name: str) -> bool:
    return name == "efficientnet_b0" or name.startswith(TIMM)


def is_always_frozen(name: str) -> bool:
    return name == "traces"


def check_model(name: str) -> None:
    if name not in MODELS:
        from clofai_core.detector.backbones.timm_model import recipe_of

        recipe_of(name.removeprefix(TIMM))


def build_detector(name: str, size: int, *, pretrained: bool, frozen: bool, head: str = "linear") -> "Detector":
    detector: Detector
    if name == "efficientnet_b0":
        from clofai_core.detector.backbones.efficientnet import EfficientNetB0

        detector = EfficientNetB0(pretrained)
    elif name == "small_cnn":
        from clofai_core.detector.backbones.small_cnn import SmallCNN

        detector = SmallCNN()
    elif name == "traces":
        from clofai_core.detector.backbones.traces import TraceModel

        detector = TraceModel()
    else:
        from clofai_core.detector.backbones.timm_model import TimmModel

        detector = TimmModel(name.removeprefix(TIMM), pretrained, size)
    if head == "discriminants":
        from clofai_core.detector.heads.discriminants import Discriminants

        detector.classifier[1] = Discriminants(detector.width)
    detector.frozen = frozen
    detector.features.requires_grad_(not frozen)
    return detector.train()
