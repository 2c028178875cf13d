"""PettingZoo's dictionaries as a `View`, and a model's outputs as PettingZoo's actions.

Training and `policy.act` both go through `ViewBuilder`, so a policy sees the same arrays in both.
Keys read from `infos[agent]`: "active", "talks", "vacant", "first", "position", "task", "action_mask".
"""

import reprlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..experiment.errors import RunError
from .spaces import KEEP_FINITE, MASK_KEY, BadRow, require, stack
from .spec import GameSpec, Kind
from .tasks import TaskIndex
from .team_env import Arrays, View

FLAG_KEYS = frozenset({"active", "talks", "alive", "vacant", "first", "position", "task", MASK_KEY})
NO_LEGAL_ACTION = (
    "its action mask allows no action",
    "Leave one action legal, such as doing nothing, or set infos[agent]['active'] = False.",
)
NO_TASK = -1  # until an agent is given one

# One slot's standing in a report, as bits.
_SHOWN, _PRESENT, _ACTS, _TALKS, _RENEWED, _GONE = (1 << bit for bit in range(6))
_PLAYING = _SHOWN | _PRESENT | _ACTS | _TALKS


class GameError(RunError):
    """A game broke its own spaces or the PettingZoo contract."""

    def __init__(self, problem: str, fix: str) -> None:
        super().__init__(problem, fix)
        self.problem, self.fix = problem, fix

    def __str__(self) -> str:
        return f"{self.problem} {self.fix}"


class Report(NamedTuple):
    """What one game said at a reset or step."""

    game: int
    observations: Mapping[Any, Any]
    infos: Mapping[Any, Any]
    playing: Iterable[Any]  # the agents that take part in the next step
    cut: Collection[Any] = ()  # the agents just truncated, whose last observation is optional


class _Pile:
    """Values gathered from the reports, to be converted at once, and the flat slot (g * N + n) of each."""

    def __init__(self) -> None:
        self.slots: list[int] = []
        self.values: list[Any] = []

    def add(self, slot: int, value: Any) -> None:
        self.slots.append(slot)
        self.values.append(value)


class Slots(dict[Any, int]):
    """Agent -> slot. Specs hold agents as text, while a game may use any hashable id."""

    def __missing__(self, agent: Any) -> int:
        if isinstance(agent, str) or str(agent) not in self:
            known = ", ".join(map(repr, list(self)[:8])) + (", ..." if len(self) > 8 else "")
            raise GameError(
                f"Agent {agent!r} is not among the game's possible_agents ({known}).",
                "List every agent that can ever appear there.",
            )
        return self[str(agent)]


