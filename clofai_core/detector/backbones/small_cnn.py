"""A small convolutional network that needs no download and trains in seconds."""

from torch import Tensor, nn

from clofai_core.detector.backbones.base import Backbone, signed


class SmallCNN(Backbone):
    replayable = True

    def __init__(self) -> None:
        layers: list[nn.Module] = []
        # The first layer keeps full resolution, where generators leave their traces.
        for inputs, outputs, stride in ((3, 16, 1), (16, 32, 2), (32, 32, 1), (32, 64, 2)):
            conv = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False)
            layers += [conv, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]
        super().__init__(nn.Sequential(*layers), 64)

    def embed(self, pixels: Tensor) -> Tensor:
        return self.layers(signed(pixels)).mean((2, 3))
