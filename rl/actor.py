"""One team at play in B games: from the game's view to the module's columns, and from choices to actions."""

import numpy as np
import torch

from ..models.draws import EVERY_SLOT
from ..models.neighbours import find_neighbours
from ..models.team import Columns, column_name, is_per_team
from ..models.team_module import TeamModule
from ..pettingzoo_envs.spec import GameSpec
from ..pettingzoo_envs.team_env import Actions, Arrays, View
from .fast_call import FastCall
from .teams import Team


def acting(module: TeamModule, columns: Columns) -> Columns:
    with torch.no_grad():
        outputs = module.step(columns)
    return {
        name: output for name, output in outputs.items() if name not in ("entropy", "chose", "extra_loss")
    }


def acting_call(module: TeamModule, *, bfloat16: bool = False, compiled: bool = False) -> FastCall:
    return FastCall(module, acting, bfloat16=bfloat16, compiled=compiled)


class Actor:
    """Keeps the team's memory. Its columns are [B, 1, N, ...], with the team's N slots ordered by kind."""

    def __init__(self, team: Team, spec: GameSpec, call: FastCall, games: int) -> None:
        self.team, self.call = team, call
        self.progress = 1.0  # the share of training done
        module = call.module
        slots = team.slots(spec)
        self.slots = _as_index(slots)
        self.kinds = [(kind, _as_index(places)) for kind, places in team.members(spec)]
        self.most_neighbours = (
            max(1, min(team.model.max_neighbours, len(slots) - 1)) * module.reads_neighbours
        )
        self.memory: Arrays = {
            column_name("memory", name): np.zeros(
                (games, 1, *[len(slots)] * (not is_per_team(name)), *shape), "f4"
            )
            for name, shape in module.memory_shapes().items()
        }
        self.noise = {
            column_name("noise", name): need._replace(
                shape=(games, 1, *(len(slots) if size == EVERY_SLOT else size for size in need.shape))
            )
            for name, need in module.noise().items()
        }

    def read(self, view: View, start: np.ndarray, random: np.random.Generator | None) -> Arrays:
        """The module's input. `start` [B] marks new episodes. With no `random`, choices are greedy."""
        slots = self.slots
        columns = {
            "acts": view.acts[:, None, slots],
            "talks": view.talks[:, None, slots],
            "first": view.first[:, None, slots],
            "team/start": start[:, None],
            **self.memory,
        }
        for kind, places in self.kinds:
            for part, observation in view.observations[kind.name].items():
                columns[f"observation/{kind.name}/{part}"] = observation[:, None, places]
            if kind.has_action_masks and view.action_masks:
                columns[f"legal/{kind.name}"] = view.action_masks[kind.name][:, None, places]
        if self.most_neighbours:
            assert view.positions is not None
            positions, talks = (np.ascontiguousarray(part[:, slots]) for part in (view.positions, view.talks))
            found = find_neighbours(positions, talks, self.team.model.range, self.most_neighbours)
            columns["neighbours"] = found[:, None]
        if self.team.model.egocentric:
            assert view.positions is not None
            columns["positions"] = view.positions[:, None, slots]
        if self.call.module.reads_state:
            assert view.state is not None
            columns["team/state"] = view.state[:, None]
        if view.task is not None:
            columns["task"] = view.task[:, None, slots]
        if self.call.module.reads_progress:
            columns["team/progress"] = np.full((len(start), 1), self.progress, np.float32)
        for name, need in self.noise.items():
            columns[name] = _draw(need.distribution, need.shape, random)
        return columns

    def think(self, columns: Arrays) -> Arrays:
        """The module's output. Changes nothing."""
        outputs = self.call({name: torch.from_numpy(column) for name, column in columns.items()})
        return {name: output.numpy() for name, output in outputs.items()}

    def commit(self, outputs: Arrays, actions: Actions) -> None:
        """Remember the step, and write the team's part of `actions`."""
        self.memory = {name: outputs[name] for name in self.memory}
        for kind, places in self.kinds:
            for part, array in actions[kind.name].items():
                array[:, places] = outputs[f"choice/{kind.name}/{part}"][:, 0]


def _draw(distribution: str, shape: tuple[int, ...], random: np.random.Generator | None) -> np.ndarray:
    if random is None:
        return np.zeros(shape, np.float32)
    if distribution == "normal":
        return random.standard_normal(shape, np.float32)
    # Kept off 0, whose infinite noise would lift even an illegal action.
    return -np.log(random.standard_exponential(shape, np.float32) + np.float32(1e-30))


def _as_index(places: list[int]) -> slice | np.ndarray:
    """A slice where one will do, since that copies nothing."""
    in_a_row = places == list(range(places[0], places[0] + len(places)))
    return slice(places[0], places[-1] + 1) if in_a_row else np.array(places)
