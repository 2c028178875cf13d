"""Behavioural cloning: any team policy learns the recorded actions, and its critic the recorded returns."""

from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import nn

from ...experiment.errors import InputError
from ...experiment.statistics import Estimate
from ...models.config import STATE_CRITICS
from ...models.team import is_per_team, section
from ...models.team_module import TeamModule
from ...pettingzoo_envs.spec import GameSpec
from ...pettingzoo_envs.team_env import Arrays
from ...rl.modules import build_module
from ...rl.moments import Moments
from ...rl.plan import Plan, make_plan
from ...rl.saved import write_lineup
from ...rl.teams import Team
from ..data import Dataset, Splits, split_rows
from ..figures import Figures, Weighted, estimate
from ..task import Batch, Stage, Step, Task
from .config import CloneConfig
from .likelihood import imitate
from .recording import Recording
from .windows import Windows, team_columns


class Teams(nn.ModuleList):
    def train(self, mode: bool = True) -> Self:
        """A team's module keeps one mode, in cloning as in play."""
        return self


class CloneTask(Task[CloneConfig]):
    rates = ("accuracy",)

    @cached_property
    def plan(self) -> Plan:
        return make_plan(self.config.game_config(), self.code.folder)[0]

    def read(self) -> Splits:
        config, recording = self.config, Recording.read(Path(self.config.data or ""))
        _check_fit(recording, self.plan.spec, config)
        lengths, teams = recording.header.lengths, []
        episodes = split_rows(len(lengths))
        in_training = np.isin(np.arange(len(lengths)), episodes[0]).repeat(lengths)  # [S]
        for team in self.plan.teams:
            module = self._module(team)
            teams.append(columns := team_columns(recording, team, module, config.algo))
            for name, mask in _normalised(module, columns).items():
                mask = mask & in_training.reshape(-1, *[1] * (mask.ndim - 1))
                self.keep(f"{team.name}/{name}", lambda: _moments(columns[name], mask))  # noqa: B023
        sequence, burn_in = config.imitation.sequence or 1, config.imitation.burn_in or 0
        return Splits(*(Windows.of(teams, lengths, part, sequence, burn_in) for part in episodes))

    def stages(self) -> list[Stage]:
        return [Stage(select="nll")]

    def build_model(self, stage: Stage) -> Teams:
        modules = Teams()
        for team in self.plan.teams:
            module = self._module(team, seed=int(torch.randint(2**31, ())))
            assert module.critic is not None
            for name, normaliser in (module.normalised | {"returns": module.critic.returns}).items():
                if (moments := self.kept.get(f"{team.name}/{name}")) is not None:
                    count, mean, variance = torch.tensor(moments)
                    normaliser.update(float(count[0]), mean, variance)
            modules.append(module)
        return modules

    def loss(self, model: Any, batch: Batch, step: Step) -> Figures:
        settings = self.config.imitation
        teams = [
            imitate(module, section(batch, str(number)), batch["counts"], settings.draws, step)
            for number, module in enumerate(model)
        ]
        sums = {name: torch.stack([team[name] for team in teams]).sum(0) for name in teams[0]}
        sums["loss"] = sums["loss"] + settings.value_weight * sums["value_loss"]
        # The loss is for each living agent, since the critic also learns from those that no longer act.
        ratios = {"loss": ("loss", "alive"), "nll": ("nll", "acting"), "value_loss": ("value_loss", "alive")}
        ratios |= {} if step.training else {"accuracy": ("right", "asked")}
        return {name: Weighted(sums[a] / sums[b].clamp(min=1), sums[b]) for name, (a, b) in ratios.items()}

    def score(self, model: Any, batch: Batch, step: Step) -> Figures:
        return {**self.loss(model, batch, step), "episode": batch["episode"]}

    def test(self, model: Any, data: Dataset) -> dict[str, Estimate]:
        """The steps of an episode are not independent, so the intervals are over whole episodes."""
        sums = self.measure(model, data, self.score)
        episode = sums.pop("episode")[0].astype(np.int64)
        estimates = {
            name: estimate(np.stack([np.bincount(episode, part) for part in each]), rate=name in self.rates)
            for name, each in sums.items()
        }
        return {name: each for name, each in estimates.items() if each and name != "loss"}

    def publish(self, weights: Arrays) -> tuple[dict[str, Arrays], dict[str, Any]]:
        """What a run of reinforcement learning saves, so that the policy can be played and trained on."""
        groups = {
            f"weights/{team.name}": {
                name.partition(".")[2]: array
                for name, array in weights.items()
                if name.startswith(f"{number}.")
            }
            for number, team in enumerate(self.plan.teams)
        }
        config = self.plan.config.model_dump(mode="json", exclude_unset=True)
        return groups, write_lineup(self.plan.spec, self.plan.teams) | {"config": config}

    def _module(self, team: Team, seed: int = 0) -> TeamModule:
        return build_module(team, self.plan.spec, self.config.algo.critic, self.code.folder, seed)


def _normalised(module: TeamModule, columns: Arrays) -> Arrays:
    """The columns that the module scales, each with the mask of the entries that count."""
    talks, masks = columns["talks"], {}
    spans = {kind.name: span for kind, span in zip(module.team.kinds, module.team.spans, strict=True)}
    for name in module.normalised:
        kind = name.removeprefix("observation/").rpartition("/")[0]
        masks[name] = talks.any(1) if is_per_team(name) else talks[:, spans[kind]]
    return masks | {"returns": talks}


def _moments(values: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """[3, D]: the count, the mean and the variance."""
    return np.stack(np.broadcast_arrays(*Moments.of(values, mask)))


def _check_fit(recording: Recording, spec: GameSpec, config: CloneConfig) -> None:
    there, here = recording.header.spec.to_json(), spec.to_json()
    what = {"agents": "agents", "kinds": "observations or actions", "tasks": "tasks"}
    if key := next((key for key in what if there[key] != here[key]), None):
        raise InputError(
            f"The {what[key]} in {config.data} are not those of the game as env.* sets it. Clone in the game "
            "that was recorded. A size-free policy can then play and train at another size."
        )
    if config.algo.critic not in STATE_CRITICS or not spec.state_size:
        return
    if "state" in recording.arrays and there["state_size"] != here["state_size"]:
        raise InputError(
            f"The global state in {config.data} has {there['state_size']} numbers, and that of the game as "
            f"env.* sets it has {here['state_size']}. Clone in the recorded game, or set algo.critic=local."
        )
    if "state" not in recording.arrays:
        raise InputError(f"{config.data} lacks the game's global state. Set algo.critic=local.")
