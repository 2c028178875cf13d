"""Compiles a `FastCall` ahead of time, with its backward pass inside, through torch's AOTInductor.

`torch.compile` would trace again in every process, which takes seconds, and would hold Python's lock.
"""

import copy
import io
import warnings
import zipfile
from typing import TYPE_CHECKING

import torch
import torch._inductor
from torch import Tensor, nn
from torch.export import Dim
from torch.fx.experimental import _config as tracing_config
from torch.fx.experimental.proxy_tensor import make_fx

from ..models.team import Columns

if TYPE_CHECKING:
    from .fast_call import FastCall

# Free axes are traced at these sizes, as tracing would take a size of 1 for a constant.
EXAMPLE_SIZES = {"games": 509, "slots": 11}


class _Caller(nn.Module):
    """Holds a copy of the module, whose weights tracing replaces while other threads use the original."""

    def __init__(self, call: "FastCall") -> None:
        super().__init__()
        self.module = copy.deepcopy(call.module)
        self.plain = call.plain

    def forward(self, columns: Columns) -> Columns:
        return self.plain(self.module, columns)


class _Graph(nn.Module):
    def __init__(self, graph: nn.Module) -> None:
        super().__init__()
        self.graph = graph

    def forward(self, inputs: list[Tensor]) -> list[Tensor]:
        return self.graph(inputs)


def compile_library(call: "FastCall", columns: Columns) -> tuple[bytes, list[str]]:
    """A shared library, and its outputs' names. It takes parameters, buffers and the sorted columns."""
    caller = _Caller(call)
    parameters, buffers, names = (
        dict(caller.named_parameters()),
        dict(caller.named_buffers()),
        sorted(columns),
    )
    output_names: list[str] = []

    def flat(inputs: list[Tensor]) -> list[Tensor]:
        given = iter(inputs)
        weights = {name: next(given).detach().requires_grad_() for name in parameters}
        weights |= {name: next(given) for name in buffers}
        outputs = torch.func.functional_call(caller, weights, (dict(zip(names, given, strict=True)),))
        output_names[:] = outputs
        return [output.detach().contiguous() for output in outputs.values()]

    weights = [tensor.detach() for tensor in (parameters | buffers).values()]
    axes = {name: call.free_axes(name, columns[name]) for name in names}
    examples = weights + [_example(columns[name], axes[name]) for name in names]
    free = [{}] * len(weights) + [dict.fromkeys(axes[name], Dim.DYNAMIC) for name in names]
    shortcuts = {torch.ops.aten.tanh.default: _tanh, torch.ops.aten.sigmoid.default: _sigmoid}
    with warnings.catch_warnings(action="ignore"), tracing_config.patch(use_duck_shape=False):  # pyright: ignore[reportAttributeAccessIssue]
        graph = make_fx(flat, shortcuts, "symbolic")(examples)
        program = torch.export.export(_Graph(graph), (examples,), dynamic_shapes=(free,))
        options = {
            "cpp.threads": 1,
            "cpp.vec_isa_ok": True,  # saves a trial build and an import of torch for each instruction set
            "compile_threads": 1,
        }
        package = io.BytesIO()
        torch._inductor.aoti_compile_and_package(program, package_path=package, inductor_configs=options)
    with zipfile.ZipFile(package) as archive:
        (library,) = (archive.read(name) for name in archive.namelist() if name.endswith(".so"))
    if b"aoti_torch_proxy_executor" in library:  # only torch's own loader can serve such calls
        raise NotImplementedError("the model uses an operation that cannot be compiled")
    return library, output_names


def _example(tensor: Tensor, axes: dict[int, str]) -> Tensor:
    shape = [EXAMPLE_SIZES[axes[axis]] if axis in axes else size for axis, size in enumerate(tensor.shape)]
    return tensor.new_empty(shape)


def _tanh(x: Tensor) -> Tensor:
    """For bfloat16, the Padé approximant: within 1e-4, which is finer than the format, and far cheaper."""
    return _pade_tanh(x.float()).to(x.dtype) if x.dtype == torch.bfloat16 else NotImplemented


def _sigmoid(x: Tensor) -> Tensor:
    return (
        (0.5 + 0.5 * _pade_tanh(0.5 * x.float())).to(x.dtype) if x.dtype == torch.bfloat16 else NotImplemented
    )


def _pade_tanh(x: Tensor) -> Tensor:
    x = x.clamp(-4.97, 4.97)
    square = x * x
    numerator = ((square + 378) * square + 17325) * square + 135135
    return x * numerator / (((28 * square + 3150) * square + 62370) * square + 135135)
