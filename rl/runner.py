"""`TeamRunner`: the RLlib EnvRunner. It plays the blocks that it is told to, with the weights given."""

import traceback
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import ray
import torch
from ray.rllib.env.env_runner import EnvRunner

from ..experiment.errors import InputError, RunError
from ..pettingzoo_envs.team_env import Arrays
from . import seeds
from .actor import acting_call
from .block import Block, Sample
from .fast_call import FastCall
from .memory_use import process_memory
from .modules import build_module, set_weights
from .threads import Threads
from .user_code import make_games

if TYPE_CHECKING:
    from .algorithm import TeamPPOConfig


class Order(NamedTuple):
    """All that sampling depends on. A runner that was just restarted needs nothing else."""

    weights: dict[str, Arrays]
    iteration: int
    progress: float
    blocks: dict[int, int]  # the block's number -> its number of games


class Delivery(NamedTuple):
    samples: dict[int, Sample]  # by block
    memory: dict[str, int]


class TeamRunner(EnvRunner):
    def __init__(self, *, config: "TeamPPOConfig", **kwargs: Any) -> None:
        super().__init__(config=config, **kwargs)
        self.plan = config.plan
        self.is_remote = bool(self.worker_index)
        if self.is_remote:
            torch.set_num_threads(1)
        self.threads = Threads(1 if self.plan.python_game else config.layout.runner_threads)
        self.calls: dict[str, FastCall] = {}
        self.blocks: dict[int, Block] = {}
        self.iteration = -1
        self.saved_blocks: dict[int, Arrays] = {}  # from a checkpoint, for blocks not yet made

    def sample(self, order: Order) -> Delivery | Exception:  # pyright: ignore[reportIncompatibleMethodOverride]
        """A remote runner returns the game's error, which RLlib would answer with endless restarts."""
        try:
            return self._sample(order)
        except Exception as error:
            if not self.is_remote:
                raise
            if isinstance(error, InputError | RunError):
                return error
            return RunError(f"The game or model failed on a runner.\n\n{traceback.format_exc()}")

    def _sample(self, order: Order) -> Delivery:
        plan, config = self.plan, self.plan.config
        self.calls = self.calls or self._make_calls()
        for team, weights in order.weights.items():
            set_weights(self.calls[team].module, weights)
        if order.iteration != self.iteration:  # a second order in one iteration holds only another's blocks
            for number in self.blocks.keys() - order.blocks.keys():
                self.blocks.pop(number).env.close()
        self.iteration = order.iteration
        for number in order.blocks.keys() - self.blocks.keys():
            self.blocks[number] = self._make_block(number, order)

        def play(number: int) -> Sample:
            block = self.blocks[number]
            block.set_progress(order.progress)
            random = np.random.default_rng([seeds.TRAINING_NOISE, config.seed, number, order.iteration])
            sample = block.sample(config.algo, plan.sequence, random)
            return sample._replace(rows=ray.put(sample.rows)) if self.is_remote else sample

        numbers = list(order.blocks)
        return Delivery(dict(zip(numbers, self.threads.map(play, numbers), strict=True)), process_memory())

    def _make_calls(self) -> dict[str, FastCall]:
        plan, calls = self.plan, {}
        for team in plan.teams:
            module = build_module(team, plan.spec, plan.critic_of(team), plan.code.folder)
            compiled = plan.wants_compiling(sum(map(torch.numel, module.parameters())))
            calls[team.name] = acting_call(module, bfloat16=plan.wants_bfloat16(), compiled=compiled)
        return calls

    def _make_block(self, number: int, order: Order) -> Block:
        plan = self.plan
        env = make_games(plan.config, order.blocks[number], plan.code.folder)
        env.set_progress(order.progress)
        block = Block(
            env, plan.teams, self.calls, [seeds.TRAINING_GAMES, plan.config.seed, number, order.iteration]
        )
        saved = self.saved_blocks.pop(number, None)
        # With another number of cores, or a game whose arrays have changed, new episodes begin instead.
        if saved is not None and _shapes(saved) == _shapes(block.get_state() or {}):
            block.set_state(saved)
        return block

    def get_state(self, *args: Any, **kwargs: Any) -> dict[int, Arrays]:
        states = {number: block.get_state() for number, block in self.blocks.items()}
        return {number: state for number, state in states.items() if state is not None}

    def set_state(self, state: dict[int, Arrays]) -> None:
        self.saved_blocks = dict(state)

    def assert_healthy(self) -> None:
        """Nothing is built before the first order, so there is nothing to check."""

    def get_spaces(self) -> dict[str, Any]:
        return {kind.name: (kind.observation_space, kind.action_space) for kind in self.plan.spec.kinds}

    def stop(self) -> None:
        while self.blocks:
            self.blocks.popitem()[1].env.close()
        self.threads.close()


def _shapes(state: Arrays) -> dict[str, tuple[int, ...]]:
    return {name: array.shape for name, array in state.items()}
