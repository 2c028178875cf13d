"""Recorded episodes as a NumPy archive: plain arrays and one JSON header, with no pickle and no code.

Episodes lie end to end. Axes: S steps of all episodes, N agent slots, n slots of one kind.
"""

import json
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ...experiment.errors import InputError
from ...pettingzoo_envs.spec import GameSpec
from ...pettingzoo_envs.team_env import Arrays, View
from ...rl.memory_use import usable_memory

FORMAT = 1
MASKS = ("acts", "talks", "alive", "first")
ENDS = ("terminated", "truncated")
OPTIONAL = ("positions", "task", "state")
MEMORY_SHARE = 0.4  # of this machine's, for the unpacked arrays


@dataclass(frozen=True)
class Header:
    spec: GameSpec
    config: dict[str, Any]  # the sections env, teams and algo of the run that played
    lengths: np.ndarray  # int64: each episode's steps

    @classmethod
    def read(cls, path: Path) -> "Header":
        with _archive(path) as archive:
            header = json.loads(archive["header"].tobytes())
            if header["format"] > FORMAT:
                raise InputError(f"{path} has format {header['format']}, which needs a newer Huddle.")
            lengths = archive["lengths"].astype(np.int64, casting="same_kind")
            if lengths.ndim != 1 or lengths.min() < 1:
                raise ValueError("its episodes' lengths are not positive numbers")
            config = {key: dict(header["config"][key]) for key in ("env", "teams", "algo")}
            # Only who is in which team: a model's name would make the file choose code to run.
            config["teams"] = {name: {"agents": team["agents"]} for name, team in config["teams"].items()}
            return cls(GameSpec.from_json(header["game"]), config, lengths)


@dataclass(frozen=True)
class Recording:
    header: Header
    arrays: Arrays  # as `array_shapes` lists them

    @classmethod
    def read(cls, path: Path) -> "Recording":
        header = Header.read(path)
        with _archive(path) as archive:
            check_size(sum(entry.file_size for entry in archive.zip.infolist()), str(path))
            arrays, steps = {}, int(header.lengths.sum())
            for name, (shape, dtype) in array_shapes(header.spec).items():
                if name == "state" and name not in archive:  # only a central critic asks for it
                    continue
                array = arrays[name] = archive[name].astype(dtype, casting="same_kind", copy=False)
                if array.shape != (steps, *shape):
                    raise ValueError(f"{name} has the shape {array.shape}, not {(steps, *shape)}")
            _check_values(header.spec, arrays)
        return cls(header, arrays)

    def write(self, path: Path) -> None:
        header = {"format": FORMAT, "game": self.header.spec.to_json(), "config": self.header.config}
        text = np.frombuffer(json.dumps(header).encode(), np.uint8)
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for name, array in {"header": text, "lengths": self.header.lengths, **self.arrays}.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
                    np.lib.format.write_array(file, array, allow_pickle=False)

    def view(self) -> View:
        """Every step at once, as if each were a game of its own."""
        arrays, kinds = self.arrays, self.header.spec.kinds
        return View(
            {k.name: {p: arrays[f"observation/{k.name}/{p}"] for p in k.observation_parts} for k in kinds},
            action_masks={kind.name: arrays[f"legal/{kind.name}"] for kind in kinds if kind.has_action_masks},
            **{name: arrays[name] for name in (*MASKS, *OPTIONAL) if name in arrays},
        )


def view_arrays(spec: GameSpec, view: View) -> Arrays:
    """The inverse of `Recording.view`."""
    arrays = {name: getattr(view, name) for name in (*MASKS, *OPTIONAL)}
    for kind in spec.kinds:
        arrays |= {f"observation/{kind.name}/{part}": a for part, a in view.observations[kind.name].items()}
        arrays[f"legal/{kind.name}"] = (view.action_masks or {}).get(kind.name)
    return {name: arrays[name] for name in array_shapes(spec) if arrays.get(name) is not None}


def array_shapes(spec: GameSpec) -> dict[str, tuple[tuple[int, ...], str]]:
    """Name -> (shape after S, dtype)."""
    slots = len(spec.agents)
    shapes = dict.fromkeys((*MASKS, *ENDS), ((slots,), "bool")) | {"rewards": ((slots,), "float32")}
    possible = {
        "positions": (spec.has_positions, (slots, 2), "float32"),
        "task": (spec.tasks, (slots,), "int64"),
        "state": (spec.state_size, (spec.state_size,), "float32"),
    }
    for kind in spec.kinds:
        n, discrete, continuous = len(kind.slots), kind.discrete_actions, kind.continuous_actions
        for part, (shape, dtype) in kind.observation_parts.items():
            possible[f"observation/{kind.name}/{part}"] = True, (n, *shape), dtype
        possible[f"legal/{kind.name}"] = kind.has_action_masks, (n, sum(discrete)), "bool"
        possible[f"action/{kind.name}/discrete"] = discrete, (n, len(discrete)), "int64"
        possible[f"action/{kind.name}/continuous"] = continuous, (n, continuous), "float32"
    return shapes | {name: (shape, dtype) for name, (exists, shape, dtype) in possible.items() if exists}


def check_size(size: int, what: str) -> None:
    if size > (most := MEMORY_SHARE * usable_memory()):
        raise InputError(
            f"{what} takes {size / 2**30:,.1f} GB unpacked, and the limit is {most / 2**30:.1f} GB, "
            f"{MEMORY_SHARE:.0%} of this machine's memory. Record fewer episodes."
        )


def _check_values(spec: GameSpec, arrays: Arrays) -> None:
    for name, array in arrays.items():
        if array.dtype.kind == "f" and not np.isfinite(array).all():
            raise ValueError(f"{name} holds numbers that are not finite")
    for kind in (kind for kind in spec.kinds if kind.discrete_actions):
        actions, sizes = arrays[f"action/{kind.name}/discrete"], np.array(kind.discrete_actions)
        if ((actions < 0) | (actions >= sizes)).any():
            raise ValueError(f"an action of {kind.name} lies outside its space")
        if kind.has_action_masks:
            legal = np.take_along_axis(arrays[f"legal/{kind.name}"], actions + sizes.cumsum() - sizes, 2)
            if not legal[arrays["acts"][:, kind.slots]].all():
                raise ValueError(f"an action of {kind.name} is one that its mask forbids")


@contextmanager
def _archive(path: Path) -> Iterator[Any]:
    advice = "`huddle record RUN -o FILE` makes one."
    if not zipfile.is_zipfile(path):
        what = "is a folder, not" if path.is_dir() else "is cut short, or is not"
        raise InputError(f"{path} {what} a file of recorded episodes. {advice}")
    try:
        with np.load(path, allow_pickle=False) as archive:
            if "header" not in archive:
                raise InputError(f"{path} is an archive, but not one of recorded episodes. {advice}")
            yield archive
    except InputError:
        raise
    except (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        LookupError,
        MemoryError,
        TypeError,
        ValueError,
    ) as error:
        raise InputError(f"The recording {path} is damaged: {str(error).strip(chr(39))}.") from None
