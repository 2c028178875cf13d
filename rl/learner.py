"""`TeamLearner`: the RLlib Learner. It owns its update, and fetches rollouts straight from runners."""

from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np
import ray
import torch
from ray.exceptions import RayError
from ray.rllib.core.learner.torch.torch_learner import TorchLearner
from ray.rllib.core.rl_module.multi_rl_module import MultiRLModuleSpec
from torch import Tensor

from ..models.team_module import TeamModule
from ..pettingzoo_envs.team_env import Arrays
from . import seeds
from .memory_use import process_memory
from .modules import get_weights, module_spec, set_weights
from .moments import Moments
from .peers import Peers
from .rollout import Rows
from .team_trainer import TeamTrainer
from .threads import Threads

if TYPE_CHECKING:
    from .algorithm import TeamPPOConfig


class Report(NamedTuple):
    weights: dict[str, Arrays]  # from the first learner only; all have the same
    figures: dict[str, dict[str, float]]  # team -> name -> value
    memory: dict[str, int]
    peak_gpu_bytes: int


class TeamLearner(TorchLearner):
    def build(self) -> None:
        config = cast("TeamPPOConfig", self.config)
        self.plan, self.learners = config.plan, max(1, config.layout.learners)
        if config.layout.learners:
            torch.set_num_threads(1)
        self.threads = Threads(1 if config.layout.gpus_per_learner else config.layout.learner_threads)
        self.blocks: dict[int, dict[str, Rows]] = {}
        # The spec is made here, where a user's model class can be imported from the plan's files.
        plan = self.plan
        specs = {
            team.name: module_spec(team, plan.spec, plan.critic_of(team), plan.code.folder)
            for team in plan.learning_teams
        }
        self._module_spec = MultiRLModuleSpec(rl_module_specs=specs)
        with torch.random.fork_rng(devices=[]):
            super().build()

    def configure_optimizers(self) -> None:
        self.trainers = {
            team.name: TeamTrainer(
                cast(TeamModule, self.module[team.name]), self.plan, self.threads, Peers(self.learners)
            )
            for team in self.plan.learning_teams
        }

    def receive(self, blocks: dict[int, Any]) -> list[int]:
        """Fetch this learner's share of the rows. Returns the blocks that were lost with their runner."""
        lost = []
        for number, rows in blocks.items():
            if number % self.learners == self._learner_index:
                try:
                    self.blocks[number] = ray.get(rows) if isinstance(rows, ray.ObjectRef) else rows
                except RayError:
                    lost.append(number)
        return lost

    def update(  # pyright: ignore[reportIncompatibleMethodOverride]
        self, moments: dict[str, dict[str, Moments]], iteration: int, progress: float
    ) -> Report:
        """Learn from the received blocks."""
        random = np.random.default_rng(
            [seeds.SHUFFLING, self.plan.config.seed, self._learner_index, iteration]
        )
        blocks = [self.blocks.pop(number) for number in sorted(self.blocks)]
        figures = {
            team: trainer.update([block[team] for block in blocks], moments[team], progress, random)
            for team, trainer in self.trainers.items()
        }
        weights = {team: get_weights(trainer.module) for team, trainer in self.trainers.items()}
        on_gpu = torch.cuda.max_memory_allocated() if torch.cuda.is_initialized() else 0
        return Report(weights if self._learner_index == 0 else {}, figures, process_memory(), on_gpu)

    def optimiser_states(self) -> dict[str, Arrays]:
        return {team: trainer.optimiser.get_state() for team, trainer in self.trainers.items()}

    def load(self, weights: dict[str, Arrays], optimisers: dict[str, Arrays]) -> None:
        for team, trainer in self.trainers.items():
            set_weights(trainer.module, weights[team])
            if team in optimisers:
                trainer.optimiser.set_state(optimisers[team])

    def shutdown(self) -> None:
        self.threads.close()
        super().shutdown()

    def compute_loss_for_module(self, **kwargs: Any) -> Tensor:
        raise NotImplementedError("TeamLearner.update computes the loss, in loss.ppo_loss.")

    def _make_modules_ddp_if_necessary(self) -> None:
        """DDP refuses compiled code and unused parameters; one flat gradient is summed instead."""
