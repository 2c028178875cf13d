"""The versions that a run records."""

import platform
from contextlib import suppress

VERSION = "0.4.0"  # kept in the source, since a job's copy of Huddle has no package metadata

RECORDED_PACKAGES = ("ray", "torch", "numpy", "numba", "pettingzoo", "gymnasium", "wandb")


def versions() -> dict[str, str]:
    from importlib import metadata

    found = {"huddle": VERSION, "python": platform.python_version()}
    for package in RECORDED_PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            found[package] = metadata.version(package)
    return found
