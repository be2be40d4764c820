"""A backbone that reads the pixel-level traces which generators leave, at full resolution."""

from torch import Tensor

from clofai_core.detector.backbones.base import Backbone
from clofai_core.detector.backbones.trace_features import FEATURES, TraceFeatures


class Traces(Backbone):
    layers: TraceFeatures
    reads_traces = True

    def __init__(self) -> None:
        super().__init__(TraceFeatures(), FEATURES)

    def prepare(self, reals: Tensor) -> None:
        self.layers.fit(reals)

    def embed(self, pixels: Tensor) -> Tensor:
        return self.layers(pixels)
