"""CommNet's core: one stream for each agent, with a channel between the streams."""

from collections import defaultdict
from typing import Literal, cast

import torch
from torch import Tensor, nn

from .cells import RECURRENT_CELLS, ResidualCell
from .channel_layers import CHANNELS, Links, MeanChannel
from .channels import local_channel, mean_channel
from .config import ModelConfig
from .draws import EVERY_SLOT, Draws, Noise
from .frames import Frames, Waves
from .layers import Dense
from .team import Columns, TeamInput
from .thought import Thought

Passes = tuple[list[Tensor], Columns]  # [B, T, N, H] after each exchange, and the memory after the last step


class Streams(nn.Module):
    """Cells and channel. The MLP's exchanges happen within a step, each with weights of its own.

    With a recurrent cell within the exchanges, the first carries the hidden vectors of the step before, and
    each further one runs the cell again. A cell between the MLP's exchanges runs once and hears nothing.
    """

    def __init__(self, settings: ModelConfig, slots: int, *, has_channel: bool, name: str = "") -> None:
        super().__init__()
        width, copies = settings.width, None if settings.share_weights else slots
        self.channel = settings.channel if has_channel and settings.exchanges != 0 else None
        self.passes = settings.passes
        self.muted = False
        self.memory_shapes: dict[str, tuple[int, ...]] = {}
        self.has_mlp = settings.has_mlp_exchanges
        count = 0 if self.channel is None else self.passes if self.has_mlp else 1
        self.layers = nn.ModuleList(CHANNELS[settings.channel](settings, slots) for _ in range(count))
        heard = self.layer(0).size if self.channel else 0
        if self.has_mlp:
            cells = (ResidualCell(width, settings.activation, heard, copies) for _ in range(self.passes))
            self.cells = nn.ModuleList(cells)
        if settings.cell != "mlp":
            self.cell = RECURRENT_CELLS[settings.cell](width, copies)
            self.listen = Dense(heard, width, copies) if self.channel and not self.has_mlp else None
            self.memory_shapes = {name + state: (width,) for state in self.cell.state_names}
        self.waves = Waves(width, settings.range) if settings.egocentric else None
        choice = self.layer(0).choice if self.channel else None
        self.choices = [f"{choice}{exchange}" for exchange in range(self.passes)] if choice else []

    @property
    def tallies(self) -> dict[str, Literal["sum", "rate"]]:
        return {"talk_rate": "rate"} if self.channel == "gated" else {}

    def layer(self, exchange: int) -> MeanChannel:
        return cast(MeanChannel, self.layers[exchange % len(self.layers)])

    def noise(self) -> dict[str, Noise]:
        return {name: Noise("gumbel", (EVERY_SLOT, 1, self.layer(0).options)) for name in self.choices}

    def forward(self, encoded: Tensor, inputs: TeamInput, draws: Draws | None = None) -> Thought:
        """From [B, T, N, H]. A channel in which agents make choices needs `draws`."""
        talk = Conversation(self, inputs, draws)
        passes, memory = (self._exchange if self.has_mlp else self._unroll)(encoded, inputs, talk)
        chosen = talk.finish()
        # After a second exchange an agent has heard answers to its own choice, which a baseline must not.
        for_critic = passes[0] if chosen and self.passes > 1 else None
        tallies = {name: torch.cat(chosen, -1).float().mean(-1) for name in self.tallies}
        return Thought(passes[-1], memory, for_critic=for_critic, tallies=tallies)

    def _exchange(self, hidden: Tensor, inputs: TeamInput, talk: "Conversation") -> Passes:
        """The MLP's exchanges, with any recurrent cell after the first."""

        def exchange(hidden: Tensor, number: int) -> Tensor:
            return self.cells[number](hidden, talk.hear(hidden, number) if self.channel else None)

        hidden, memory = exchange(hidden, 0) if self.passes else hidden, {}
        if self.memory_shapes:
            (remembered,), memory = self._unroll(hidden, inputs, talk)
            hidden = hidden + remembered
        passes = [hidden]
        for number in range(1, self.passes):
            passes.append(exchange(passes[-1], number))
        return passes, memory

    def _unroll(self, encoded: Tensor, inputs: TeamInput, talk: "Conversation") -> Passes:
        """The recurrent cell, step by step."""
        hidden, *rest = (inputs.memory[name] for name in self.memory_shapes)
        state = (hidden.to(encoded.dtype), *rest)
        passes: list[list[Tensor]] = [[] for _ in range(1 if self.has_mlp else self.passes)]
        for t, x in enumerate(encoded.unbind(1)):  # x: [B, N, H]
            state = tuple(torch.where(inputs.first[:, t, :, None], 0.0, part) for part in state)
            state = tuple(talk.to_agent(part, t) for part in state)
            for exchange, steps in enumerate(passes):
                given = x if self.listen is None else x + self.listen(talk.hear(state[0], exchange, t))
                state = self.cell(given, state)
                steps.append(state[0])
            state = tuple(talk.to_map(part, t) for part in state)
        return [torch.stack(steps, 1) for steps in passes], dict(zip(self.memory_shapes, state, strict=True))

    def hear(self, vectors: Tensor, talks: Tensor, neighbours: Tensor | None) -> Tensor:
        """The mean of any vectors over those whom each agent can hear."""
        if self.muted:
            return torch.zeros_like(vectors)
        if self.channel == "local":
            assert neighbours is not None
            return local_channel(vectors, neighbours)
        return mean_channel(vectors, talks)

    def as_received(self, messages: Tensor, exchange: int) -> Tensor:
        """Messages times the listener's matrix C: the vectors that CommNet's authors analyse."""
        listener = self.cells[exchange].get_submodule("dense") if self.has_mlp else self.listen
        weight = cast(Dense, listener).weight
        is_one_matrix = weight.ndim == 2 and self.channel not in ("dense", "discrete")
        return messages @ weight[:, -messages.shape[-1] :].T if is_one_matrix else messages


