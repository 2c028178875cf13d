"""`ParallelTeamEnv`: B copies of any PettingZoo parallel game as one `TeamEnv`."""

import random
import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ..experiment.errors import InputError
from .adapter_shortcuts import streamline
from .adapter_spec import describe, read_state
from .team_env import Arrays, Outcome, TeamEnv, View
from .view_builder import FLAG_KEYS, NO_LEGAL_ACTION, GameError, Report, ViewBuilder

MAX_METRICS = 32
_METRIC_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]{0,63}")
_METRIC_ALIASES = {"success": "success_rate", "is_success": "success_rate"}
# A game's figure by one of these names would overwrite Huddle's own, so it gets the prefix "game_".
_OWN_METRICS = re.compile(
    r"return_per_agent|team_return|episode_length|episodes|seconds|reward_per_agent_step|cut|"
    r"lr|entropy|approx_kl|clip_fraction|(policy|value)_loss|(env|agent)_steps.*|peak_.*_mb"
)


class ParallelTeamEnv(TeamEnv):
    """Steps the games one after another and converts all their results at once.

    A terminated agent stays `alive`, silent and blind until the episode ends, to share what the team is
    still paid. A truncated agent's life ends at once. An agent that comes back starts a new life.
    """

    def __init__(self, make_game: Callable[[], Any], games: int, with_state: bool = False) -> None:
        self.games = games
        self.envs = [streamline(make_game())]
        _, infos = _reset(self.envs[0], seed=0)  # many games have no `agents` or state before a reset
        self.spec = describe(self.envs[0], infos, with_state)
        self.envs += [streamline(make_game()) for _ in range(games - 1)]
        if len({id(getattr(env, "unwrapped", env)) for env in self.envs}) < games:
            raise InputError(
                "The factory returns the same game each time. Let it build a new one at each call."
            )
        self._builder = ViewBuilder(self.spec, games)
        self._state = np.zeros((games, self.spec.state_size), np.float32) if self.spec.state_size else None
        self._listed: list[list[Any]] = [[] for _ in range(games)]  # `env.agents`; empty when done
        self._metric_names: dict[Any, str] = {}
        self.seed(np.arange(games))

    def seed(self, seeds: np.ndarray) -> None:
        self._streams = [random.Random(int(seed)) for seed in seeds]

    def reset(self, which: np.ndarray) -> None:
        games = np.flatnonzero(which).tolist()
        if not games:
            return
        reports = []
        for game in games:
            # Every episode gets a seed, since many games turn `seed=None` into an unseeded generator.
            observations, infos = _reset(self.envs[game], self._streams[game].getrandbits(31))
            self._listed[game] = list(self.envs[game].agents)
            reports.append(Report(game, observations, infos, self._listed[game]))
        self._builder.restart(games)
        self._builder.update(reports)
        self._require_legal_actions(np.asarray(which, bool))
        self._update_state(games)

    def view(self) -> View:
        return self._builder.view._replace(state=self._state)

    def step(self, actions: dict[str, Arrays]) -> Outcome:
        builder, view = self._builder, self._builder.view
        slots, width = builder.slots, len(self.spec.agents)
        running = np.array([bool(listed) for listed in self._listed])
        was_alive = view.alive & running[:, None]
        fell, cut, done = np.zeros_like(was_alive), np.zeros_like(was_alive), np.zeros_like(running)
        reports, paid_slots, payments, metrics = [], [], [], {}
        builder.steps += running

        for game, moves in enumerate(builder.actions(actions, self._listed)):
            if not moves:
                continue
            observations, rewards, terminations, truncations, infos = self._step_game(game, moves)
            paid_slots += [game * width + slots[agent] for agent in rewards]
            payments += rewards.values()
            playing = listed = list(self.envs[game].agents)
            truncated = []
            if any(terminations.values()) or any(truncations.values()):
                fell[game, [slots[agent] for agent in moves if terminations.get(agent)]] = True
                truncated = [
                    agent for agent in moves if truncations.get(agent) and not terminations.get(agent)
                ]
                cut[game, [slots[agent] for agent in truncated]] = True
                playing = [
                    agent for agent in listed if not (terminations.get(agent) or truncations.get(agent))
                ]
            if not playing:
                # The last view shows the truncated as still playing, so that their values can be estimated.
                done[game], listed, playing = True, [], truncated
                self._collect_metrics(metrics, game, infos)
            self._listed[game] = listed
            reports.append(Report(game, observations, infos, playing, truncated))

        builder.update(reports)
        self._require_legal_actions(running & ~done)
        rewards = np.zeros(was_alive.shape, np.float32)
        builder.write_numbers(rewards, paid_slots, payments, "reward")
        timed_out = done & cut.any(axis=1)
        self._update_state(np.flatnonzero(running & ~done | timed_out).tolist())

        # [B, N] from here on. A life also ends when its slot falls vacant or is refilled.
        over, replaced = done[:, None], view.first | ~view.alive
        truncated = was_alive & np.where(over, timed_out[:, None] & ~fell & ~replaced, cut)
        terminated = was_alive & ~truncated & (over | replaced)
        return Outcome(rewards * was_alive, terminated, truncated, done, metrics)

    def close(self) -> None:
        for env in self.envs:
            if hasattr(env, "close"):
                env.close()

    def _step_game(self, game: int, moves: dict[Any, Any]) -> tuple[Any, ...]:
        try:
            result = self.envs[game].step(moves)
        except Exception as error:
            error.add_note(f"Raised by the game at step {self._builder.steps[game]} of an episode.")
            raise
        if not _are_dictionaries(result, 5):
            raise GameError(
                f"At step {self._builder.steps[game]} the game's step() returned {_show_types(result)}.",
                "Return five dictionaries: observations, rewards, terminations, truncations, infos.",
            )
        return result

    def _require_legal_actions(self, games: np.ndarray) -> None:
        stuck = self._builder.stuck & games[:, None]
        if stuck.any():
            raise self._builder.fault(int(stuck.argmax()), *NO_LEGAL_ACTION)

    def _update_state(self, games: list[int]) -> None:
        if self._state is None:
            return
        for game in games:
            state = read_state(self.envs[game])
            if state.size != self.spec.state_size or not np.isfinite(state).all():
                raise GameError(
                    f"At step {self._builder.steps[game]} the game's state() has {state.size} numbers, "
                    f"of which {np.isfinite(state).sum()} are finite.",
                    f"Return {self.spec.state_size} finite numbers at every step, as after reset().",
                )
            self._state[game] = state

    def _collect_metrics(self, metrics: Arrays, game: int, infos: Mapping[Any, Any]) -> None:
        """Average each number in an episode's last infos over the agents that give it. NaN: not given."""
        given: dict[str, list[float]] = {}
        for info in infos.values():
            for key, value in info.items() if isinstance(info, Mapping) else ():
                is_number = isinstance(value, int | float | np.integer | np.floating | np.bool_)
                if is_number and np.isfinite(float(value)) and (name := self._metric_name(key)):
                    given.setdefault(name, []).append(float(value))
        for name, values in given.items():
            metrics.setdefault(name, np.full(self.games, np.nan))[game] = sum(values) / len(values)

    def _metric_name(self, key: Any) -> str | None:
        names = self._metric_names
        is_new = key not in names and len(names) < MAX_METRICS
        if is_new and isinstance(key, str) and key not in FLAG_KEYS and _METRIC_NAME.fullmatch(key):
            names[key] = f"game_{key}" if _OWN_METRICS.fullmatch(key) else _METRIC_ALIASES.get(key, key)
        return names.get(key)


def _reset(env: Any, seed: int) -> tuple[Mapping[Any, Any], Mapping[Any, Any]]:
    try:
        result = env.reset(seed=seed)
    except TypeError as error:
        if not re.search(r"reset\(\) got an unexpected keyword argument '(seed|options)'", str(error)):
            raise
        raise InputError(
            f"{error}. Define it as reset(self, seed=None, options=None), and draw the game's random "
            "numbers from that seed."
        ) from None
    if not _are_dictionaries(result, 2):
        raise InputError(
            "The game's reset() must return two dictionaries keyed by agent (observations, infos), "
            f"but it returned {_show_types(result)}."
        )
    if not len(getattr(env, "agents", ())):
        raise InputError("The game has no `agents` after reset(). Set self.agents there to those that start.")
    return result


def _are_dictionaries(result: Any, count: int) -> bool:
    is_sequence = isinstance(result, tuple | list) and len(result) == count
    return is_sequence and all(type(item) is dict or isinstance(item, Mapping) for item in result)


def _show_types(result: Any) -> str:
    if isinstance(result, tuple | list):
        return f"({', '.join(type(item).__name__ for item in result)})"
    return f"one {type(result).__name__}"
