"""CommNet's core: one stream for each agent, with a channel between the streams."""

import torch
from torch import Tensor, nn

from .cells import RECURRENT_CELLS, ResidualCell
from .channels import local_channel, mean_channel
from .config import ModelConfig
from .layers import Dense
from .team import Columns, TeamInput


class Streams(nn.Module):
    """Cells and channel. With the MLP cell all exchanges happen within a step. A recurrent cell's first
    exchange carries the hidden vectors of the step before, and each further one runs the cell again.
    """

    def __init__(self, settings: ModelConfig, slots: int, *, has_channel: bool, name: str = "") -> None:
        super().__init__()
        width, copies = settings.width, None if settings.share_weights else slots
        self.channel = settings.channel if has_channel and settings.exchanges != 0 else None
        self.passes = settings.passes
        self.muted = False
        self.memory_shapes: dict[str, tuple[int, ...]] = {}
        if settings.cell == "mlp":
            hears = self.channel is not None
            cells = (ResidualCell(width, settings.activation, hears, copies) for _ in range(self.passes))
            self.cells = nn.ModuleList(cells)
        else:
            self.cell = RECURRENT_CELLS[settings.cell](width, copies)
            self.listen = Dense(width, width, copies) if self.channel else None
            self.memory_shapes = {name + state: (width,) for state in self.cell.state_names}

    def forward(self, encoded: Tensor, inputs: TeamInput) -> tuple[Tensor, Columns]:
        """[B, T, N, H] -> the hidden vectors [B, T, N, H], and the memory after the last step."""
        if self.memory_shapes:
            return self._unroll(encoded, inputs)
        hidden = encoded
        for cell in self.cells:
            hidden = cell(
                hidden, self.hear(hidden, inputs.talks, inputs.neighbours) if self.channel else None
            )
        return hidden, {}

    def _unroll(self, encoded: Tensor, inputs: TeamInput) -> tuple[Tensor, Columns]:
        hidden, *rest = (inputs.memory[name] for name in self.memory_shapes)
        state = (hidden.to(encoded.dtype), *rest)
        steps = []
        for t, x in enumerate(encoded.unbind(1)):  # x: [B, N, H]
            state = tuple(torch.where(inputs.first[:, t, :, None], 0.0, part) for part in state)
            neighbours = None if inputs.neighbours is None else inputs.neighbours[:, t]
            for _ in range(self.passes):
                if self.listen is None:
                    state = self.cell(x, state)
                else:
                    heard = self.hear(state[0], inputs.talks[:, t], neighbours)
                    state = self.cell(x + self.listen(heard), state)
            steps.append(state[0])
        return torch.stack(steps, 1), dict(zip(self.memory_shapes, state, strict=True))

    def hear(self, hidden: Tensor, talks: Tensor, neighbours: Tensor | None) -> Tensor:
        if self.muted:
            return torch.zeros_like(hidden)
        if self.channel == "local":
            assert neighbours is not None
            return local_channel(hidden, neighbours)
        return mean_channel(hidden, talks)
