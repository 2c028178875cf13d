"""Cuts a batch into minibatches, and each of those into chunks that fit a core's cache."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..models.team import Columns, is_per_team

CHUNK_AGENTS = 6144  # in one call of a layer; fewer would waste time on the calls themselves
RECURRENT_CHUNK_AGENTS = 768  # a recurrent chunk holds that many for each of its steps
CHUNK_OBSERVATIONS = 1 << 22  # numbers; bounds a chunk of images
LEAST_SHARED = 1024  # agent steps in a minibatch; fewer are not worth a second thread
GPU_FACTOR = 64  # a GPU's chunks are this much larger
WIDTHS = 16  # packed chunks come in at most this many widths, since each new shape costs a set-up
PACK_BELOW = 0.7  # of the slots in use
LEAST_GROUPS = 256  # in a minibatch; beyond that, up to 8 neighbouring steps are shuffled as one


def to_device(array: np.ndarray, device: torch.device) -> Tensor:
    return torch.from_numpy(array).to(device)


class Chunk(NamedTuple):
    rows: Tensor  # [S]
    slots: Tensor | None = None  # [S, n]: the slots to keep of each row
    group: int = 1  # `rows` counts groups of this many rows, which are far cheaper to fetch

    def of(self, batch: Columns) -> Columns:
        """[R, L, N, ...] -> [S, L, n, ...]."""
        chunk, cells = {}, {}  # cells: for each L, the chunk's places among a column's R * L * N
        for name, column in batch.items():
            if self.slots is None or is_per_team(name):
                chunk[name] = column.unflatten(0, (-1, self.group)).index_select(0, self.rows).flatten(0, 1)
                continue
            steps, size = column.shape[1:3]
            if steps not in cells:
                frames = self.rows.view(-1, 1) * steps + torch.arange(steps, device=column.device)  # [S, L]
                cells[steps] = (frames.unsqueeze(2) * size + self.slots.unsqueeze(1)).flatten()
            picked = column.flatten(0, 2).index_select(0, cells[steps])
            chunk[name] = picked.view(len(self.rows), steps, -1, *column.shape[3:])
        return chunk


class Minibatches:
    """A GPU gets one share, and keeps empty slots: few shapes matter more to it than wasted products."""

    def __init__(self, batch: Columns, count: int, threads: int, *, may_pack: bool) -> None:
        self.count, self.device = count, batch["alive"].device
        on_cpu = self.device.type == "cpu"
        self.threads = threads if on_cpu else 1
        self.rows, self.steps, self.slots = batch["alive"].shape
        per_row = sum(column[0].numel() for name, column in batch.items() if name.startswith("observation/"))
        agents = CHUNK_AGENTS if self.steps == 1 else RECURRENT_CHUNK_AGENTS
        self.chunk_rows = min(agents / self.slots, CHUNK_OBSERVATIONS / per_row) * (
            1 if on_cpu else GPU_FACTOR
        )
        self.is_worth_sharing = (
            self.rows / count * max(self.steps * self.slots, per_row / 256) >= LEAST_SHARED
        )
        self.slot_order = self.used = None
        if may_pack and on_cpu:
            # Each row's slots with those in use first, so that a chunk of quiet rows can drop the rest.
            used = batch["alive"].numpy().any(1)  # [R, N]
            if used.mean() < PACK_BELOW:
                self.slot_order, self.used = np.argsort(~used, axis=1, kind="stable"), used.sum(1)
        self.group = 1
        if self.used is None and self.steps == 1:
            affordable = max(1, min(8, self.rows // count // LEAST_GROUPS))
            self.group = math.gcd(self.rows, 2 ** (affordable.bit_length() - 1))

    def shuffled(self, random: np.random.Generator) -> Iterator[list[list[Chunk]]]:
        """One epoch. Each minibatch is a list of chunks for each thread; it is empty if rows ran out."""
        threads = self.threads if self.is_worth_sharing else 1
        for rows in np.array_split(random.permutation(self.rows // self.group), self.count):
            if self.used is not None:
                rows = rows[np.argsort(self.used[rows], kind="stable")]
            pieces = min(len(rows), threads * math.ceil(len(rows) * self.group / self.chunk_rows / threads))
            shares: list[list[Chunk]] = [[] for _ in range(min(threads, pieces))]
            for number, chunk in enumerate(np.array_split(rows, pieces) if pieces else ()):
                turn, thread = divmod(number, threads)  # there and back, which evens out narrow and wide
                shares[~thread if turn % 2 else thread].append(self._chunk(chunk))
            yield shares

    def _chunk(self, rows: np.ndarray) -> Chunk:
        parts = [rows]
        if self.slot_order is not None and self.used is not None:
            step = math.ceil(self.slots / WIDTHS)
            width = step * math.ceil(max(1, self.used[rows[-1]]) / step)
            if width < self.slots:
                parts.append(self.slot_order[rows, :width])
        return Chunk(*(to_device(part, self.device) for part in parts), group=self.group)
