"""A model that reads the pixel-level traces which generators leave, at full resolution."""

from torch import Tensor

from clofai_core.detector.backbones.trace_features import FEATURES, TraceFeatures
from clofai_core.detector.detector import Detector


class TraceModel(Detector):
    features: TraceFeatures

    def __init__(self) -> None:
        super().__init__(TraceFeatures(), FEATURES)

    def prepare(self, reals: Tensor) -> None:
        self.features.fit(reals)

    def embed(self, pixels: Tensor) -> Tensor:
        return self.features(pixels)
