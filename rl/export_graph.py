"""One step of a team's module as an ONNX graph. Its tensors are the module's columns without the T axis."""

import io
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from dataclasses import replace

import numpy as np
import onnx
import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from ..models.team import Columns
from ..models.team_module import TeamModule

OPSET = 18
Axes = dict[str, tuple[int | str, ...]]  # tensor -> its shape, with a name for each free axis


def public_outputs(outputs: Columns) -> Columns:
    """What an export gives of `TeamModule.inspect`. The output "next/X" is the next step's input X."""
    named = {}
    for name, output in outputs.items():
        group = name.removeprefix("team/").partition("/")[0]
        if group != "tally":
            named[f"next/{name}" if group == "memory" else name] = output.squeeze(1)
    return named


def nearest_neighbours(positions: Tensor, talks: Tensor, reach: float, most: int) -> Tensor:
    """The links of `find_neighbours`, from all pairs. [B, N, 2], [B, N] -> int64 [B, N, most].

    Ties go to the lower slot, which ONNX's TopK promises and torch's does not.
    """
    slots = torch.arange(talks.shape[1])
    x, y = positions.unbind(-1)
    distances = torch.maximum((x[:, :, None] - x[:, None]).abs(), (y[:, :, None] - y[:, None]).abs())
    rounded = np.float32(reach)
    limit = float(rounded if float(rounded) <= reach else np.nextafter(rounded, np.float32(0)))
    in_range = (distances <= limit) & talks[:, :, None] & talks[:, None] & (slots[:, None] != slots)
    # Padded, so that even a small team has `most` candidates.
    distances = pad(torch.where(in_range, distances, torch.inf), (0, most), value=torch.inf)
    nearest, others = distances.topk(most, largest=False)  # [B, N, most]
    found = nearest <= limit
    # A link is mutual if this agent comes no later than the other's last choice.
    places = torch.where(found, others, 0).flatten(1)
    last_distance, last_slot = (part[..., -1].gather(1, places).view_as(others) for part in (nearest, others))
    mutual = (nearest < last_distance) | ((nearest == last_distance) & (slots[:, None] <= last_slot))
    return torch.where(found & mutual, others, -1)


class TeamStep(nn.Module):
    """`TeamModule.inspect` for one step, with the neighbour search in front of it."""

    def __init__(self, module: TeamModule, names: list[str]) -> None:
        super().__init__()
        self.policy, self.names = module, names

    def forward(self, *tensors: Tensor) -> tuple[Tensor, ...]:
        inputs, module = dict(zip(self.names, tensors, strict=True)), self.policy
        team, settings = module.team, module.settings
        if module.reads_neighbours:
            positions, most = inputs["positions"], settings.max_neighbours
            inputs["neighbours"] = nearest_neighbours(positions, inputs["talks"], settings.range, most)
        if module.reads_progress:
            inputs["team/progress"] = torch.ones_like(inputs["team/start"], dtype=torch.float32)
        # Each kind's count is read off its observation, so that the kinds' spans follow the input.
        counts = [
            inputs[f"observation/{kind.name}/{next(iter(kind.observations))}"].shape[1] for kind in team.kinds
        ]
        kinds = tuple(replace(kind, count=count) for kind, count in zip(team.kinds, counts, strict=True))
        module.team = replace(team, kinds=kinds)
        try:
            outputs = module.inspect({name: tensor.unsqueeze(1) for name, tensor in inputs.items()})
        finally:
            module.team = team
        return tuple(public_outputs(outputs).values())


def to_onnx(module: TeamModule, example: Columns, input_axes: Axes, output_axes: Axes) -> onnx.ModelProto:
    """Trace one step on the `example` inputs."""
    free = tuple(
        {axis: torch.export.Dim.DYNAMIC for axis, size in enumerate(shape) if isinstance(size, str)}
        for shape in input_axes.values()
    )
    step = TeamStep(module.requires_grad_(False), list(example))
    step.training = False  # `eval()` would also switch the module's layers
    with _quiet():
        traced = torch.export.export(step, tuple(example.values()), dynamic_shapes=(free,), strict=False)
        program = torch.onnx.export(
            traced,
            input_names=list(input_axes),
            output_names=list(output_axes),
            opset_version=OPSET,
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    _tidy(model.graph, input_axes | output_axes)
    return model


def _tidy(graph: onnx.GraphProto, axes: Axes) -> None:
    """Name the free axes, and drop the exporter's notes, which hold stack traces with local paths."""
    del graph.value_info[:], graph.metadata_props[:]
    for part in (*graph.node, *graph.input, *graph.output, *graph.initializer):
        del part.metadata_props[:]
    for tensor in (*graph.input, *graph.output):
        element = tensor.type.tensor_type.elem_type
        tensor.type.CopyFrom(onnx.helper.make_tensor_type_proto(element, axes[tensor.name]))


@contextmanager
def _quiet() -> Iterator[None]:
    """The exporter warns of its own internals, and prints a whole graph when it fails."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(), redirect_stderr(io.StringIO()):
            warnings.simplefilter("ignore")
            yield
    finally:
        logging.disable(before)
