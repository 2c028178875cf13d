"""Records one team's steps, and turns them into the rows that the learner trains on."""

import numpy as np

from ..models.team import is_per_team
from ..pettingzoo_envs.team_env import Arrays, Outcome, View
from .actor import Actor
from .advantages import gae, mix_rewards
from .config import AlgoConfig
from .moments import Moments

# The learner's columns are [rows, L, N, ...]: each game's rollout is cut into rows of L steps. Memory is
# [rows, 1, N, ...], from before each row's first step. L is 1 for a module with no memory.
Rows = Arrays


class Recorder:
    def __init__(self, actor: Actor, algo: AlgoConfig, sequence: int) -> None:
        self.actor, self.algo = actor, algo
        self.sequence = sequence if actor.memory else 1
        self.columns: Arrays = {}  # [B, T, N, ...]
        self._memories: list[Arrays] = []
        self._unwanted = {*actor.memory, *(name for name, need in actor.noise.items() if not need.replayed)}
        self._last_values: list[tuple[int, np.ndarray, np.ndarray]] = []

    def before_step(self, t: int, view: View, inputs: Arrays, outputs: Arrays) -> None:
        if t % self.sequence == 0:
            self._memories.append({name: inputs[name] for name in self.actor.memory})
        self._write(t, inputs | outputs | {"alive": view.alive[:, None, self.actor.slots]})
        if self.algo.name == "supervised" and view.labels is not None:
            for kind, _ in self.actor.kinds:  # a game with labels has one kind of agent
                self._write(t, {f"label/{kind.name}/discrete": view.labels[:, None, self.actor.slots]})

    def after_step(self, t: int, outcome: Outcome) -> None:
        names = ("rewards", "terminated", "truncated")
        self._write(t, {name: getattr(outcome, name)[:, None, self.actor.slots] for name in names})
        if self.algo.shaping and outcome.shaping is not None:
            self.columns["rewards"][:, t] += self.algo.shaping * outcome.shaping[:, self.actor.slots]
        if self.algo.name == "reinforce":  # a return is what the episode paid, with no estimate of more
            self.columns["terminated"][:, t] |= self.columns["truncated"][:, t]

    def leave_out(self, t: int, games: np.ndarray) -> None:
        """Nothing is learned from step `t` of these games [B]."""
        for name in ("acts", "talks", "alive"):
            self.columns[name][games, t] = False

    def bootstrap(self, t: int, inputs: Arrays) -> None:
        """Estimate what would have followed step `t`, for the lives that it cut short."""
        cut = self.columns["truncated"][:, t : t + 1]
        talks = inputs["talks"] | (cut & self.columns["talks"][:, t : t + 1])
        values = self.actor.think(inputs | {"talks": talks, "first": inputs["first"] & ~cut})["values"]
        self._last_values.append((t, cut[:, 0], values[:, 0]))

    def finish(self, next_inputs: Arrays) -> tuple[Rows, dict[str, Moments]]:
        """The rows, and the moments of the advantages, the returns and each normalised column."""
        columns, algo = self.columns, self.algo
        assert algo.gamma is not None
        values, terminated = columns.pop("values"), columns.pop("terminated")
        next_values = np.concatenate([values[:, 1:], self.actor.think(next_inputs)["values"]], 1)
        for t, cut, last_values in self._last_values:
            np.copyto(next_values[:, t], last_values, where=cut)
        alive, talks = columns["alive"], columns["talks"]
        rewards = mix_rewards(columns.pop("rewards"), alive, algo.team_reward)
        if "extra_reward" in columns:
            rewards = rewards + columns.pop("extra_reward")
        ends = terminated | columns.pop("truncated") | ~alive
        judged = alive if algo.critic == "team" else talks
        advantages = gae(rewards, values, next_values, ends, terminated, judged, algo.gamma, algo.gae_lambda)
        columns |= {"advantages": advantages, "returns": advantages + values}

        moments = {
            "advantages": Moments.of(advantages, columns["acts"]),
            "returns": Moments.of(columns["returns"], talks),
        }
        module = self.actor.call.module
        spans = {kind.name: span for kind, span in zip(module.team.kinds, module.team.spans, strict=True)}
        for name in module.normalised:
            kind = name.removeprefix("observation/").rpartition("/")[0]
            moments[name] = Moments.of(
                columns[name], np.asarray(talks.any(2)) if is_per_team(name) else talks[:, :, spans[kind]]
            )

        rows = {
            name: column.reshape(-1, self.sequence, *column.shape[2:]) for name, column in columns.items()
        }
        for name in self.actor.memory:
            memory = np.stack([memory[name] for memory in self._memories], 1)  # [B, T / L, 1, N, ...]
            rows[name] = memory.reshape(-1, *memory.shape[2:])
        return rows, moments

    def _write(self, t: int, step: Arrays) -> None:
        for name, value in step.items():  # [B, 1, ...]
            if name in self._unwanted or name.startswith("tally/"):
                continue
            if t == 0:
                self.columns[name] = np.empty((len(value), self.algo.rollout, *value.shape[2:]), value.dtype)
            self.columns[name][:, t : t + 1] = value
