"""What agents do and where they are, in terms that fit any game. Q counts the kinds of deed."""

from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple, Self

import numpy as np

from ..text import printable, shortened, signed
from .associations import ratio
from .recording import Recording

MOST_DEEDS = 16  # the commonest, of one kind of agent
MOST_CELLS = 32  # along one side of a map
COARSE_CELLS = 14  # along one side, where positions are continuous or too many

ACTION_NAMES = {
    "traffic_junction": ("gas", "brake"),
    "combat": ("up", "down", "left", "right", "stay"),
    "predator_prey": ("up", "right", "down", "left", "stay"),
    "simple_spread": ("stay", "-x", "+x", "-y", "+y"),
    "hare_hunters": ("stay", "north", "south", "east", "west"),
    "crafting": ("up", "down", "left", "right", "use"),
    "two_goals": ("up", "down", "left", "right"),
}
NUMBERED_ACTIONS = {"combat": "attack", "levers": "lever"}  # those that follow the named ones


class KindSpan(NamedTuple):
    name: str
    slots: slice  # among the team's


@dataclass(frozen=True)
class Deeds:
    """Each discrete option is a deed that is done or not, and each continuous action one with a strength."""

    names: list[str]
    done: np.ndarray  # float32 [S, N, Q]; 0 where it does not apply
    applies: np.ndarray  # bool [S, N, Q]: the agent acts, and is of the kind that has this deed
    is_share: np.ndarray  # bool [Q]: a discrete option
    choice: np.ndarray  # int [S, N]: the deed of the first discrete action, or -1

    @classmethod
    def of(cls, recording: Recording, game: str) -> Self:
        acts, spans = recording.columns["acts"], kind_spans(recording)
        names, parts, is_share, choice = [], [], [], np.full(acts.shape, -1)
        for kind, slots in spans:
            found = _kind_deeds(recording, kind, acts[:, slots], game)
            for name, values, component in found:
                if component == 0:
                    choice[:, slots][values & acts[:, slots]] = len(names)
                names.append(f"{shortened(printable(kind), 16)}: {name}" if len(spans) > 1 else name)
                parts.append((slots, values))
                is_share.append(component is not None)
        done = np.zeros((*acts.shape, len(names)), np.float32)
        applies = np.zeros(done.shape, bool)
        for place, (slots, values) in enumerate(parts):
            done[:, slots, place], applies[:, slots, place] = values * acts[:, slots], acts[:, slots]
        return cls(names, done, applies, np.array(is_share, bool), choice)

    def of_team(self) -> np.ndarray:
        """[S, Q]: the mean over the agents that act."""
        return ratio(self.done.sum(1), self.applies.sum(1))

    def of_others(self, step: np.ndarray, slot: np.ndarray) -> np.ndarray:
        """[R, Q]: the mean over the agents that act in `step`, but for the one in `slot`."""
        done = self.done.sum(1)[step] - self.done[step, slot]
        return ratio(done, self.applies.sum(1)[step] - self.applies[step, slot])

    def shown(self, deed: int, value: float) -> str:
        return "" if np.isnan(value) else f"{value:.1%}" if self.is_share[deed] else signed(value)


@dataclass(frozen=True)
class Places:
    """Positions as cells of a map. Whole numbers are taken as (row, column), and others as (x, y)."""

    cell: np.ndarray  # int [S, N]
    shape: tuple[int, int]
    is_grid: bool
    across_down: np.ndarray  # float [S, N, 2]: each position as it is drawn

    @classmethod
    def of(cls, recording: Recording) -> Self | None:
        """None if the game has no positions, or the team never leaves one spot."""
        positions, present = recording.columns.get("position"), recording.columns["talks"]
        if positions is None or not present.any() or not np.ptp(positions[present], axis=0).any():
            return None
        is_grid = bool((positions[present] % 1 == 0).all())
        drawn = positions[..., ::-1] if is_grid else positions * np.array([1, -1], np.float32)
        low, high = np.quantile(drawn[present], (0, 1) if is_grid else (0.005, 0.995), axis=0)
        span = float(max(high - low)) or 1.0
        size = np.ceil((span + 1) / MOST_CELLS) if is_grid else span / COARSE_CELLS * (1 + 1e-6)
        columns, rows = ((high - low) // size).astype(int) + 1
        index = np.clip((drawn - low) // size, 0, [columns - 1, rows - 1]).astype(int)
        return cls(index[..., 1] * columns + index[..., 0], (int(rows), int(columns)), is_grid, drawn)

    def total(self, weights: np.ndarray) -> np.ndarray:
        """The sum in each cell. [S, N] -> [rows, columns]."""
        cells = self.shape[0] * self.shape[1]
        return np.bincount(self.cell.ravel(), weights.ravel(), cells).reshape(self.shape)

    @property
    def reading(self) -> str:
        return "Row 0 is at the top." if self.is_grid else "x runs to the right, and y upwards."


def kind_spans(recording: Recording) -> list[KindSpan]:
    members = recording.team.members(recording.spec)
    ends = accumulate(len(places) for _, places in members)
    return [
        KindSpan(kind.name, slice(end - len(places), end))
        for (kind, places), end in zip(members, ends, strict=True)
    ]


def _kind_deeds(
    recording: Recording, kind: str, acts: np.ndarray, game: str
) -> list[tuple[str, np.ndarray, int | None]]:
    """Each deed's name, its values [S, n], and which discrete action it belongs to."""
    found: list[tuple[str, np.ndarray, int | None]] = []
    options = next(known.discrete_actions for known in recording.spec.kinds if known.name == kind)
    for component, count in enumerate(options):
        chosen = recording.columns[f"choice/{kind}/discrete"][..., component]
        uses = np.bincount(chosen[acts], minlength=count)
        commonest = np.argsort(-uses, kind="stable")[: max(2, MOST_DEEDS // len(options))]
        for option in sorted(commonest[uses[commonest] > 0]) if count > 1 else ():
            name = _action_name(game, option) if len(options) == 1 else f"action {component} = {option}"
            found.append((name, chosen == option, component))
    if (strengths := recording.columns.get(f"choice/{kind}/continuous")) is not None:
        found += [(f"control {n}", strengths[..., n].clip(-1, 1), None) for n in range(strengths.shape[-1])]
    return found[: 2 * MOST_DEEDS]


def _action_name(game: str, option: int) -> str:
    names = ACTION_NAMES.get(game, ())
    return (
        names[option]
        if option < len(names)
        else f"{NUMBERED_ACTIONS.get(game, 'action')} {option - len(names)}"
    )
