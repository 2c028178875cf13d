"""Exports one team, and checks the graph against the module on made-up steps of several sizes."""

from dataclasses import dataclass, replace
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import onnxruntime
import torch

from ..experiment.errors import InputError, RunError
from ..models.team_module import TeamModule
from ..pettingzoo_envs.spec import GameSpec, Kind
from ..pettingzoo_envs.team_env import Arrays, View
from .actor import Actor, acting_call
from .export_graph import Axes, public_outputs, to_onnx
from .modules import adopt_weights, build_module
from .saved import SavedTeams
from .teams import Team
from .user_code import UserCode
from .weights import get_weights

MOST_WEIGHT_BYTES = 2_000_000_000  # an ONNX file holds 2 GiB
MOST_DIFFERENCE = 1e-3  # of an output's scale; rounding stays far below it, and a wrong graph far above


class Step(NamedTuple):
    """What a graph is given, and what it should give."""

    inputs: Arrays
    outputs: Arrays


@dataclass(frozen=True)
class TeamExport:
    team: Team
    graph: bytes
    weights: Arrays
    axes: Axes  # of the inputs and outputs
    example: Step
    noise: dict[str, str]  # input -> its distribution
    any_size: bool
    difference: float  # the largest that the check found in a probability or a mean


class Trial:
    """The team's module on made-up steps, in a batch of `games`, with `counts` agents of each kind."""

    def __init__(self, saved: SavedTeams, team: Team, games: int, counts: list[int]) -> None:
        kinds = tuple(
            replace(kind, slots=tuple(range(end - count, end)))
            for (kind, _), count, end in zip(
                team.members(saved.spec), counts, accumulate(counts), strict=True
            )
        )
        self.spec = replace(saved.spec, agents=tuple(map(str, range(sum(counts)))), kinds=kinds)
        team = replace(team, agents=self.spec.agents)
        self.module = _module(saved, team, self.spec)
        self.actor = Actor(team, self.spec, acting_call(self.module), games)
        self.games, self.random = games, np.random.default_rng(0)
        self.sizes = {"batch": games, "agents": sum(counts)}  # by the name of their axis
        if len(kinds) > 1:
            self.sizes |= {f"agents_of_{kind.name}": len(kind.slots) for kind in kinds}
        self.steps = [self._step(start=True), self._step(start=False)]

    def _step(self, *, start: bool) -> Step:
        view = self._view(start)
        columns = self.actor.read(view, np.full(self.games, start), self.random)
        with torch.no_grad():
            outputs = self.module.inspect({name: torch.tensor(array) for name, array in columns.items()})
        self.actor.memory = {name: outputs[name].numpy() for name in self.actor.memory}
        inputs = {name: array[:, 0] for name, array in columns.items()}
        inputs.pop("team/progress", None)
        if inputs.pop("neighbours", None) is not None and view.positions is not None:
            inputs["positions"] = view.positions
        return Step(inputs, {name: output.numpy() for name, output in public_outputs(outputs).items()})

    def _view(self, start: bool) -> View:
        random, kinds, slots = self.random, self.spec.kinds, (self.games, len(self.spec.agents))
        talks = random.random(slots) < 0.8
        return View(
            observations={kind.name: self._observation(kind) for kind in kinds},
            acts=talks & (random.random(slots) < 0.8),
            talks=talks,
            alive=talks,
            first=start | (random.random(slots) < 0.2),
            action_masks={kind.name: self._legal(kind) for kind in kinds if kind.has_action_masks},
            positions=random.uniform(0, 2 * self.module.settings.range, (*slots, 2)).astype(np.float32),
            task=random.integers(len(self.spec.tasks), size=slots) if self.spec.tasks else None,
        )

    def _observation(self, kind: Kind) -> Arrays:
        parts = {}
        for part, (shape, dtype) in kind.observation_parts.items():
            shape = (self.games, len(kind.slots), *shape)
            if part == "bits":  # as sparse as most games', so that the probabilities do not saturate
                parts[part] = (self.random.random(shape) < min(0.5, 4 / shape[-1])).astype(np.uint8)
            elif dtype == "uint8":
                parts[part] = self.random.integers(256, size=shape, dtype=np.uint8)
            else:
                usual = self.module.normalised[f"observation/{kind.name}/{part}"]
                parts[part] = usual.mean.numpy() + usual.std.numpy() * self.random.standard_normal(
                    shape, np.float32
                )
        return parts

    def _legal(self, kind: Kind) -> np.ndarray:
        legal = self.random.random((self.games, len(kind.slots), sum(kind.discrete_actions))) < 0.7
        legal[..., [end - 1 for end in accumulate(kind.discrete_actions)]] = True
        return legal


