"""`TeamPPO`: the RLlib Algorithm. One iteration samples every game for one rollout, and learns from it."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast
from unittest.mock import patch

import numpy as np
import ray
from ray.rllib.algorithms.algorithm import Algorithm
from ray.rllib.algorithms.algorithm_config import AlgorithmConfig
from ray.rllib.core.learner.learner_group import LearnerGroup
from ray.rllib.core.rl_module.multi_rl_module import MultiRLModuleSpec

from ..experiment.errors import RunError
from ..experiment.rendezvous import closed_rendezvous
from ..pettingzoo_envs.team_env import Arrays
from .block import Sample
from .episodes import join_episodes
from .learner import Report, TeamLearner
from .memory_use import process_memory
from .moments import Moments
from .placement import Layout
from .plan import Plan
from .runner import Delivery, Order, TeamRunner
from .sampling import LocalSampler, RemoteSampler

Result = TypeVar("Result")

LEAST_BLOCK_AGENTS = 256  # with fewer, threads would only wait for each other to run Python


@dataclass
class TrainingState:
    """All that a run needs to go on. Schedules and random streams follow from the counters."""

    weights: dict[str, Arrays]
    optimisers: dict[str, Arrays] = field(default_factory=dict)
    blocks: dict[int, Arrays] = field(default_factory=dict)  # games in mid-episode, if they can be saved
    iteration: int = 0
    env_steps: int = 0
    agent_steps: int = 0


class TeamPPOConfig(AlgorithmConfig):
    plan: Plan
    layout: Layout

    def __init__(self, algo_class: type | None = None) -> None:
        super().__init__(algo_class=algo_class or TeamPPO)

    def for_run(self, plan: Plan, layout: Layout) -> "TeamPPOConfig":
        self.plan, self.layout = plan, layout
        self.env_runners(
            env_runner_cls=TeamRunner,
            num_env_runners=layout.runners,
            custom_resources_per_env_runner=layout.runner_resources,
            validate_env_runners_after_construction=False,  # it would wait for ever for one without a node
        )
        self.learners(
            num_learners=layout.learners,
            num_gpus_per_learner=layout.gpus_per_learner,
            custom_resources_per_learner=layout.learner_resources,
            add_default_connectors_to_learner_pipeline=False,
        )
        self.fault_tolerance(delay_between_env_runner_restarts_s=1.0)
        self.debugging(log_sys_usage=False)
        self.experimental(_validate_config=False)  # the plan has been checked, and RLlib's checks only warn
        return self

    def get_default_learner_class(self) -> type[TeamLearner]:
        return TeamLearner


class TeamPPO(Algorithm):
    """Remote runners play the next rollout while this one is learned: a fixed lag of one iteration.

    REINFORCE is the case of one update on whole episodes, with no lag.
    """

    def __init__(self, config: TeamPPOConfig) -> None:
        if ray.is_initialized():
            super().__init__(config)
            return
        # With no Ray to ask, a Trainable would find its own address by a route to a public DNS server.
        with patch("ray.util.get_node_ip_address", return_value="127.0.0.1"):
            super().__init__(config)

    @classmethod
    def get_default_config(cls) -> TeamPPOConfig:
        return TeamPPOConfig()

    def setup(self, config: AlgorithmConfig) -> None:
        """Only the two groups: RLlib's connectors and evaluation runners need episode objects."""
        config = cast(TeamPPOConfig, config)
        self.plan, layout = config.plan, config.layout
        worth_a_thread = max(1, self.plan.games * len(self.plan.spec.agents) // LEAST_BLOCK_AGENTS)
        local_threads = 1 if self.plan.python_game else min(layout.runner_threads, worth_a_thread)
        count = min(self.plan.games, max(layout.runners or local_threads, layout.learners))
        self.blocks = dict(enumerate(map(len, np.array_split(range(self.plan.games), count))))
        self.sampler = RemoteSampler(config) if layout.runners else LocalSampler(config)  # starts meanwhile
        try:
            patience = str(self.plan.config.resources.patience)
            with patch.dict(os.environ, TRAIN_PLACEMENT_GROUP_TIMEOUT_S=patience), closed_rendezvous():
                self.learner_group = LearnerGroup(
                    config=config, module_spec=MultiRLModuleSpec(rl_module_specs={})
                )
        except BaseException:
            self.sampler.close()
            raise
        self._requested: Order | None = None
        self._peak_memory = 0
        self._early: list[Arrays] | None = []  # episodes that ended while most first ones were under way

    def start_from(self, state: TrainingState) -> None:
        self.state = state
        self.sampler.set_state(state.blocks)
        weights, optimisers = state.weights, state.optimisers
        self._on_learners(lambda learner: learner.load(weights, optimisers))

    def snapshot(self) -> TrainingState:
        self.state.optimisers = self._on_learners(TeamLearner.optimiser_states)[0]
        self.state.blocks = self.sampler.get_state()
        return self.state

    def step(self) -> dict[str, Any]:
        self.training_step()
        return {"row": self._row}

    def training_step(self) -> None:
        state, config = self.state, self.plan.config
        iteration, progress = state.iteration, state.env_steps / config.steps
        batch_steps = self.plan.games * config.algo.rollout
        delivery = self._gather(Order(state.weights, iteration, progress, self.blocks))
        samples = [delivery.samples[number] for number in self.blocks]
        # The first update sets the scale of the observations, so nothing is played ahead of it.
        may_lag = self.sampler.overlaps and config.algo.name != "reinforce"
        if may_lag and iteration > 0 and state.env_steps + batch_steps < config.steps:
            self._requested = Order(
                state.weights, iteration + 1, progress + batch_steps / config.steps, self.blocks
            )
            self.sampler.request(self._requested)

        moments = {
            team: {name: Moments.join([sample.moments[team][name] for sample in samples]) for name in columns}
            for team, columns in samples[0].moments.items()
        }
        reports = self._on_learners(lambda learner: learner.update(moments, iteration, progress))
        report = next(report for report in reports if report.weights)
        _require_finite(report, state.env_steps)
        state.weights = state.weights | report.weights
        state.iteration += 1
        state.env_steps += batch_steps
        state.agent_steps += sum(sample.agent_steps for sample in samples)

        memory = (
            process_memory() | delivery.memory | {k: v for each in reports for k, v in each.memory.items()}
        )
        self._peak_memory = max(self._peak_memory, sum(memory.values()))
        self._row = self._figures(samples, report) | {"lr": config.algo.lr_at(progress)}

    def cleanup(self) -> None:
        if hasattr(self, "sampler"):
            self.sampler.close()
        if self.learner_group and self.learner_group.is_remote:
            # Not gracefully: a learner that has lost its peer would stay in the all-reduce.
            self.learner_group._backend_executor.shutdown(graceful_termination=False)
        super().cleanup()

    def log_result(self, result: dict[str, Any]) -> None:
        """The run's tracker logs instead."""

    def get_auto_filled_metrics(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        return {}

    def _setup_logdir(self) -> None:
        """The run folder holds everything, so nothing is written to ~/ray_results."""

    def _gather(self, order: Order) -> Delivery:
        """Have every block played and fetched by its learner. Blocks lost on the way are played again."""
        if self._requested is None:
            self.sampler.request(order)
        order, self._requested = self._requested or order, None
        delivery = fresh = self.sampler.collect()
        while True:
            rows = {number: sample.rows for number, sample in fresh.samples.items()}
            lost = [
                n
                for part in self._on_learners(lambda learner, rows=rows: learner.receive(rows))
                for n in part
            ]
            if not lost:
                return delivery
            self.sampler.request(order._replace(blocks={number: self.blocks[number] for number in lost}))
            fresh = self.sampler.collect()
            delivery.samples.update(fresh.samples)

    def _on_learners(self, function: Callable[[TeamLearner], Result]) -> list[Result]:
        assert self.learner_group is not None
        if self.learner_group.is_local:
            return [function(cast(TeamLearner, self.learner_group._learner))]
        # Raises as soon as one learner is lost; `foreach_learner` would wait for those that wait for it.
        return ray.get([learner.apply.remote(function) for learner in self.learner_group._workers or ()])

    def _episodes(self, samples: list[Sample]) -> Arrays:
        """The first episodes to end are the short ones, so they are reported together with the long ones."""
        parts = [*(self._early or ()), *(sample.episodes for sample in samples)]
        ended = sum(len(part.get("episode_length", ())) for part in parts)
        played = self.state.iteration * self.plan.config.algo.rollout
        if self._early is not None and played < (self.plan.spec.max_steps or 0) and ended < self.plan.games:
            self._early = parts
            return {}
        self._early = None
        return join_episodes(parts)

    def _figures(self, samples: list[Sample], report: Report) -> dict[str, float]:
        episodes = self._episodes(samples)
        agent_steps = sum(sample.agent_steps for sample in samples)
        several = len(self.plan.teams) > 1
        return {
            **{name: float(values.mean()) for name, values in episodes.items()},
            "episodes": len(episodes.get("episode_length", ())),
            "reward_per_agent_step": sum(sample.reward for sample in samples) / max(1, agent_steps),
            **{
                f"{team}/{name}" if several else name: value
                for team, figures in report.figures.items()
                for name, value in figures.items()
            },
            "peak_memory_mb": round(self._peak_memory / 2**20),
            **({"peak_gpu_memory_mb": round(report.peak_gpu_bytes / 2**20)} if report.peak_gpu_bytes else {}),
        }


def _require_finite(report: Report, env_steps: int) -> None:
    for team, weights in report.weights.items():
        figures = list(report.figures[team].values())
        if not (np.isfinite(figures).all() and all(np.isfinite(array).all() for array in weights.values())):
            raise RunError(
                f"The loss of {team!r} is not finite, after {env_steps:,} env steps. The last good "
                "checkpoint is kept. Look for huge rewards or observations, or resume with a lower algo.lr."
            )
