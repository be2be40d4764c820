"""torchvision's EfficientNet layers, computed by matrix products and the fused kernels."""

import platform
from collections import deque
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.autograd import Function

from clofai_core.detector.backbones.fused import kernels
from clofai_core.detector.backbones.fused.kernels import GROUPS, INVERSE_STD

# On AMD processors oneDNN's products are twice as fast as those of MKL, which torch.mm calls.
_ONEDNN = torch.backends.mkldnn.is_available() and platform.machine().lower() in ("x86_64", "amd64")


def pooled_features(features: Any, x: Tensor) -> Tensor:
    """[N, 3, H, W] → [N, 1280], as torchvision's `avgpool(features(x))`, in either mode."""
    (x,), top = deque(block_outputs(features, x), 1), features[-1]
    y = F.silu(_batch_norm(_Pointwise.apply(x.flatten(0, 1), top[0].weight), top[1]))
    return y.unflatten(0, x.shape[:2]).mean(1)


def block_outputs(features: Any, x: Tensor) -> Iterator[Tensor]:
    """[N, 3, H, W] → [N, positions, channels] after each block."""
    stem, *stages, _ = features.children()
    images = len(x)
    x, norm = stem[0](x.contiguous(memory_format=torch.channels_last)), stem[1]
    height, width = x.shape[2:]
    x = x.permute(0, 2, 3, 1).flatten(0, 2)  # [N × H × W, C] from here on
    for block in (block for stage in stages for block in stage):
        *expand, depthwise, excite, project = block.block
        y = x
        if expand:  # the first block has no expansion, and finishes the stem instead
            y, norm = _Pointwise.apply(x, expand[0][0].weight), expand[0][1]
        conv = depthwise[0]
        geometry = _geometry(height, width, conv.kernel_size[0], conv.stride[0])
        height, width = geometry.output_shape
        y = _NormActivateDepthwise.apply(y, norm, norm.weight, norm.bias, conv.weight, geometry)
        norm, reduce, restore = depthwise[1], excite.fc1, excite.fc2
        y = _NormActivateExcite.apply(
            y, norm, norm.weight, norm.bias, reduce.weight, reduce.bias, restore.weight, restore.bias, images
        )
        y = _batch_norm(_Pointwise.apply(y, project[0].weight), project[1])
        x = x + block.stochastic_depth(y.view(images, -1)).view_as(x) if block.use_res_connect else y
        yield x.view(images, height * width, -1)


def product(a: Tensor, b: Tensor, bias: Tensor | None = None) -> Tensor:
    """a @ b.T + bias."""
    if _ONEDNN:
        return torch.ops.mkldnn._linear_pointwise(a, b, bias, "none", [], "")
    return F.linear(a, b, bias)


def _outer(grad: Tensor, x: Tensor) -> Tensor:
    """grad.T @ x, the gradient of a weight. oneDNN needs a transposed copy, which only short inputs repay."""
    return product(grad.T.contiguous(), x.T) if len(x) <= 512 else grad.T @ x


class _Pointwise(Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor) -> Tensor:
        ctx.save_for_backward(x, weight)
        return product(x, weight.flatten(1))

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor]:
        x, weight = ctx.saved_tensors
        grad = grad.contiguous()
        return product(grad, weight.flatten(1).T), _outer(grad, x).view_as(weight)


