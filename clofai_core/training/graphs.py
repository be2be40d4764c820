"""Training passes as CUDA graphs. At 32×32 a GPU otherwise waits on some thousand kernel launches a step."""

import gc
import random
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from clofai_core.devices import first_line
from clofai_core.randomness import forked
from clofai_core.training.flat import views

MAX_GRAPHS = 8  # rarer batch shapes run eagerly
WARM_UP_PASSES = 2  # so that cuDNN and cuBLAS choose kernels and take workspaces before the capture
TOLERANCE = 1e-3  # of a tensor's norm; the kernels are the same, so a sound graph is far within it


def as_function(model: Any) -> Callable[[Tensor, Tensor], Tensor]:
    """The model as a function of its inputs and flat weights, so that its gradient is one tensor."""
    parameters = model.trainable()
    return lambda inputs, flat: torch.func.functional_call(model, views(flat, parameters), (inputs,))


@dataclass(frozen=True)
class _Capture:
    """A pass's two graphs, and the tensors that they read and write."""

    forward: torch.cuda.CUDAGraph  # inputs → logits
    backward: torch.cuda.CUDAGraph  # upstream, the loss's gradient in the logits → gradient
    inputs: Tensor
    logits: Tensor
    upstream: Tensor
    gradient: Tensor

    def logits_of(self, inputs: Tensor) -> Tensor:
        self.inputs.copy_(inputs)
        self.forward.replay()
        return self.logits.clone()

    def gradient_of(self, upstream: Tensor) -> Tensor:
        self.upstream.copy_(upstream)
        self.backward.replay()
        return self.gradient.clone()


class _Replay(torch.autograd.Function):
    """A captured pass as one node of autograd."""

    @staticmethod
    def forward(ctx: Any, flat: Tensor, inputs: Tensor, capture: _Capture) -> Tensor:
        ctx.capture, ctx.awaited = capture, True
        return capture.logits_of(inputs)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, None, None]:
        if ctx.capture is None:
            raise RuntimeError("A later pass has overwritten the activations that this backward pass needs.")
        ctx.awaited = False
        return ctx.capture.gradient_of(upstream), None, None


class GraphedModel:
    """Calls `model`, replaying each shape of training batch as a graph whose gradient goes to `flat`.

    `model` has `trainable()`, whose parameters are views of `flat`, and `frozen_statistics`. Each graph is first held
    against an eager pass. If one differs or cannot be captured, all later passes are eager, and `fell_back` says why.
    """

    def __init__(self, model: Any, flat: nn.Parameter) -> None:
        self.model, self.flat = model, flat
        self.fell_back: str | None = None
        self._captures: dict[tuple[torch.Size, torch.dtype, bool], _Capture] = {}
        self._latest: Callable[[], Any] = lambda: None  # the last replay's node, for as long as anything holds it
        # One pass runs at a time, so all shapes keep their activations in one pool. Reuse there is by stream.
        self._pool, self._stream = torch.cuda.graph_pool_handle(), torch.cuda.Stream(flat.device)

    def __call__(self, inputs: Tensor) -> Tensor:
        latest = self._latest()
        plain_step = self.model.training and torch.is_grad_enabled() and not inputs.requires_grad
        if self.fell_back or not plain_step or (latest and latest.awaited):
            return self.model(inputs)
        if latest:
            latest.capture = None
        key = inputs.shape, inputs.dtype, self.model.frozen_statistics
        if key not in self._captures and len(self._captures) < MAX_GRAPHS:
            self._add(key, inputs)
        if key not in self._captures:
            return self.model(inputs)
        logits = _Replay.apply(self.flat, inputs, self._captures[key])
        self._latest = weakref.ref(logits.grad_fn)
        return logits

    def _add(self, key: tuple[torch.Size, torch.dtype, bool], inputs: Tensor) -> None:
        try:
            with self._undone():
                logits = self.model(inputs)
                upstream = torch.linspace(-1, 2, logits.numel(), device=logits.device).view(logits.shape)
                parts = torch.autograd.grad(
                    logits, [*self.model.trainable().values()], upstream, materialize_grads=True
                )
                eager = self._outcome(logits.detach(), torch.cat([part.flatten() for part in parts]))
                del logits, parts
            with self._undone():  # on other inputs than it is checked on, so that nothing of them can be baked in
                self._captures[key] = self._capture(inputs.flip(0), upstream.flip(0))
            with self._undone():
                replayed = self._outcome(
                    self._captures[key].logits_of(inputs), self._captures[key].gradient_of(upstream)
                )
            if wrong := [name for name in eager if not _agree(eager[name], replayed[name])]:
                self.fell_back = f"A CUDA graph differed from an eager pass in its {wrong[0]}."
        except Exception as error:  # if the model itself is at fault, the eager pass raises it again
            self.fell_back = f"A CUDA graph could not be captured ({first_line(error)})."
        if self.fell_back:
            self._captures.clear()

    def _capture(self, inputs: Tensor, upstream: Tensor) -> _Capture:
        function, flat = as_function(self.model), self.flat.detach().requires_grad_()  # shares the weights' memory
        torch.cuda.synchronize()
        try:
            with torch.cuda.stream(self._stream):
                for _ in range(WARM_UP_PASSES):
                    torch.autograd.grad(function(inputs, flat), flat, upstream)
                with self._capturing() as forward:
                    logits = function(inputs, flat)
                with self._capturing() as backward:  # keeps the activations, so that it can be replayed twice
                    [gradient] = torch.autograd.grad(logits, flat, upstream, retain_graph=True)
        finally:
            torch.cuda.synchronize()
        return _Capture(forward, backward, inputs, logits.detach(), upstream, gradient)

    @contextmanager
    def _capturing(self) -> Iterator[torch.cuda.CUDAGraph]:
        graph, index = torch.cuda.CUDAGraph(), self.flat.device.index
        generator = torch.cuda.default_generators[index]
        spare, collecting = generator.clone_state(), gc.isenabled()
        gc.disable()  # freeing an earlier learner's graph would abort the capture
        try:
            # "thread_local" lets other threads go on using the GPU.
            with torch.cuda.graph(graph, self._pool, self._stream, capture_error_mode="thread_local"):
                yield graph
        except BaseException:
            # An aborted capture can leave the generator and the allocator believing that it still runs.
            generator.graphsafe_set_state(spare)
            graph.reset()
            with suppress(RuntimeError):  # raised if torch has told the allocator itself
                torch._C._cuda_endAllocateToPool(index, self._pool)
                torch._C._cuda_releasePool(index, self._pool)
            raise
        finally:
            if collecting:
                gc.enable()

    @contextmanager
    def _undone(self) -> Iterator[None]:
        """Takes back the block's random draws and BatchNorm updates."""
        before = [buffer.clone() for buffer in self.model.buffers()]
        try:
            with forked():
                yield
        finally:
            for buffer, saved in zip(self.model.buffers(), before, strict=True):
                buffer.data.copy_(saved)

    def _outcome(self, logits: Tensor, gradient: Tensor) -> dict[str, Tensor]:
        """All that a pass leaves behind. A graph cannot repeat draws on the CPU, which would shift the next ones."""
        draws = torch.tensor([torch.rand(()).item(), np.random.random(), random.random()])
        buffers = {f"buffer {name}": buffer.clone() for name, buffer in self.model.named_buffers()}
        return {"random draws": draws, "logits": logits, "gradient": gradient, **buffers}


def _agree(eager: Tensor, replayed: Tensor) -> bool:
    if torch.equal(eager, replayed):
        return True
    return eager.is_floating_point() and bool((eager - replayed).norm() <= TOLERANCE * eager.norm())