class Conversation:
    """The exchanges of one call of `Streams`, over all steps at once or step by step."""

    def __init__(self, streams: Streams, inputs: TeamInput, draws: Draws | None) -> None:
        self.streams, self.inputs, self.draws = streams, inputs, draws
        self.frames: Frames | None = None if streams.waves is None else streams.waves(inputs.positions)
        # Exchange -> pieces along T.
        self.logits: dict[int, list[Tensor]] = defaultdict(list)
        self.messages: dict[int, list[Tensor]] = defaultdict(list)

    def to_map(self, vectors: Tensor, now: int | slice) -> Tensor:
        """In an egocentric model, messages travel and memory waits in the map's frame."""
        return vectors if self.frames is None else self.frames.at(now).to_map(vectors)

    def to_agent(self, vectors: Tensor, now: int | slice) -> Tensor:
        return vectors if self.frames is None else self.frames.at(now).to_agent(vectors)

    def hear(self, hidden: Tensor, exchange: int, t: int | None = None) -> Tensor:
        """[B, T, N, H], or [B, N, H] at step `t` -> what each agent hears."""
        layer, inputs, now = self.streams.layer(exchange), self.inputs, slice(None) if t is None else t
        chosen = None
        if self.streams.choices:
            assert self.draws is not None, f"The {self.streams.channel} channel needs `draws`."
            logits = layer.logits(hidden)
            self.logits[exchange].append(logits if t is None else logits.unsqueeze(1))
            chosen = self.draws.pick(self.streams.choices[exchange], logits, layer.prior(), now)
        messages = layer.send(hidden, chosen)
        if self.draws is not None and self.draws.probes is not None:
            self.messages[exchange].append(messages if t is None else messages.unsqueeze(1))
        links = Links(inputs.talks[:, now], None if inputs.neighbours is None else inputs.neighbours[:, now])
        if layer.only_averages:
            heard = self.to_agent(layer.deliver(self.to_map(messages, now), hidden, links), now)
        else:
            heard = layer.deliver(messages, hidden, links)
        return torch.zeros_like(heard) if self.streams.muted else heard

    def finish(self) -> list[Tensor]:
        """Record the senders' choices, and return them: int64 [B, T, N, 1] for each exchange."""
        streams, draws = self.streams, self.draws
        if draws is None:
            return []
        if self.messages:
            sent = [streams.as_received(torch.cat(steps, 1), key) for key, steps in self.messages.items()]
            draws.probe("message", torch.cat(sent, -1))
        return [
            draws.categorical(
                name, torch.cat(self.logits[key], 1), self.inputs.talks, prior=streams.layer(key).prior()
            )
            for key, name in enumerate(streams.choices)
        ]
