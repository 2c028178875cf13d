"""Runs a library that AOTInductor compiled, through its C interface.

Torch's own loader holds Python's lock during a call, so that threads would take turns. `ctypes` releases it.
"""

import ctypes
import weakref
from ctypes import byref, c_size_t, c_void_p
from pathlib import Path

import torch
from torch import Tensor

_handles = torch._C._aoti  # pyright: ignore[reportAttributeAccessIssue]

_capsule_address = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, c_void_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)
_new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, c_void_p, c_void_p, c_void_p)(
    ("PyCapsule_New", ctypes.pythonapi)
)


class CompiledLibrary:
    """One thread's instance."""

    def __init__(self, file: Path) -> None:
        self._library = library = ctypes.CDLL(str(file))
        self._model, self._outputs = c_void_p(), c_size_t()
        _check(
            library.AOTInductorModelContainerCreateWithDevice(byref(self._model), c_size_t(1), b"cpu", None)
        )
        weakref.finalize(self, library.AOTInductorModelContainerDelete, self._model)
        _check(library.AOTInductorModelContainerGetNumOutputs(self._model, byref(self._outputs)))

    def __call__(self, tensors: list[Tensor]) -> list[Tensor]:
        """The call takes over the handles of its inputs, and we those of its outputs."""
        handles = _handles.unsafe_alloc_void_ptrs_from_tensors(tensors)
        inputs = (c_void_p * len(tensors))(*[_capsule_address(handle, None) for handle in handles])
        outputs = (c_void_p * self._outputs.value)()
        run = self._library.AOTInductorModelContainerRun
        _check(run(self._model, inputs, c_size_t(len(tensors)), outputs, self._outputs, None, None))
        capsules = [_new_capsule(address, None, None) for address in outputs]
        return _handles.alloc_tensors_by_stealing_from_void_ptrs(capsules)


def _check(status: int) -> None:
    if status:
        raise RuntimeError("The compiled model failed. Set speed.compile=false to see the cause.")
