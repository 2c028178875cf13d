"""Plays a PettingZoo game at random and reports what would spoil training, each finding with its fix."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np
from gymnasium.spaces import Box

from .adapter import ParallelTeamEnv
from .spaces import MASK_KEY, leaves, pick, show_path
from .spec import GameSpec
from .team_env import Arrays, TeamEnv, View
from .view_builder import GameError

MAX_STEPS = 1000  # of one episode


class Finding(NamedTuple):
    fatal: bool  # training would stop, or could not be repeated; otherwise Huddle copes
    problem: str
    fix: str


@dataclass
class Checkup:
    spec: GameSpec
    findings: dict[str, Finding] = field(default_factory=dict)  # the first of each sort
    lengths: list[int] = field(default_factory=list)
    returns: list[float] = field(default_factory=list)  # of the team, in episodes that ended
    metrics: set[str] = field(default_factory=set)

    @property
    def passed(self) -> bool:
        return not any(finding.fatal for finding in self.findings.values())

    def note(self, sort: str, problem: str, fix: str, fatal: bool = False) -> None:
        self.findings.setdefault(sort, Finding(fatal, problem, fix))


def check_game(make_env: Callable[[], TeamEnv], episodes: int = 3, max_steps: int = MAX_STEPS) -> Checkup:
    """Play `episodes` on one copy of a game, then again on a new copy.

    Exceptions of the game pass through, with its own traceback.
    """
    env, twin = make_env(), make_env()
    checkup = Checkup(env.spec)
    if isinstance(env, ParallelTeamEnv):
        env.envs[0] = _Witness(env.envs[0], checkup)
    try:
        traces = [_play(env, seed, max_steps, checkup) for seed in range(episodes)]
        _check_seeding(twin, traces, max_steps, checkup)
    except GameError as error:
        checkup.note("fault", error.problem, error.fix, fatal=True)
    finally:
        env.close()
        twin.close()
    return checkup


def random_actions(spec: GameSpec, view: View, random: np.random.Generator) -> dict[str, Arrays]:
    """A uniform draw among the legal actions of every slot."""
    actions: dict[str, Arrays] = {}
    for kind in spec.kinds:
        shape, outputs = (len(view.acts), len(kind.slots)), {}
        if kind.discrete_actions:
            scores = 1 + random.random((*shape, sum(kind.discrete_actions)))
            scores *= (view.action_masks or {}).get(kind.name, 1)
            choices = np.split(scores, np.cumsum(kind.discrete_actions)[:-1], axis=-1)
            outputs["discrete"] = np.stack([choice.argmax(axis=-1) for choice in choices], axis=-1)
        if kind.continuous_actions:
            outputs["continuous"] = random.uniform(-1, 1, (*shape, kind.continuous_actions)).astype(
                np.float32
            )
        actions[kind.name] = outputs
    return actions


def _play(env: TeamEnv, seed: int, max_steps: int, checkup: Checkup) -> list[bytes]:
    """One episode, as a digest of each step."""
    random = np.random.default_rng(seed)
    env.seed(np.array([seed], np.uint64))
    env.reset(np.ones(1, bool))
    trace, total = [_digest(env.view(), np.zeros(1), checkup)], 0.0
    for step in range(1, max_steps + 1):
        outcome = env.step(random_actions(env.spec, env.view(), random))
        total += float(outcome.rewards.sum())
        trace.append(_digest(env.view(), outcome.rewards, checkup))
        if outcome.done[0]:
            checkup.lengths.append(step)
            checkup.returns.append(total)
            checkup.metrics.update(outcome.metrics)
            return trace
    checkup.note(
        "endless",
        f"An episode was still going after {max_steps:,} steps. Training works, but reports a return only "
        "when an episode ends.",
        "If the game has no end, set truncations to True and empty self.agents after some steps.",
    )
    return trace


def _digest(view: View, rewards: np.ndarray, checkup: Checkup) -> bytes:
    arrays = [rewards, view.acts, *(part for parts in view.observations.values() for part in parts.values())]
    if not all(np.isfinite(array).all() for array in arrays):  # only a batched game gets this far
        checkup.note(
            "finite", "An observation or reward is NaN or infinite.", "Keep them finite.", fatal=True
        )
    return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).digest()


def _check_seeding(twin: TeamEnv, traces: list[list[bytes]], max_steps: int, checkup: Checkup) -> None:
    def first_difference(seed: int) -> int | None:
        pairs = zip_longest(traces[seed], _play(twin, seed, max_steps, Checkup(twin.spec)))
        return next((step for step, (one, other) in enumerate(pairs) if one != other), None)

    for seed in range(len(traces)):
        if (step := first_difference(seed)) is not None:
            checkup.note(
                "seeding",
                f"Two episodes with the same seed and actions differ at step {step}.",
                "In reset(), set self.rng = numpy.random.default_rng(seed), and draw only from it.",
                fatal=True,
            )
            return
    if (step := first_difference(0)) is not None:
        checkup.note(
            "carry-over",
            f"An episode depends on those before it: played again later, it differs at step {step}.",
            "Unless that is meant, set every counter and list afresh in reset().",
        )


class _Witness:
    """Stands between the adapter and a game, and notes the lapses that the adapter forgives."""

    def __init__(self, env: Any, checkup: Checkup) -> None:
        self._env, self._checkup = env, checkup
        self._step = 0
        self._ended: set[Any] = set()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._env, name)

    def reset(self, seed: int) -> Any:
        result = self._env.reset(seed=seed)
        self._step, self._ended = 0, set()
        self._check_observations(result[0])
        return result

    def step(self, actions: dict[Any, Any]) -> Any:
        result = self._env.step(actions)
        self._step += 1
        if (
            isinstance(result, tuple)
            and len(result) == 5
            and all(isinstance(item, Mapping) for item in result)
        ):
            self._check_observations(result[0])
            self._check_lives(set(actions), *result[:4])
        return result

    def _note(self, sort: str, agent: Any, problem: str, fix: str) -> None:
        self._checkup.note(sort, f"Agent {agent!r} at step {self._step}: {problem}.", fix)

    def _check_observations(self, observations: Mapping[Any, Any]) -> None:
        for agent in self._env.agents:
            if observations.get(agent) is None or str(agent) not in self._checkup.spec.agents:
                continue  # the adapter reports these
            for path, leaf in leaves(self._env.observation_space(agent)):
                if isinstance(leaf, Box) and path[:1] != (MASK_KEY,):
                    self._check_box(agent, observations[agent], path, leaf)

    def _check_box(self, agent: Any, observation: Any, path: tuple[Any, ...], box: Box) -> None:
        try:
            value = np.asarray(pick([observation], path, "observation")[0])
        except ValueError:
            return
        if value.shape != box.shape or value.dtype.kind not in "biuf":
            return
        what = f"its observation{show_path(path)}"
        if value.dtype != box.dtype:
            problem = f"{what} is {value.dtype}, but its space says {box.dtype}"
            self._note("dtype", agent, problem, f"Return .astype(numpy.{box.dtype}), or change the space.")
        if (value < box.low).any() or (value > box.high).any():
            problem = f"{what} spans {value.min():g} to {value.max():g}, beyond the bounds of its space"
            self._note("bounds", agent, problem, "Widen the Box. Wrappers that scale by its bounds go wrong.")

    def _check_lives(self, before: set[Any], *step: Mapping[Any, Any]) -> None:
        observations, rewards, terminations, truncations = step
        after = set(self._env.agents)
        rewards = {str(agent): reward for agent, reward in rewards.items()}  # as the adapter matches them
        for agent in sorted(before | after, key=str):
            terminated, truncated = terminations.get(agent), truncations.get(agent)
            ended = terminated or truncated
            lapses = {
                "unpaid": agent in before and str(agent) not in rewards,
                "vanished": agent not in after and not ended,
                "lingers": agent in after and ended,
                "both": terminated and truncated,
                "unseen": truncated and not terminated and agent not in observations,
                "revived": agent in self._ended and agent in after and not ended,
                "paid early": agent not in before and np.any(rewards.get(str(agent), 0)),
            }
            for sort in (sort for sort, happened in lapses.items() if happened):
                self._note(sort, agent, *_LAPSES[sort])
            if ended or agent not in after:
                self._ended.add(agent)


# Sort -> (what happened and what Huddle makes of it, the fix)
_LAPSES = {
    "unpaid": ("it acted but has no reward, which counts as 0", "Give a reward to every agent that acted."),
    "vanished": (
        "it left env.agents with neither flag set, which counts as terminated",
        "Set terminations[agent] or truncations[agent] to True at the step at which it leaves.",
    ),
    "lingers": (
        "it has ended but is still in env.agents, so it is sent filler actions",
        "Remove it from self.agents in the same step.",
    ),
    "both": (
        "it is both terminated and truncated, which counts as terminated",
        "At a time limit set only truncations, so that learning counts on what would have followed.",
    ),
    "unseen": (
        "it was truncated with no last observation, so its previous one is used",
        "Return an observation for every agent that acted in the step.",
    ),
    "revived": (
        "it came back after it had ended. Huddle starts a new life, but PettingZoo forbids this",
        "Keep it in self.agents, with infos[agent]['vacant'] = True while it is away.",
    ),
    "paid early": (
        "it is paid as it joins, before it has acted, and that reward is dropped",
        "Pay it from its first action on.",
    ),
}
