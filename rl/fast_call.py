"""Calls a function of a module by the fastest path that this machine offers."""

import hashlib
import inspect
import json
import logging
import platform
import threading
from collections.abc import Callable
from functools import cache
from pathlib import Path

import torch
from filelock import FileLock
from llvmlite.binding import get_host_cpu_features

from ..experiment.cache import cache_folder
from ..models.team import Columns, is_per_team
from ..models.team_module import TeamModule
from .compiled_library import CompiledLibrary

log = logging.getLogger(__name__)

Function = Callable[[TeamModule, Columns], Columns]


class FastCall:
    """`function(module, columns)`, in bfloat16 and compiled where asked for and possible. Thread-safe.

    Compiled code is kept on disk and loads in milliseconds. It serves any number of games, and any team size
    if the module does.
    """

    def __init__(
        self,
        module: TeamModule,
        function: Function,
        *,
        bfloat16: bool = False,
        compiled: bool = False,
    ) -> None:
        on_cpu = next(module.parameters()).device.type == "cpu"
        self.module, self.function = module, function
        self.bfloat16 = bfloat16 and on_cpu and has_bfloat16()
        self.compiled = compiled and on_cpu and module.is_size_generic
        self._weights = [tensor.detach() for tensor in (*module.parameters(), *module.buffers())]
        self._lock = threading.Lock()
        self._file: Path | None = None
        self._per_thread = threading.local()

    def __call__(self, columns: Columns) -> Columns:
        if self.compiled and not hasattr(self._per_thread, "run"):
            self._load(columns)
        return self._per_thread.run(columns) if self.compiled else self.plain(self.module, columns)

    def plain(self, module: TeamModule, columns: Columns) -> Columns:
        with torch.autocast("cpu", torch.bfloat16, enabled=self.bfloat16):
            return self.function(module, columns)

    def free_axes(self, name: str, column: torch.Tensor) -> dict[int, str]:
        """The axes of an input whose size may change between calls, each with a label."""
        if column.ndim == 1:  # a vector of coefficients
            return {}
        has_free_slots = self.module.takes_any_team_size and not is_per_team(name)
        return {0: "games", 2: "slots"} if has_free_slots else {0: "games"}

    def _load(self, columns: Columns) -> None:
        with self._lock:
            if self.compiled and self._file is None:
                try:
                    self._file = self._find_or_compile(columns)
                except Exception as error:  # a missing compiler, a full disk, a torch that cannot trace it
                    reason = str(error).strip().partition("\n")[0][:200]
                    log.warning("Training without compiled code, which is slower: %s", reason or repr(error))
                    log.debug("Compiling failed", exc_info=True)
                    self.compiled = False
        if self.compiled:
            self._per_thread.run = self._open(self._file)

    def _open(self, file: Path | None) -> Callable[[Columns], Columns]:
        assert file is not None
        library, weights = CompiledLibrary(file), self._weights
        names = json.loads(file.with_suffix(".json").read_text())

        def run(columns: Columns) -> Columns:
            inputs = [columns[name].contiguous() for name in sorted(columns)]
            return dict(zip(names, library(weights + inputs), strict=True))

        return run

    def _find_or_compile(self, columns: Columns) -> Path:
        file = cache_folder() / f"{self._fingerprint(columns)}.so"
        with FileLock(file.with_suffix(".lock")):  # one process of a machine compiles; the others wait
            if not file.exists():
                from .compiling import compile_library

                log.info("Compiling the model for %s. This happens once.", self.function.__name__)
                library, output_names = compile_library(self, columns)
                file.with_suffix(".json").write_text(json.dumps(output_names))
                partial = file.with_suffix(".partial")
                partial.write_bytes(library)
                partial.rename(file)
            try:
                self._open(file)(columns)
            except Exception:  # code that is damaged or cannot run here must not stay in the cache
                file.unlink()
                raise
        return file

    def _fingerprint(self, columns: Columns) -> str:
        """A hash of all that the compiled code depends on."""
        module = self.module
        own = (type(module), self.function, FastCall)
        files = {Path(inspect.getfile(part)) for part in own} | {Path(__file__).with_name("compiling.py")}
        home, own_file = Path(inspect.getfile(TeamModule)).parent, Path(inspect.getfile(type(module)))
        files |= {*home.glob("*.py"), *own_file.parent.glob("*.py")}
        origin = own_file.parent != home and own_file  # a user's files lie under a hash of them all
        inputs = [
            (
                name,
                tensor.dtype,
                [self.free_axes(name, tensor).get(axis, size) for axis, size in enumerate(tensor.shape)],
            )
            for name, tensor in sorted(columns.items())
        ]
        weights = [(name, tensor.shape) for name, tensor in module.state_dict().items()]
        actions = [(kind.discrete_actions, kind.continuous_actions) for kind in module.team.kinds]
        actions += [(module.team.tasks, module.team.held_out_tasks)]
        parts = [(type(part).__name__, getattr(part, "channel", None)) for part in module.modules()]
        machine = (platform.libc_ver(), torch.__version__, get_host_cpu_features().flatten(), self.bfloat16)
        described = (parts, module.settings, self.function.__name__, inputs, weights, actions)
        sources = sorted(source.read_bytes() for source in files)
        return hashlib.sha256(repr((described, machine, origin, sources)).encode()).hexdigest()[:32]


@cache
def has_bfloat16() -> bool:
    features = get_host_cpu_features()
    return bool(features.get("avx512bf16") or features.get("amx-bf16"))
