"""Launches each measurement in a fresh process, and keeps what it reported."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import peers

from huddle.experiment.config import read_yaml

HERE = Path(__file__).resolve().parent
LONGEST_LAUNCH_SECONDS = 3600

Result = dict[str, Any]

# Without bytecode every process would compile its libraries anew. Nothing measured here leaves the machine.
ENVIRONMENT = {
    name: value
    for name, value in os.environ.items()
    if name not in ("PYTHONDONTWRITEBYTECODE", "RAY_ADDRESS") and not name.startswith("WANDB_")
} | {"CUDA_VISIBLE_DEVICES": ""}
CACHE_VARIABLES = (
    "XDG_CACHE_HOME",
    "TORCHINDUCTOR_CACHE_DIR",
    "NUMBA_CACHE_DIR",
    "JAX_COMPILATION_CACHE_DIR",
)


class Harness:
    def __init__(self, repeats: int, seconds: float, scratch: Path) -> None:
        self.repeats = repeats
        self.seconds = seconds  # of one window
        self.scratch = scratch
        self.launches: list[Result] = []
        self.peer_settings = read_yaml(HERE / "peers.yaml")

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def empty_caches(self) -> dict[str, str]:
        """Variables that point every compile cache at a new folder."""
        folder = self.new_folder()
        return {name: str(folder / name.lower()) for name in CACHE_VARIABLES}

    def huddle(self, source: str, overrides: Mapping[str, Any] = {}, **job: Any) -> Result:
        """Train with a file of configs/ or with a preset."""
        source = str(HERE / "configs" / source) if source.endswith(".yaml") else source
        return self.launch("huddle_train", source=source, overrides=overrides, **job)

    def peer(self, name: str, variables: Mapping[str, str] = {}, **job: Any) -> Result:
        """Run an entry of peers.yaml."""
        entry = self.peer_settings[name]
        python = peers.python_of(entry["environment"]) if "environment" in entry else sys.executable
        cache = {"JAX_COMPILATION_CACHE_DIR": str(peers.FOLDER / "cache")}
        variables = {**cache, **entry.get("variables", {}), **variables}
        return self.launch(entry["driver"], python, variables, settings=entry["settings"], **job)

    @cached_property
    def matrix_rates(self) -> dict[str, list[float]]:
        """GFLOP/s by precision."""
        return self.launch("matrix_rate", windows=self.repeats)["rates"]

    def launch(
        self, driver: str, python: str | Path = sys.executable, variables: Mapping[str, str] = {}, **job: Any
    ) -> Result:
        """Run a script of drivers/ on a job; drivers/meter.py explains the job's keys."""
        folder = self.new_folder()
        job = {"seconds": self.seconds, **job}
        launched = time.time()
        argument = json.dumps(job | {"result": str(folder / "result.json"), "launched": launched})
        with (folder / "log").open("w") as log:
            process = subprocess.run(
                [python, HERE / "drivers" / f"{driver}.py", argument],
                cwd=folder,
                env={**ENVIRONMENT, **variables},
                stdout=log,
                stderr=log,
                timeout=LONGEST_LAUNCH_SECONDS,
            )
        if process.returncode:
            raise subprocess.SubprocessError(f"{driver} failed:\n{(folder / 'log').read_text()[-3000:]}")
        result = json.loads((folder / "result.json").read_text()) | {"exit_seconds": time.time() - launched}
        for warning in result.get("warnings", ()):
            print(f"{driver} warned: {warning}", file=sys.stderr)
        self.launches.append({"driver": driver, "job": job, **result})
        return result