class ViewBuilder:
    """Keeps the `View` of B games up to date from their reports."""

    def __init__(self, spec: GameSpec, games: int) -> None:
        self.spec = spec
        self.slots = Slots({agent: slot for slot, agent in enumerate(spec.agents)})
        self.steps = np.zeros(games, np.int64)  # since each game's reset
        shape = (games, len(spec.agents))
        self._kind_of = [0] * shape[1]
        self._rows = np.zeros(shape, np.int64)  # each slot's row in its kind's [B * n, ...] arrays
        for index, kind in enumerate(spec.kinds):
            self._rows[:, kind.slots] = np.arange(games * len(kind.slots)).reshape(games, -1)
            for slot in kind.slots:
                self._kind_of[slot] = index
        self._standing = np.zeros(shape, np.uint8)
        self._tasks = TaskIndex(spec.tasks)
        self.stuck = np.zeros(shape, bool)  # it should act, but its mask allowed nothing

        def parts(kind: Kind) -> Arrays:
            layout = kind.observation_parts.items()
            return {part: np.zeros((games, len(kind.slots), *size), dtype) for part, (size, dtype) in layout}

        self._masks = {
            kind.name: np.ones((games, len(kind.slots), sum(kind.discrete_actions)), bool)
            for kind in spec.kinds
            if kind.has_action_masks
        }
        self.view = View(
            observations={kind.name: parts(kind) for kind in spec.kinds},
            acts=np.zeros(shape, bool),
            talks=np.zeros(shape, bool),
            alive=np.zeros(shape, bool),
            first=np.zeros(shape, bool),
            action_masks=self._masks or None,
            positions=np.zeros((*shape, 2), np.float32) if spec.has_positions else None,
            task=np.full(shape, NO_TASK, np.int64) if spec.tasks else None,
        )

    def restart(self, games: Any) -> None:
        """Forget the lives in these games (any index of axis B)."""
        self.steps[games] = 0
        self._standing[games] &= _SHOWN
        self.view.alive[games] = False
        if self.view.task is not None:
            self.view.task[games] = NO_TASK

    def update(self, reports: Sequence[Report]) -> None:
        """Write the reports into `view`. An agent that has dropped out stays `alive`, silent and blind."""
        games = [report.game for report in reports]
        before = self._standing.copy()
        self._standing[games] = 0
        self.stuck[games] = False
        for masks in self._masks.values():
            masks[games] = True
        self._read(reports)

        view, now = self.view, self._standing[games]
        present = now & _PRESENT > 0
        view.acts[games] = now & _ACTS > 0
        view.talks[games] = now & _TALKS > 0
        view.first[games] = present & ((now & _RENEWED > 0) | (before[games] & _PRESENT == 0))
        view.alive[games] = present | (view.alive[games] & (now & _GONE == 0))
        self.stuck &= view.acts
        if view.task is not None and (idle := view.acts & (view.task == NO_TASK)).any():
            raise self.fault(int(idle.argmax()), "it has no task", "Give it one in infos[agent]['task'].")
        hidden = before & ~self._standing & _SHOWN > 0
        if hidden.any():
            for kind in self.spec.kinds:
                for part in view.observations[kind.name].values():
                    part[hidden[:, kind.slots]] = 0

    def actions(self, outputs: Mapping[str, Arrays], listed: Sequence[Iterable[Any]]) -> list[dict[Any, Any]]:
        """For each game, an action for each `listed` agent. One that does not act gets a legal filler."""
        by_slot: list[Sequence[Any]] = [()] * len(self.spec.agents)  # [N][B]
        for kind in self.spec.kinds:
            decoded = self._decode(kind, outputs[kind.name])
            for column, slot in enumerate(kind.slots):
                by_slot[slot] = decoded[column :: len(kind.slots)]
        slots = self.slots
        return [
            {agent: by_slot[slots[agent]][game] for agent in agents} for game, agents in enumerate(listed)
        ]

    def fault(self, flat_slot: int, reason: str, fix: str) -> GameError:
        game, slot = divmod(int(flat_slot), len(self.spec.agents))
        return GameError(f"Agent {self.spec.agents[slot]!r} at step {self.steps[game]}: {reason}.", fix)

    def _read(self, reports: Sequence[Report]) -> None:
        kinds, slots, kind_of = self.spec.kinds, self.slots, self._kind_of
        seen, masks = [_Pile() for _ in kinds], [_Pile() for _ in kinds]
        standings, positions, tasks = _Pile(), _Pile(), _Pile()
        for game, observations, infos, playing, cut in reports:
            start = game * len(kind_of)
            parting = set(cut).difference(playing) if cut else ()
            for agent in (*playing, *parting):
                slot = slots[agent]
                flat, kind = start + slot, kind_of[slot]
                standing, mask = _PLAYING, None
                if info := infos.get(agent):
                    standing, mask = _standing(info), info.get(MASK_KEY)
                    if info.get("position") is not None:
                        positions.add(flat, info["position"])
                    if info.get("task") is not None:
                        tasks.add(flat, info["task"])
                if agent in parting:
                    standing = _SHOWN | _GONE
                observation = observations.get(agent)
                if isinstance(observation, dict):
                    mask = observation.get(MASK_KEY, mask)
                    if not isinstance(kinds[kind].observation_space, Mapping):  # an undeclared envelope
                        observation = observation.get("observation", observation)
                if observation is not None:
                    seen[kind].add(flat, observation)
                elif agent not in cut:  # a truncated agent keeps its previous observation
                    if standing & _ACTS:
                        raise self.fault(
                            flat,
                            "it is in env.agents but has no observation",
                            "Return one for each agent in env.agents.",
                        )
                    standing &= ~_SHOWN
                if mask is not None:
                    masks[kind].add(flat, mask)
                standings.add(flat, standing)

        self._standing.reshape(-1)[standings.slots] = standings.values
        for kind, observations, kind_masks in zip(kinds, seen, masks, strict=True):
            self._write_observations(kind, observations)
            self._write_masks(kind, kind_masks)
        self.write_numbers(self.view.positions, positions.slots, positions.values, "position")
        self._write_tasks(tasks)

    def write_numbers(
        self, target: np.ndarray | None, slots: list[int], values: list[Any], what: str
    ) -> None:
        """Check that the values are finite, and write them to these flat slots of `target` [B, N, ...]."""
        if target is None or not slots:
            return
        try:
            batch = stack(values, target.shape[2:], target.dtype, what)
            require(np.isfinite(batch), f"its {what} is NaN or infinite", KEEP_FINITE)
        except BadRow as bad:
            if values[bad.row] is None:  # which NumPy reads as NaN
                raise self.fault(slots[bad.row], f"its {what} is None", "Give a number, such as 0.") from None
            raise self.fault(slots[bad.row], bad.reason, bad.fix) from None
        _by_row(target)[slots] = batch

    def _write_observations(self, kind: Kind, pile: _Pile) -> None:
        if not pile.slots:
            return
        try:
            encoded = kind.observation_codec.encode(pile.values)
        except BadRow as bad:
            raise self.fault(pile.slots[bad.row], bad.reason, bad.fix) from None
        rows = self._rows.take(pile.slots)
        for part, batch in encoded.items():
            _by_row(self.view.observations[kind.name][part])[rows] = batch

    def _write_tasks(self, pile: _Pile) -> None:
        if self.view.task is None:
            return
        indices = [self._tasks.find(task) for task in pile.values]
        if None in indices:
            row = indices.index(None)
            reason = f"its task {reprlib.repr(pile.values[row])} is not among the game's possible_tasks"
            raise self.fault(
                pile.slots[row], reason, f"Give one of them, or its index below {len(self._tasks)}."
            )
        self.view.task.reshape(-1)[pile.slots] = indices

    def _write_masks(self, kind: Kind, pile: _Pile) -> None:
        if not (pile.slots and kind.has_action_masks):
            return
        try:
            legal = kind.action_codec.encode_masks(pile.values)
        except BadRow as bad:
            raise self.fault(pile.slots[bad.row], bad.reason, bad.fix) from None
        empty = kind.action_codec.allows_nothing(legal)
        legal[empty] = True  # keeps a model's softmax finite
        self.stuck.reshape(-1)[pile.slots] = empty
        _by_row(self._masks[kind.name])[self._rows.take(pile.slots)] = legal

    def _decode(self, kind: Kind, outputs: Arrays) -> list[Any]:
        rows = {source: _by_row(np.asarray(values)) for source, values in outputs.items()}  # [B * n, ...]
        idle = ~self.view.acts[:, kind.slots].ravel()
        if idle.any():
            rows = {source: np.where(idle[:, None], 0, values) for source, values in rows.items()}
            if kind.has_action_masks:
                rows["discrete"][idle] = kind.action_codec.first_legal(_by_row(self._masks[kind.name])[idle])
        return kind.action_codec.decode(rows)


def _standing(info: Mapping[str, Any]) -> int:
    if info.get("vacant"):
        return _SHOWN | _GONE
    standing = _SHOWN | _PRESENT | (_RENEWED if info.get("first") else 0)
    if info.get("active", True):
        return standing | _ACTS | _TALKS
    return standing | (_TALKS if info.get("talks") else 0)


def _by_row(array: np.ndarray) -> np.ndarray:
    """[B, n, ...] as [B * n, ...], sharing memory."""
    return array.reshape(array.shape[0] * array.shape[1], *array.shape[2:])
