"""The tensor-train RNN and LSTM (Yu, Zheng, Anandkumar and Yue), as a network that continues a series.

    s = [1, h(t-1), ..., h(t-L)]        gates = W x + M_1(s) M_2(s) ... M_P(s)        M_p(s) = sum_i s_i A_p[:, i, :]

That is a polynomial of order P in s, at a cost that is linear in P: the outer product of s is never made.
B series, T steps, D features, H hidden units, S entries of s.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from .config import TensorTrainConfig
from .fused import run_fused


def contract(cores: Sequence[Tensor], state: Tensor) -> Tensor:
    """Cores [left, S, right] and s [B, S] -> [B, the last core's right]"""
    carried = state @ cores[0][0]
    for core in cores[1:]:
        carried = (carried[:, :, None] * state[:, None]).flatten(1) @ core.flatten(0, 1)
    return carried


class TensorTrainNetwork(nn.Module):
    def __init__(self, config: TensorTrainConfig, features: int) -> None:
        super().__init__()
        self.config, self.hidden = config.effective(), config.width(features)
        shapes = config.core_shapes(features, self.hidden)
        cores = [torch.randn(shape) / (shape[0] * shape[1]) ** 0.5 for shape in shapes]
        # The constant of s passes through the first channel of each core, so the train starts near a linear
        # cell. Random cores alone would multiply small numbers, and carry no memory at first.
        constant = features * self.config.input_in_state
        for core in cores[:-1]:
            core[0, constant, 0] = 1.0
        cores[-1][:, constant] = 0.0
        if config.has_gates:  # write, candidate, forget, read
            cores[-1][0, constant, 2 * self.hidden : 3 * self.hidden] = 1.0
        self.cores = nn.ParameterList(cores)
        self.from_input = nn.Parameter(torch.randn(features, shapes[-1][2]) * 0.5 / features**0.5)
        self.readout = nn.Parameter(torch.zeros(features + 1 + self.hidden, features))  # of [x, 1, h]

    def forward(self, given: Tensor, steps: int) -> Tensor:
        """given [B, T, D] -> [B, steps, D], each step's prediction of the next.

        Once `given` is used up, the network reads its own predictions.
        """
        if given.device.type == "cpu":
            return run_fused(self.config, self.from_input, list(self.cores), self.readout, given, steps)
        return self.step_by_step(given, steps)

    def step_by_step(self, given: Tensor, steps: int) -> Tensor:
        """The definition, in plain torch."""
        cores, one = list(self.cores), given.new_ones(len(given), 1)
        cell = given.new_zeros(len(given), self.hidden)
        past, predictions = [cell] * self.config.lags, []
        for step in range(steps):
            x = given[:, step] if step < given.shape[1] else predictions[-1]
            state = torch.cat([x] * self.config.input_in_state + [one, *past], 1)
            gates = x @ self.from_input + contract(cores, state)
            if self.config.has_gates:
                write, candidate, forget, read = gates.chunk(4, 1)
                cell = forget.sigmoid() * cell + write.sigmoid() * candidate.tanh()
                hidden = read.sigmoid() * cell.tanh()
            else:
                hidden = gates.tanh()
            past = [hidden, *past[:-1]]
            predictions.append(torch.cat([x, one, hidden], 1) @ self.readout)
        return torch.stack(predictions, 1)
