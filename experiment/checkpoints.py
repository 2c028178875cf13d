"""Checkpoints: groups of arrays as safetensors files, one JSON state, and a hash manifest written last."""

import hashlib
import json
import logging
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any
from urllib.parse import quote, unquote

import numpy as np
import safetensors.numpy

from .errors import InputError
from .storage import Storage

log = logging.getLogger(__name__)

FORMAT = 1
FOLDER = "checkpoints"
MANIFEST = "manifest.json"
STATE = "state.json"
SUFFIX = ".safetensors"
# The serial number comes first, so that a second save at one step never overwrites the first.
NAME = re.compile(r"(\d+)-step-\d+")


@dataclass(frozen=True)
class Checkpoint:
    name: str  # its folder under checkpoints/
    step: int
    groups: dict[str, dict[str, np.ndarray]]
    state: dict[str, Any]


class _Damaged(Exception):
    """The message says what is wrong with the checkpoint."""


class Checkpoints:
    """The checkpoints of one run."""

    def __init__(self, storage: Storage, before_write: Callable[[], None]) -> None:
        self._storage = storage
        self._before_write = before_write
        self._sound: set[str] = set()  # written or wholly verified by this process

    def names(self) -> list[str]:
        """Every checkpoint's folder, whole or not, newest first."""
        return sorted(filter(NAME.fullmatch, self._storage.children(FOLDER)), key=_serial, reverse=True)

    def save(
        self,
        step: int,
        groups: Mapping[str, Mapping[str, np.ndarray]],
        state: Mapping[str, Any],
        keep: int = 3,
    ) -> str:
        """Write a checkpoint, then remove all but the newest `keep` sound ones. Returns its name."""
        files = {quote(group, safe="") + SUFFIX: _encode(arrays) for group, arrays in groups.items()}
        record = {"step": int(step), "files": list(files), "state": state}
        files[STATE] = json.dumps(record, default=lambda value: value.tolist()).encode()
        manifest = {"format": FORMAT, "sha256": {file: _hash(content) for file, content in files.items()}}

        self._before_write()
        earlier = self.names()
        name = f"{_serial(earlier[0]) + 1 if earlier else 1:06d}-step-{int(step)}"
        for file, content in files.items():
            self._storage.write(f"{FOLDER}/{name}/{file}", content)
        self._before_write()
        self._storage.write(f"{FOLDER}/{name}/{MANIFEST}", json.dumps(manifest, indent=1).encode())
        self._sound.add(name)
        self._prune(earlier, keep - 1)
        return name

    def load(self, groups: Sequence[str] = ("*",)) -> Checkpoint | None:
        """The newest checkpoint that verifies, or None if none was ever completed.

        Only the groups that match a pattern in `groups`, such as "weights*", are read and verified.
        """
        names = self.names()
        faults = []
        for name in names:
            try:
                checkpoint = self._read(name, groups)
            except _Damaged as fault:
                faults.append(f"{name} is damaged or incomplete ({fault})")
                continue
            for fault in faults:
                log.warning("Checkpoint %s. Falling back to %s.", fault, name)
            return checkpoint
        if self.names() != names:  # the run's writer saved and pruned meanwhile
            return self.load(groups)
        if any(self._storage.exists(f"{FOLDER}/{name}/{MANIFEST}") for name in names):
            raise InputError(f"The run {self._storage.path} has no sound checkpoint: {'; '.join(faults)}.")
        return None

    def _read(self, name: str, patterns: Sequence[str]) -> Checkpoint:
        hashes = self._read_manifest(name)

        def verified(file: str) -> bytes:
            content = self._storage.read(f"{FOLDER}/{name}/{file}")
            if content is None:
                raise _Damaged(f"{file} is missing")
            if _hash(content) != hashes.get(file):
                raise _Damaged(f"{file} does not match its hash")
            return content

        record = json.loads(verified(STATE))
        groups = {}
        for file in record["files"]:
            group = unquote(file.removesuffix(SUFFIX))
            if any(group == pattern or fnmatchcase(group, pattern) for pattern in patterns):
                groups[group] = safetensors.numpy.load(verified(file))
        return Checkpoint(name, record["step"], groups, record["state"])

    def _read_manifest(self, name: str) -> dict[str, str]:
        try:
            manifest = json.loads(self._storage.read(f"{FOLDER}/{name}/{MANIFEST}") or b"")
            if manifest["format"] <= FORMAT:
                return dict(manifest["sha256"])
        except (ValueError, KeyError, TypeError):
            raise _Damaged(f"{MANIFEST} is missing or unreadable") from None
        raise InputError(
            f"Checkpoint {name} of {self._storage.path} has format {manifest['format']}, but this version "
            f"of Huddle reads formats up to {FORMAT}. Upgrade Huddle."
        )

    def _prune(self, names: list[str], keep: int) -> None:
        for name in names:
            if keep > 0 and self._is_sound(name):
                keep -= 1
            else:
                self._storage.remove(f"{FOLDER}/{name}")

    def _is_sound(self, name: str) -> bool:
        if name not in self._sound:
            try:
                self._read(name, ["*"])
            except _Damaged:
                return False
            self._sound.add(name)
        return True


def _encode(arrays: Mapping[str, np.ndarray]) -> bytes:
    # safetensors writes an array's memory as it lies, which would scramble a transposed view.
    return safetensors.numpy.save({name: np.asarray(array, order="C") for name, array in arrays.items()})


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _serial(name: str) -> int:
    return int(name.partition("-")[0])
