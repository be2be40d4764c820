import pytest
import torch

from clofai_core.detector import importance
from clofai_core.detector.building import build_network
from clofai_core.detector.catalogue import Design
from tests.synthetic import pictures

LABELS = torch.arange(6) % 2


def warmed(name, size):
    torch.manual_seed(0)
    model = build_network(Design(name, size=size), pretrained=False)
    pixels = torch.from_numpy(pictures("real", 24, 0, size))
    with torch.no_grad():
        for _ in range(25):  # BatchNorm statistics that fit the data, as after training
            model(pixels)
    return model, pixels[:6]


def per_image(model, pixels, term):
    """The mean over images of term(log-probabilities, logit, label, gradient-of)."""

    def gradient(value):
        parts = torch.autograd.grad(value, list(model.parameters()), retain_graph=True)
        return torch.cat([part.flatten() for part in parts])

    with model.looking(layer_by_layer=True):
        outputs = [model(image[None])[0] for image in pixels]
    return sum(term(out.log_softmax(0), out[1], y, gradient) for out, y in zip(outputs, LABELS, strict=True)) / 6


def close(ours, expected):
    assert expected.max() > 0
    torch.testing.assert_close(ours, expected.detach(), rtol=2e-3, atol=1e-5 * float(expected.detach().max()))


@pytest.mark.parametrize(
    ("name", "size"), [("efficientnet_b0", 32), ("efficientnet_b0", 41), ("small_cnn", 32), ("timm/test_convnext", 32)]
)
def test_exact_fisher_is_the_expected_squared_score_of_each_image(name, size):
    model, pixels = warmed(name, size)
    before = {key: value.clone() for key, value in model.state_dict().items()}
    expected = per_image(model, pixels, lambda logp, z, y, d: sum(p.exp().detach() * d(p) ** 2 for p in logp))
    close(importance.exact_fisher(model, pixels), expected)
    assert model.training and all(p.grad is None for p in model.parameters())
    torch.testing.assert_close(model.state_dict(), before, atol=0, rtol=0)


@pytest.mark.parametrize("name", ["efficientnet_b0", "small_cnn"])
def test_empirical_fisher_and_sensitivity(name):
    model, pixels = warmed(name, 32)
    close(importance.empirical_fisher(model, pixels, LABELS), per_image(model, pixels, lambda p, z, y, d: d(p[y]) ** 2))
    close(importance.output_sensitivity(model, pixels), per_image(model, pixels, lambda p, z, y, d: d(z**2).abs()))
