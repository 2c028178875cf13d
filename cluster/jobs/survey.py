"""The helper job behind `huddle doctor`: what each node has. It runs even where packages are missing."""

import platform
import uuid
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module, metadata
from importlib.util import find_spec
from typing import Any

from ...rl.nodes import live_nodes, on_each_node
from .on_node import answer, read_request

# What training imports, by import name.
REQUIRED = ("ray", "torch", "numpy", "numba", "pettingzoo", "gymnasium", "safetensors", "pyarrow", "scipy")
REQUIRED += ("pydantic", "omegaconf", "typer", "rich", "psutil", "wandb")


def survey_machine(packages: Sequence[str]) -> dict[str, Any]:
    """Versions, missing packages and the W&B key's presence, never the key itself."""
    missing = {name: "not installed" for name in REQUIRED if find_spec(name) is None}
    for name in packages:
        try:
            import_module(name)
        except Exception as error:  # a package may fail in any way as it loads
            missing[name] = str(error)
    versions = {"python": platform.python_version()}
    for name in REQUIRED:
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    has_key = False
    with suppress(ImportError, ValueError):
        from ...experiment.tracking import has_wandb_key

        has_key = has_wandb_key()
    return {"versions": versions, "missing": missing, "wandb_key": has_key}


def cuda_devices() -> int:
    import torch

    return torch.cuda.device_count() if torch.cuda.is_available() else 0


def unshared(place: str) -> dict[str, str]:
    """The nodes that do not share the folder `place` with this process, each with the reason."""
    from ...experiment.storage import Storage

    folder = f".huddle-probe-{uuid.uuid4().hex}"

    def look() -> None:
        storage = Storage(place)
        if not storage.exists(f"{folder}/head"):
            raise FileNotFoundError("it does not see a file that the head has just written there")
        storage.write(f"{folder}/{uuid.uuid4().hex}", b"")

    try:
        storage = Storage(place)
        storage.write(f"{folder}/head", b"")
    except (OSError, ValueError) as error:
        return {"the head": str(error)}
    try:
        answers = on_each_node(look, live_nodes())
    finally:
        storage.remove(folder)
    return {str(node): str(error) for node, error in answers.items() if error}


def main() -> None:
    import ray

    request = read_request()
    nodes = live_nodes()
    reports = on_each_node(lambda: survey_machine(request["packages"]), nodes)
    cuda = on_each_node(cuda_devices, [node for node in nodes if node.free.get("GPU", 0) >= 1], gpus=1)
    head = ray.get_runtime_context().get_node_id()
    found = []
    for node, report in reports.items():
        report = {"error": str(report)} if isinstance(report, Exception) else report
        report |= {"name": str(node), "resources": node.describe(), "head": node.id == head}
        found.append(
            report | {"no_cuda": node in cuda and not (isinstance(count := cuda[node], int) and count)}
        )
    storage = {}
    for place in request["storage"]:
        try:
            storage[place] = unshared(place)
        except ImportError as error:
            storage[place] = {"the head": str(error)}
    answer({"nodes": found, "storage": storage})


if __name__ == "__main__":
    main()