class _Geometry:
    """Which input feeds which output through which tap. Taps that only ever see padding are left out."""

    def __init__(self, height: int, width: int, kernel: int, stride: int) -> None:
        self.inputs = height * width
        self.output_shape = ((height - 1) // stride + 1, (width - 1) // stride + 1)
        self.outputs = self.output_shape[0] * self.output_shape[1]
        grid = np.pad(np.arange(self.inputs).reshape(height, width), kernel // 2, constant_values=-1)
        windows = np.lib.stride_tricks.sliding_window_view(grid, (kernel, kernel))[::stride, ::stride]
        windows = windows.reshape(self.outputs, -1)
        target, tap = np.nonzero(windows >= 0)
        source = windows[target, tap]
        self.taps, tap = np.unique(tap, return_inverse=True)
        self.by_output = self._grouped(target, source, tap, self.outputs)
        self.by_input = self._grouped(source, target, tap, self.inputs)

    @staticmethod
    def _grouped(key: np.ndarray, other: np.ndarray, tap: np.ndarray, count: int) -> tuple[np.ndarray, ...]:
        order = np.argsort(key, kind="stable")
        return np.stack([other[order], tap[order]], 1), np.searchsorted(key[order], np.arange(count + 1))


_geometry = lru_cache(maxsize=256)(_Geometry)


class _NormActivateDepthwise(Function):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, layer: Any, gain: Tensor, bias: Tensor, weight: Tensor, geometry: _Geometry
    ) -> Tensor:
        values, channels = _array(x), x.shape[1]
        norm = _fold(ctx, values, layer)
        taps = _array(weight).reshape(channels, -1).T[geometry.taps].copy()
        out = torch.empty(len(x) // geometry.inputs * geometry.outputs, channels)
        scratch = _empty(GROUPS * geometry.inputs, channels)
        kernels.depthwise(values, norm, taps, *geometry.by_output, scratch, out.numpy())
        ctx.save_for_backward(x)
        ctx.kept = norm, taps, geometry, weight.shape
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        norm, taps, geometry, shape = ctx.kept
        x = _array(ctx.saved_tensors[0])
        channels = x.shape[1]
        dz = _empty(*x.shape)
        dtaps, sums = _zeros(GROUPS * len(taps), channels), _zeros(2 * GROUPS, channels)
        kernels.depthwise_backward(x, norm, taps, *geometry.by_input, _array(grad), dtaps, sums, dz)
        dweight = np.zeros((channels, shape[2] * shape[3]), np.float32)
        dweight[:, geometry.taps] = kernels.total(dtaps).T
        return *_norm_backward(ctx, x, norm, sums, dz), torch.from_numpy(dweight).view(shape), None


class _NormActivateExcite(Function):
    @staticmethod
    def forward(
        ctx: Any,
        x: Tensor,
        layer: Any,
        gain: Tensor,
        bias: Tensor,
        reduce: Tensor,
        reduce_bias: Tensor,
        restore: Tensor,
        restore_bias: Tensor,
        images: int,
    ) -> Tensor:
        values = _array(x)
        norm = _fold(ctx, values, layer)
        pooled = torch.zeros(images, x.shape[1])
        kernels.pool(values, norm, None, pooled.numpy())
        pooled *= images / len(x)
        hidden = product(pooled, reduce.flatten(1), reduce_bias)
        active = F.silu(hidden)
        gates = product(active, restore.flatten(1), restore_bias).sigmoid_()
        out = torch.empty_like(x)
        kernels.gate(values, norm, gates.numpy(), out.numpy())
        ctx.save_for_backward(x, reduce, restore, pooled, hidden, active, gates)
        ctx.norm = norm
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, reduce, restore, pooled, hidden, active, gates = ctx.saved_tensors
        values, dz = _array(x), _array(grad)  # the product behind `grad` was its only user, so it is reused
        dgates = torch.zeros_like(gates)
        kernels.pool(values, ctx.norm, dz, dgates.numpy())
        dgates = torch.ops.aten.sigmoid_backward(dgates, gates)
        dhidden = torch.ops.aten.silu_backward(product(dgates, restore.flatten(1).T), hidden)
        dpooled = product(dhidden * (len(gates) / len(x)), reduce.flatten(1).T)
        sums = _zeros(2 * GROUPS, x.shape[1])
        kernels.gate_backward(values, ctx.norm, gates.numpy(), dpooled.numpy(), sums, dz)
        return (
            *_norm_backward(ctx, values, ctx.norm, sums, dz),
            _outer(dhidden, pooled).view_as(reduce),
            dhidden.sum(0),
            (dgates.T @ active).view_as(restore),
            dgates.sum(0),
            None,
        )


def _fold(ctx: Any, x: np.ndarray, layer: Any) -> np.ndarray:
    """A BatchNorm layer as a scale and a shift. In train mode this moves its running statistics."""
    statistics: Any = layer.running_mean.numpy(), layer.running_var.numpy()
    ctx.share = layer.training / len(x)
    if layer.training:
        layer.num_batches_tracked.numpy()[...] += 1
        partial = _zeros(2 * GROUPS, x.shape[1])
        kernels.moments(x, partial)
        statistics = kernels.merge_moments(partial, len(x), statistics, layer.momentum)
    return kernels.fold(*statistics, _array(layer.weight), _array(layer.bias), layer.eps)


def _norm_backward(
    ctx: Any, x: np.ndarray, norm: np.ndarray, sums: np.ndarray, dz: np.ndarray
) -> tuple[Tensor, None, Tensor, Tensor]:
    sums = kernels.total(sums)
    kernels.norm_backward(x, norm, sums, ctx.share, dz)
    return (torch.from_numpy(dz), None, torch.from_numpy(sums[1] * norm[INVERSE_STD]), torch.from_numpy(sums[0]))


def _batch_norm(x: Tensor, layer: Any) -> Tensor:
    """For the narrow layers, whose channels are not all multiples of the kernels' width."""
    if layer.training:
        layer.num_batches_tracked.numpy()[...] += 1
    statistics = layer.running_mean, layer.running_var
    return F.batch_norm(x, *statistics, layer.weight, layer.bias, layer.training, layer.momentum, layer.eps)


def _array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().contiguous().numpy()


def _empty(rows: int, channels: int) -> np.ndarray:
    return torch.empty(rows, channels).numpy()  # torch aligns to cache lines; NumPy does not


def _zeros(rows: int, channels: int) -> np.ndarray:
    return torch.zeros(rows, channels).numpy()
