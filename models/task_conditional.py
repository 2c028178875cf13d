"""A policy of the observation and a task: the flat baseline of `Recursive`, and its base. K counts tasks."""

import torch
from torch import Tensor, nn

from .config import ModelConfig
from .draws import Draws
from .encoders import TeamEncoder
from .layers import ACTIVATIONS, mlp, one_hot
from .streams import Streams
from .team import TeamInput
from .team_module import TeamModule
from .thought import Thought


class TaskVectors(nn.Module):
    """A vector for each task: its own, or the sum of its words', each scaled by its place in the task."""

    words: Tensor

    def __init__(self, tasks: tuple[str, ...], settings: ModelConfig) -> None:
        super().__init__()
        lists = [task.split() if settings.task_input == "words" else [task] for task in tasks]
        vocabulary = {word: index for index, word in enumerate(sorted({w for words in lists for w in words}))}
        longest = max(map(len, lists))
        indices = [[vocabulary[word] for word in words] + [-1] * (longest - len(words)) for words in lists]
        self.register_buffer("words", torch.tensor(indices), persistent=False)  # [K, longest]
        self.meanings = nn.Parameter(torch.randn(len(vocabulary), settings.width) / 2)
        self.places = nn.Parameter(1 + torch.randn(longest, settings.width) / 2) if longest > 1 else None

    def forward(self) -> Tensor:
        """[K, H]."""
        vectors = self.meanings[self.words.clamp(min=0)] * (self.words >= 0).unsqueeze(2)
        return (vectors if self.places is None else vectors * self.places).sum(1)


def look_up(table: Tensor, task: Tensor) -> Tensor:
    """[K, H], int64 [...] -> [..., H], with zeros for -1. A product's gradient is cheaper than an index's."""
    return one_hot(task, len(table)).to(table.dtype) @ table


class TaskConditional(TeamModule):
    """Encoder, cell and channel make a scene that knows nothing of the agent's own task. Two layers then
    read the scene for one task, so a step's work on the observation is done once for any number of tasks.
    """

    is_size_generic = True

    def build_layers(self) -> None:
        settings, width = self.settings, self.settings.width
        self.has_channel = settings.wants_channel
        self.copies = None if settings.share_weights else self.team.size
        self.encoder = TeamEncoder(self.team.blind_to_tasks(), settings)
        for kind in self.encoder.kinds:
            del kind.get_submodule("layers")[-1]  # pyright: ignore[reportIndexIssue]  # `read` has this activation
        self.streams = Streams(settings, self.team.size, has_channel=self.has_channel)
        self.tallies = {**self.tallies, **self.streams.tallies}
        self.tasks = TaskVectors(self.team.tasks, settings)
        self.told = TaskVectors(self.team.tasks, settings) if self.streams.channel else None
        self.reader = nn.Sequential(
            ACTIVATIONS[settings.activation](), *mlp(width, width, 1, settings.activation, self.copies)
        )

    def see(self, inputs: TeamInput, draws: Draws) -> Thought:
        """The scene. Team mates' tasks reach it through the channel."""
        assert inputs.task is not None
        encoded = self.encoder(inputs.observations)
        if self.told is not None:
            told = look_up(self.told(), inputs.task)
            encoded = encoded + self.streams.hear(told, inputs.talks, inputs.neighbours)
        return self.streams(encoded, inputs, draws)

    def read(self, scene: Tensor, table: Tensor, task: Tensor) -> Tensor:
        """What the scene means for a task. [B, T, N, H], [K, H], [B, T, N] -> [B, T, N, H]."""
        return self.reader(scene + look_up(table, task))

    def think(self, inputs: TeamInput, draws: Draws) -> Thought:
        assert inputs.task is not None
        scene, table = self.see(inputs, draws), self.tasks()
        judged = None if scene.for_critic is None else self.read(scene.for_critic, table, inputs.task)
        return scene._replace(hidden=self.read(scene.hidden, table, inputs.task), for_critic=judged)