def export_team(saved: SavedTeams, team: Team) -> TeamExport:
    module = _module(saved, team, saved.spec)
    weights = get_weights(module)
    if (size := sum(array.nbytes for array in weights.values())) > MOST_WEIGHT_BYTES:
        raise InputError(
            f"The policy of {team.name} has {size:,} bytes, and the limit is {MOST_WEIGHT_BYTES:,}."
        )
    settings, counts = module.settings, [kind.count for kind in module.team.kinds]
    any_size = module.is_size_generic and not (settings.head_copies(sum(counts)) or settings.agent_ids)
    # The graph is traced on the first trial. No two of its free axes are alike, and none is 0 or 1.
    places = range(len(counts))
    sizes = [[3 + place for place in places], [8 + 2 * place for place in places], [1] * len(counts)]
    trials = [
        Trial(saved, team, games, size if any_size else counts)
        for games, size in zip((2, 5, 1), sizes, strict=True)
    ]

    example = trials[0].steps[0]
    input_axes, output_axes = _axes(*trials[:2])
    try:
        tensors = {name: torch.tensor(array) for name, array in example.inputs.items()}
        graph = to_onnx(trials[0].module, tensors, input_axes, output_axes).SerializeToString()
        difference = _check(graph, [step for trial in trials for step in trial.steps])
    except Exception as error:  # the exporter and the runtime have no common class of errors
        if ":" not in team.model.name:
            raise
        raise RunError(
            f"model.name={team.model.name} cannot be exported. Its `think` must not branch on a tensor's "
            f"content or on the batch's size, and must use only operations that ONNX has. The cause: "
            f"{_first_lines(error)}"
        ) from error
    noise = {name: need.distribution for name, need in trials[0].actor.noise.items()}
    return TeamExport(team, graph, weights, input_axes | output_axes, example, noise, any_size, difference)


def _module(saved: SavedTeams, team: Team, spec: GameSpec) -> TeamModule:
    folder = UserCode.read(saved.folder.game_folder()).folder if ":" in team.model.name else None
    module = build_module(team, spec, None, folder)
    adopt_weights(module, saved.weights[team.name], saved.folder.path)
    return module


def _axes(one: Trial, other: Trial) -> list[Axes]:
    """Of the inputs, and of the outputs. An axis is free if its size differs between two trials."""
    names = {(size, other.sizes[name]): name for name, size in one.sizes.items()}
    return [
        {
            tensor: tuple(
                sizes[0] if sizes[0] == sizes[1] else names.get(sizes, f"{tensor}_axis_{axis}")
                for axis, sizes in enumerate(zip(array.shape, others[tensor].shape, strict=True))
            )
            for tensor, array in arrays.items()
        }
        for arrays, others in zip(one.steps[0], other.steps[0], strict=True)
    ]


def _check(graph: bytes, steps: list[Step]) -> float:
    """The largest difference in a probability or a mean. Raises if any output is wrong."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    largest = 0.0
    for inputs, outputs in steps:
        for (name, wanted), got in zip(outputs.items(), session.run(list(outputs), inputs), strict=True):
            got = np.asarray(got, np.float64)
            gap = np.abs(got - wanted).max(initial=0) if got.shape == wanted.shape else np.inf
            if not gap <= MOST_DIFFERENCE * np.abs(wanted).max(initial=1):
                raise RunError(f"The exported graph's {name} differs from the model's by {gap:.2g}.")
            if name.startswith(("probabilities/", "mean/")):
                largest = max(largest, float(gap))
    return largest


def _first_lines(error: BaseException) -> str:
    """Of the first cause. The exporter wraps it in pages of advice."""
    while error.__cause__ is not None:
        error = error.__cause__
    return " ".join(str(error).strip().splitlines()[:2])[:500] or type(error).__name__
