"""The compiled rollout as an operation of torch's autograd."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from .config import TensorTrainConfig
from .kernels import Tape, Weights, roll_back, roll_out

TILE = 64  # series that are rolled out together, so that a step stays in the cache


def run_fused(
    config: TensorTrainConfig,
    from_input: Tensor,
    cores: list[Tensor],
    readout: Tensor,
    given: Tensor,
    steps: int,
) -> Tensor:
    """As `TensorTrainNetwork.step_by_step`, in float32, and with no gradient for `given`."""
    rows = [core.transpose(1, 2).flatten(0, 1) for core in cores[:-1]]
    leading = torch.cat([readout.new_zeros(0, cores[0].shape[1]), *rows])
    last = torch.cat([from_input, cores[-1].flatten(0, 1)]).T
    weights = [each.contiguous() for each in (leading, last, readout.T)]
    tiles: list[Any] = [_Rollout.apply(config, tile, steps, *weights) for tile in given.detach().split(TILE)]
    return torch.cat(tiles)


class _Rollout(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, config: TensorTrainConfig, given: Tensor, steps: int, *tensors: Tensor) -> Tensor:
        weights = Weights(*(tensor.detach().numpy() for tensor in tensors))
        batch, length, features = given.shape
        tape, out = _tape(config, weights, steps, batch), _zeros(steps, features, batch)
        products = _zeros(weights.last.shape[1], batch)
        roll_out(weights, given.float().permute(1, 2, 0).contiguous().numpy(), tape, products, out)
        ctx.rollout = config, weights, length, tape, products
        return torch.from_numpy(out).permute(2, 0, 1)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        config, weights, length, tape, products = ctx.rollout
        d_out = gradients[0].permute(1, 2, 0).numpy().copy()
        scratch, total = (Weights(*map(np.zeros_like, weights)) for _ in range(2))
        one_step = _tape(config, weights, 1, d_out.shape[2])
        roll_back(weights, length, tape, d_out, one_step, scratch, products, total)
        return None, None, None, *map(torch.from_numpy, total)


def _tape(config: TensorTrainConfig, weights: Weights, steps: int, batch: int) -> Tape:
    features, read = weights.readout.shape
    hidden = read - features - 1
    return Tape(
        state=_zeros(steps + 1, features + 1 + config.lags * hidden, batch),
        matrices=_zeros(steps, len(weights.leading), batch),
        carried=_zeros(steps, max(1, config.order - 1), config.rank if config.order > 1 else 1, batch),
        gates=_zeros(steps, len(weights.last), batch),
        cell=_zeros(steps + 1, hidden * batch),
        read=_zeros(steps, read, batch),
    )


def _zeros(*shape: int) -> np.ndarray:
    return torch.zeros(shape, dtype=torch.float32).numpy()  # torch aligns it for the widest vectors
