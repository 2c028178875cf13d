"""The update of an agent's hidden vector, from its input and what it hears. All tensors are [..., N, H]."""

import torch
from torch import Tensor, nn

from .layers import ACTIVATIONS, Dense

State = tuple[Tensor, ...]  # the hidden vector comes first


class ResidualCell(nn.Module):
    """h <- h + f(H h + C c). The sum carries the observation through every exchange."""

    def __init__(self, width: int, activation: str, heard: int, copies: int | None) -> None:
        super().__init__()
        self.dense = Dense(width + heard, width, copies)
        self.activation = ACTIVATIONS[activation]()

    def forward(self, hidden: Tensor, heard: Tensor | None) -> Tensor:
        joined = hidden if heard is None else torch.cat([hidden, heard], -1)
        return hidden + self.activation(self.dense(joined))


class RecurrentCell(nn.Module):
    """A cell with memory. `forward(x, state)` takes the encoded observation with what was heard added."""

    state_names: tuple[str, ...] = ("hidden",)


class RNNCell(RecurrentCell):
    def __init__(self, width: int, copies: int | None) -> None:
        super().__init__()
        self.dense = Dense(width, width, copies, gain=0.5)

    def forward(self, x: Tensor, state: State) -> State:
        return (torch.tanh(x + self.dense(state[0])),)


class GRUCell(RecurrentCell):
    def __init__(self, width: int, copies: int | None) -> None:
        super().__init__()
        self.from_input = Dense(width, 3 * width, copies)
        self.from_hidden = Dense(width, 3 * width, copies)

    def forward(self, x: Tensor, state: State) -> State:
        (hidden,) = state
        reset_x, keep_x, new_x = self.from_input(x).chunk(3, -1)
        reset_h, keep_h, new_h = self.from_hidden(hidden).chunk(3, -1)
        new = torch.tanh(new_x + torch.sigmoid(reset_x + reset_h) * new_h)
        return (new + torch.sigmoid(keep_x + keep_h) * (hidden - new),)


class LSTMCell(RecurrentCell):
    state_names = ("hidden", "cell")

    def __init__(self, width: int, copies: int | None) -> None:
        super().__init__()
        self.dense = Dense(2 * width, 4 * width, copies, gain=2.0)

    def forward(self, x: Tensor, state: State) -> State:
        hidden, cell = state
        forget, write, read, new = self.dense(torch.cat([x, hidden], -1)).chunk(4, -1)
        # The cell state sums over many steps, so it stays in float32 whatever the rest is.
        cell = torch.sigmoid(forget) * cell.float() + torch.sigmoid(write) * torch.tanh(new)
        return torch.sigmoid(read) * torch.tanh(cell.to(x.dtype)), cell


RECURRENT_CELLS = {"rnn": RNNCell, "gru": GRUCell, "lstm": LSTMCell}
