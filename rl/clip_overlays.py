"""Turns what the teams' modules did at each step into what a clip shows of it."""

from collections.abc import Mapping

import numpy as np
import torch

from ..models.hierarchical import GOAL, Hierarchical
from ..models.recursive import EMPTY, Recursive
from ..models.team import Columns
from ..models.team_module import TeamModule
from ..pettingzoo_envs.drawing import Overlay
from ..pettingzoo_envs.spec import GameSpec
from .fast_call import FastCall
from .teams import Team

QUIETEST = 0.02  # the loudness of a clip's quietest message, unless that is no message at all
MOST_TAGS = 100_000  # agents; beyond that none would be legible


class Listener:
    """Lets the teams act in one game, through `calls`, and keeps what they said and meant."""

    def __init__(self, spec: GameSpec, teams: tuple[Team, ...], modules: Mapping[str, TeamModule]) -> None:
        self._spec, self._modules = spec, modules
        self._slots = {team.name: team.slots(spec) for team in teams}
        self._latest: dict[TeamModule, dict[str, np.ndarray]] = {}  # its columns in and out, less [B, T]
        self.calls = {name: FastCall(module, self._inspect) for name, module in modules.items()}

    def _inspect(self, module: TeamModule, columns: Columns) -> Columns:
        with torch.no_grad():
            outputs = module.inspect(columns)
        both = outputs | {"talks": columns["talks"].clone()}  # the game overwrites its masks
        self._latest[module] = {name: column[0, 0].numpy() for name, column in both.items()}
        return outputs

    def last_step(self) -> Overlay:
        """Its `loudness` is each message's length, until `rescale` has seen the whole clip."""
        n = len(self._spec.agents)
        lengths, stack, latent = None, None, None
        tags, meanings = [""] * n, {}
        for name, module in self._modules.items():
            columns, slots = self._latest[module], np.array(self._slots[name])
            talks = columns["talks"]
            symbols = [column for key, column in columns.items() if key.startswith("choice/symbol")]
            if "probe/message" in columns and not symbols and not module.muted:
                lengths = np.zeros(n, np.float32) if lengths is None else lengths
                lengths[slots] = np.linalg.norm(columns["probe/message"], axis=-1) * talks
            numbers = {"g: goal": [columns[f"memory/{GOAL}"]]} if isinstance(module, Hierarchical) else {}
            numbers |= {"s: symbol sent": symbols} if symbols and not module.muted else {}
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
            low, high = own[sent].min(), own.max()
            share = (own - low) / (high - low) if high > 1.01 * low else 0.5
            lengths[:, slots] = sent * (QUIETEST + (1 - QUIETEST) * share)
    return [overlay._replace(loudness=row) for overlay, row in zip(overlays, lengths, strict=True)]
