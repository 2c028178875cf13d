"""`TeamModule`: the RLlib module of one team, and the base of every model."""

import logging
from collections.abc import Mapping
from typing import Any, Literal, cast

import torch
from ray.rllib.core.rl_module.torch import TorchRLModule
from torch import Tensor, nn

from .config import STATE_CRITICS, ModelConfig
from .critic import AgentCritic, Critic, TeamCritic
from .draws import EVERY_SLOT, Draws, Noise
from .heads import ActionHead
from .layers import one_hot
from .normaliser import Normaliser
from .streams import Streams
from .team import TASK_PART, Columns, TeamInput, TeamShape, column_name, section
from .thought import Thought

# RLlib warns of its own use of RLModuleConfig whenever a module is built.
logging.getLogger("ray._common.deprecation").addFilter(
    lambda record: "RLModuleConfig" not in record.getMessage()
)


class TeamModule(TorchRLModule):
    """Normalises the input, lets the subclass `think`, then picks actions and estimates values.

    `model_config` holds "team" (a `TeamShape`), and may hold "settings" (a `ModelConfig`) and "critic"
    ("local", "central" or "team"). An `inference_only` module has no critic.
    """

    has_channel = False
    muted = False  # in an evaluation with --mute
    reads_progress = False
    # What `Thought.tallies` holds. Each is reported for an agent's episode: its "sum", or its "rate" a step.
    tallies: Mapping[str, Literal["sum", "rate"]] = {}
    # True if `think` treats all slots alike and never branches on a tensor's size or content.
    # The learner then leaves out empty slots, and compiles the module once for all batch and team sizes.
    is_size_generic = False

    def build_layers(self) -> None:
        """Create the layers that `think` uses, from `self.team` and `self.settings`."""
        raise NotImplementedError

    def think(self, inputs: TeamInput, draws: Draws) -> Thought:
        """The model itself. Observations arrive as normalised floats, and as zeros where no agent talks."""
        raise NotImplementedError

    def memory_shapes(self) -> dict[str, tuple[int, ...]]:
        """Name -> shape of one agent's memory, or of the team's if the name starts with "team/"."""
        return {name: shape for part in self._streams() for name, shape in part.memory_shapes.items()}

    def noise(self) -> dict[str, Noise]:
        """The noise that each step needs, by the name of its choice."""
        needs = {name: need for part in self._streams() for name, need in part.noise().items()}
        for head in self._heads():
            needs |= head.noise(EVERY_SLOT if len(self.team.kinds) == 1 else head.kind.count)
        return needs

    def mute(self) -> None:
        """Cut the channel, so that every agent hears zeros."""
        self.muted = True
        for part in self._streams():
            part.muted = True

    def setup(self) -> None:
        config = cast(dict[str, Any], self.model_config)
        self.team: TeamShape = config["team"].seeing_tasks()
        self.settings: ModelConfig = config.get("settings") or ModelConfig()
        critic = None if self.inference_only else config.get("critic") or "local"
        self.reads_state = critic in STATE_CRITICS and self.team.state_size > 0
        # Column -> the normaliser of its last axis. Bits need none.
        self.normalised = {
            f"observation/{kind.name}/{part}": Normaliser(shape[-1])
            for kind in self.team.kinds
            for part, shape in sorted(kind.observations.items())
            if part not in ("bits", TASK_PART)
        }
        # Weights name a kind by its place in the team, so that they fit a game whose agents have other names.
        self.normalisers = nn.ModuleList(
            nn.ModuleDict(section(self.normalised, f"observation/{kind.name}")) for kind in self.team.kinds
        )
        self.build_layers()
        self.heads = nn.ModuleList(ActionHead(kind, self.settings) for kind in self.team.kinds)
        self.critic: Critic | None = None
        if critic == "team":
            self.critic = TeamCritic(self.team, self.settings)
        elif critic:
            central = critic == "central"
            self.critic = AgentCritic(self.team, self.settings, central=central, has_channel=self.has_channel)
        if self.critic is not None and self.reads_state:
            self.critic.state_normaliser = self.normalised["team/state"] = Normaliser(self.team.state_size)
        self.eval()  # always: a layer that drew noise of its own could not be replayed
        for part in self.modules():
            if isinstance(part, nn.RNNBase) and not part.dropout:
                part.train()  # cuDNN has no backward pass otherwise

    @property
    def reads_neighbours(self) -> bool:
        return any(part.channel == "local" for part in self._streams())

    @property
    def takes_any_team_size(self) -> bool:
        """Whether the weights treat all slots alike, so that slots may be dropped, added or reordered."""
        alike = self.settings.head_copies(self.team.size) is None and not self.settings.agent_ids
        return self.is_size_generic and alike and len(self.team.kinds) == 1

    def unroll(self, columns: Columns, probing: bool = False) -> tuple[Draws, Thought, Tensor | None]:
        """Run T steps: the choices, what `think` gave (with all memory), and the values [B, T, N]."""
        inputs = TeamInput.from_columns(self._prepare(columns), self.team)
        draws = Draws(section(columns, "noise"), replay=section(columns, "choice"), probing=probing)
        thought = self.think(inputs, draws)
        draws.probe("hidden", thought.hidden)
        judged = thought.hidden if thought.for_critic is None else thought.for_critic
        if draws.choices and isinstance(self.critic, TeamCritic):
            # Team-mates may have heard an agent's choices, which its baseline must not depend on.
            judged = torch.zeros_like(judged)
        trained = inputs.acts if thought.trains_action is None else thought.trains_action
        for head, span in zip(self._heads(), self.team.spans, strict=True):
            legal, gate = inputs.legal.get(head.kind.name), (thought.gates or {}).get(head.kind.name)
            head(thought.hidden[:, :, span], legal, trained[:, :, span], span.start or 0, draws, gate)
        if self.critic is None:
            return draws, thought, None
        values, memory = self.critic(judged, inputs)
        return draws, thought._replace(memory=(thought.memory or {}) | memory), values

    def step(self, columns: Columns) -> Columns:
        """From columns to columns. Choices found in `columns` are replayed, not drawn.

        Given "noisy/observation/..." too, it adds "instability": how far those move the policy, as a KL.
        """
        draws, thought, values = self.unroll(columns)
        outputs = self._outputs(draws, thought, values)
        if noisy := section(columns, "noisy"):
            outputs["instability"] = draws.divergence(
                self.unroll(columns | noisy)[0], columns["acts"].shape[2]
            )
        return outputs

    def inspect(self, columns: Columns) -> Columns:
        """`step`, with each choice's distribution and all that the model passed to `Draws.probe`."""
        draws, thought, values = self.unroll(columns, probing=True)
        return self._outputs(draws, thought, values) | (draws.probes or {})

    def _outputs(self, draws: Draws, thought: Thought, values: Tensor | None) -> Columns:
        outputs = {f"choice/{name}": choice.value for name, choice in draws.choices.items()}
        for name, part in (thought.memory or {}).items():
            outputs[column_name("memory", name)] = part.float().unsqueeze(1)
        outputs |= {f"tally/{name}": tally.float() for name, tally in (thought.tallies or {}).items()}
        if values is None:  # nothing will be learned from this step
            return outputs
        outputs |= {f"choice/{name}": value for name, value in draws.kept.items()}
        log_prob, entropy, chose = draws.joint(values.shape[2])
        extras = {"extra_reward": thought.extra_reward, "extra_loss": thought.extra_loss}
        outputs |= {name: extra for name, extra in extras.items() if extra is not None}
        return outputs | {"log_prob": log_prob, "entropy": entropy, "chose": chose, "values": values}

    def _forward(self, batch: Columns, **kwargs: Any) -> Columns:
        """RLlib's entry point. Huddle calls `step`, since RLlib switches every layer's mode at each call."""
        return self.step(batch)

    def _prepare(self, columns: Columns) -> Columns:
        prepared = dict(columns)
        for name, normaliser in self.normalised.items():
            prepared[name] = normaliser(columns[name])
        for kind, span in zip(self.team.kinds, self.team.spans, strict=True):
            talks = columns["talks"][:, :, span]
            if tasks := len(self.team.tasks):
                prepared[f"observation/{kind.name}/{TASK_PART}"] = one_hot(columns["task"][:, :, span], tasks)
            for part, shape in kind.observations.items():
                name = f"observation/{kind.name}/{part}"
                present = talks.reshape(*talks.shape, *[1] * len(shape))
                prepared[name] = torch.where(present, prepared[name].float(), 0.0)
        return prepared

    def _heads(self) -> list[ActionHead]:
        return cast(list[ActionHead], list(self.heads))

    def _streams(self) -> list[Streams]:
        return [part for part in self.modules() if isinstance(part, Streams)]
