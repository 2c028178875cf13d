"""The tensor-train RNN and LSTM (Yu, Zheng, Anandkumar and Yue), as a network that continues a series.

    s = [1, h(t-1), ..., h(t-L)]
    gates = W x + M_1(s) M_2(s) ... M_P(s), where M_p(s) = sum_i s_i A_p[:, i, :]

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
        self.shapes = config.core_shapes(features, self.hidden)
        self.constant = features * self.config.input_in_state  # the place of the 1 in s
        *leading, (left, state, gates) = self.shapes
        last = torch.randn(left, state, gates) / (left * state) ** 0.5
        last[:, self.constant] = 0.0
        if config.has_gates:  # write, candidate, forget, read
            last[0, self.constant, 2 * self.hidden : 3 * self.hidden] = 1.0
        # Cores are stored as matrices [left S, right], whose two sides SOAP can precondition.
        self.leading = nn.ParameterList(torch.randn(a * b, c) * 0.5 / a**0.5 for a, b, c in leading)
        self.last = nn.Parameter(last.flatten(0, 1))
        self.from_input = nn.Parameter(torch.randn(features, gates) * 0.5 / features**0.5)
        self.from_hidden = nn.Parameter(torch.zeros(1 + self.hidden, features))  # the first row is the bias
        self.skip: Tensor
        if config.skip == "learned":
            self.skip = nn.Parameter(torch.zeros(features, features))
        else:
            self.register_buffer("skip", torch.eye(features) * (config.skip == "identity"), persistent=False)

    def cores(self) -> list[Tensor]:
        """[left, S, right] each. The 1 of s passes through the leading cores, so the cell starts near linear.

        Their weights scale the whole transition, so they are damped: at full strength, an optimiser's step
        that suits the last core throws training off.
        """
        cores = []
        for weights, shape in zip(self.leading, self.shapes, strict=False):
            cores.append(weights.view(shape) / shape[1] ** 0.5)
            cores[-1][0, self.constant, 0] += 1.0
        return [*cores, self.last.view(self.shapes[-1])]

    def readout(self) -> Tensor:
        """[D + 1 + H, D], of the input, 1 and the hidden vector."""
        return torch.cat([self.skip, self.from_hidden])

    def forward(self, given: Tensor, steps: int) -> Tensor:
        """given [B, T, D] -> [B, steps, D], each step's prediction of the next.

        Once `given` is used up, the network reads its own predictions.
        """
        if given.device.type == "cpu":
            return run_fused(self.config, self.from_input, self.cores(), self.readout(), given, steps)
        return self.step_by_step(given, steps)

    def step_by_step(self, given: Tensor, steps: int) -> Tensor:
        """The definition, in plain torch."""
        cores, readout, one = self.cores(), self.readout(), given.new_ones(len(given), 1)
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
            predictions.append(torch.cat([x, one, hidden], 1) @ readout)
        return torch.stack(predictions, 1)
