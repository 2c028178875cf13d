"""The teams in a clip: their actions, and what the picture shows of their messages, goals and calls."""

import numpy as np
import torch

from ..models.hierarchical import GOAL, Hierarchical
from ..models.recursive import EMPTY, Recursive
from ..models.team import Columns
from ..models.team_module import TeamModule
from ..pettingzoo_envs.drawing import Overlay
from ..pettingzoo_envs.team_env import Actions, Arrays, View, empty_actions
from . import seeds
from .actor import Actor
from .fast_call import FastCall
from .playback import Playback

QUIETEST = 0.02  # the loudness of a clip's quietest message, unless that is no message at all
LOUDEST = 99  # the percentile that counts as full loudness, so that one shout does not hush all others
MOST_TAGS = 10_000  # agents; beyond that none would be legible


class Players:
    """A run's teams in one game. `overlay` tells what they said and meant when they last acted."""

    def __init__(self, playback: Playback, *, greedy: bool, mute: bool) -> None:
        self._spec = spec = playback.spec
        modules = playback.modules(mute)
        self._actors = [Actor(t, spec, FastCall(modules[t.name], _inspect), games=1) for t in playback.teams]
        self._slots = {team.name: team.slots(spec) for team in playback.teams}
        self._random = (
            None if greedy else np.random.default_rng([seeds.EVALUATION_NOISE, playback.config.seed])
        )
        self._latest: dict[str, Arrays] = {}  # team -> its module's outputs, less [B, T]

    def act(self, view: View, is_first: bool) -> Actions:
        actions = empty_actions(self._spec, 1)
        for actor in self._actors:
            inputs = actor.read(view, np.array([is_first]), self._random)
            outputs = actor.think(inputs)
            actor.commit(outputs, actions)
            latest = {name: column[0, 0] for name, column in outputs.items()}
            self._latest[actor.team.name] = latest | {"talks": inputs["talks"][0, 0].copy()}
        return actions

    def overlay(self) -> Overlay:
        """Its `loudness` is each message's length, until `rescale` has seen the whole clip."""
        n = len(self._spec.agents)
        lengths, stack, latent = None, None, None
        tags, meanings = [""] * n, {}
        for actor in self._actors:
            module, columns = actor.call.module, self._latest[actor.team.name]
            slots, talks = np.array(self._slots[actor.team.name]), columns["talks"]
            symbols = [column for key, column in columns.items() if key.startswith("choice/symbol")]
            if "probe/message" in columns and not symbols and not module.muted:
                lengths = np.zeros(n, np.float32) if lengths is None else lengths
                lengths[slots] = np.linalg.norm(columns["probe/message"], axis=-1) * talks
            numbers = {"g: goal": [columns[f"memory/{GOAL}"]]} if isinstance(module, Hierarchical) else {}
            numbers |= {"s: symbols sent": symbols} if symbols and not module.muted else {}
            for meaning, parts in numbers.items() if n <= MOST_TAGS else ():
                meanings[meaning] = None
                for slot, values in zip(slots[talks], np.hstack(parts)[talks].astype(int), strict=True):
                    tags[slot] = f"{tags[slot]} {meaning[0]}{','.join(map(str, values))}".strip()
            if isinstance(module, Recursive) and stack is None:
                levels = columns["memory/stack"][0, : module.depth + 1].astype(int)
                stack = [self._spec.tasks[task] for task in levels if task != EMPTY]
            latent = columns.get("team/probe/latent") if latent is None else latent
        teams = self._slots if len(self._slots) > 1 else None
        return Overlay(teams, lengths, tags if meanings else None, ", ".join(meanings), stack, latent)


def _inspect(module: TeamModule, columns: Columns) -> Columns:
    with torch.no_grad():
        return module.inspect(columns)


def at_the_end(last: Overlay) -> Overlay:
    """For an episode's last frame, in which nobody speaks."""
    loudness = None if last.loudness is None else np.zeros_like(last.loudness)
    return last._replace(loudness=loudness, tags=last.tags and [""] * len(last.tags))


def rescale(overlays: list[Overlay]) -> list[Overlay]:
    """Spread the messages' lengths from QUIETEST to 1, each team by itself, as their scales are unrelated."""
    if overlays[0].loudness is None:
        return overlays
    lengths = np.stack([overlay.loudness for overlay in overlays if overlay.loudness is not None])  # [T, N]
    for slots in (overlays[0].teams or {"": slice(None)}).values():
        own = lengths[:, slots]
        if (sent := own > 0).any():
            low, high = np.percentile(own[sent], (0, LOUDEST))
            share = np.minimum((own - low) / (high - low), 1) if high > 1.01 * low else 0.5
            lengths[:, slots] = sent * (QUIETEST + (1 - QUIETEST) * share)
    return [overlay._replace(loudness=row) for overlay, row in zip(overlays, lengths, strict=True)]
