"""A model that reads the pixel-level traces which generators leave, at full resolution."""

from torch import Tensor

from clofai_core.models.detector import Detector
from clofai_core.models.trace_features import FEATURES, TraceFeatures


class TraceModel(Detector):
    features: TraceFeatures

    def __init__(self) -> None:
        super().__init__(TraceFeatures(), FEATURES)

    def prepare(self, reals: Tensor) -> None:
        self.features.fit(reals)

    def embed(self, pixels: Tensor) -> Tensor:
        return self.features(pixels)
