"""Writes a run's policy as files that play without Huddle, Ray or torch. See docs/export.md."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import safetensors.numpy

from ..experiment.errors import InputError
from ..experiment.extras import require
from ..experiment.run_folder import DESKTOP_LITTER
from ..experiment.storage import Storage
from .export_description import describe, readable
from .saved import SavedTeams

DESCRIPTION = "export.json"


def export_policy(run: str | Path, out: str | Path, team: str | None = None) -> dict[str, Any]:
    """Export a run's newest policy, of all its teams or of one, to a new or empty folder or bucket URI.

    Returns the content of export.json.
    """
    saved = SavedTeams.load(run)
    teams = list(saved.teams.values()) if team is None else [saved.team(team)]
    target = Storage(out)
    _refuse_if_used(target)
    require("export", "onnx", "onnxscript", "onnxruntime")
    from .export_team import export_team
    from .threads import single_threaded_torch

    with single_threaded_torch():
        exports = [export_team(saved, each) for each in teams]
    description = describe(saved, exports)
    contents = {}
    for export, described in zip(exports, description["teams"].values(), strict=True):
        contents[described["graph"]] = export.graph
        contents[described["weights"]] = safetensors.numpy.save(export.weights)
    contents["onnx_policy.py"] = Path(__file__).with_name("export_player.py").read_bytes()
    contents["README.txt"] = readable(description).encode()
    # Last, since this is what makes the folder an export.
    contents[DESCRIPTION] = json.dumps(description, indent=1, allow_nan=False).encode()
    _write_all(target, contents)
    return description


def _refuse_if_used(target: Storage) -> None:
    try:
        if target.is_file():
            raise InputError(f"{target.path} is a file. An export needs a new or empty folder.")
        if names := set(target.children()) - DESKTOP_LITTER:
            raise InputError(
                f"{target.path} is not empty (it holds {min(names)}). Choose a new or empty folder."
            )
        if target.local is not None:
            nearest = next(folder for folder in (target.local, *target.local.parents) if folder.exists())
            if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
                raise OSError(f"{nearest} is not a folder that you may write to.")
    except OSError as error:
        raise InputError(f"Cannot export to {target.path}: {error}") from None


def _write_all(target: Storage, contents: dict[str, bytes]) -> None:
    """All of the files, or none."""
    _refuse_if_used(target)  # something may have come since the first look
    try:
        for name, content in contents.items():
            target.write(name, content)
    except BaseException as error:
        for name in contents:
            with suppress(OSError):
                target.remove(name)
        if isinstance(error, OSError):
            raise InputError(f"Cannot export to {target.path}: {error}") from None
        raise
