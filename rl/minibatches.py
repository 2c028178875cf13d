"""Cuts a batch into minibatches, and each of those into chunks that fit a core's cache."""

import math
from collections.abc import Iterator

import numpy as np

from ..pettingzoo_envs.team_env import Arrays
from .rollout import Rows

CHUNK_AGENTS = 3072  # in one call of a layer; fewer would waste time on the calls themselves
RECURRENT_CHUNK_AGENTS = 768  # a recurrent chunk holds that many for each of its steps
CHUNK_OBSERVATIONS = 1 << 22  # numbers; bounds a chunk of images
LEAST_SHARED = 1024  # agent steps in a minibatch; fewer are not worth a second thread
GPU_FACTOR = 64  # a GPU's chunks are this much larger
WIDTHS = 16  # packed chunks come in at most this many widths, since each new shape costs a set-up
PACK_BELOW = 0.95  # of the slots in use


class Minibatches:
    def __init__(self, rows: Rows, count: int, threads: int, *, may_pack: bool, on_gpu: bool = False) -> None:
        self.count, self.threads = count, threads
        self.rows, self.steps, self.slots = rows["alive"].shape
        per_row = sum(column[0].size for name, column in rows.items() if name.startswith("observation/"))
        agents = CHUNK_AGENTS if self.steps == 1 else RECURRENT_CHUNK_AGENTS
        self.chunk_rows = min(agents / self.slots, CHUNK_OBSERVATIONS / per_row) * (
            GPU_FACTOR if on_gpu else 1
        )
        self.is_worth_sharing = (
            self.rows / count * max(self.steps * self.slots, per_row / 256) >= LEAST_SHARED
        )
        self.slot_order = self.used = None
        if may_pack:
            # Each row's slots with those in use first, so that a chunk of quiet rows can drop the rest.
            used = rows["alive"].any(1)  # [R, N]
            if used.mean() < PACK_BELOW:
                self.slot_order, self.used = np.argsort(~used, axis=1, kind="stable"), used.sum(1)
            else:
                self.slot_order = np.broadcast_to(np.arange(self.slots), used.shape)

    def shuffled(self, random: np.random.Generator) -> Iterator[list[list[Arrays]]]:
        """One epoch. Each minibatch is a list of chunks for each thread; it is empty if rows ran out."""
        threads = self.threads if self.is_worth_sharing else 1
        for rows in np.array_split(random.permutation(self.rows), self.count):
            if self.used is not None:
                rows = rows[np.argsort(self.used[rows], kind="stable")]
            pieces = min(len(rows), threads * math.ceil(len(rows) / self.chunk_rows / threads))
            shares: list[list[Arrays]] = [[] for _ in range(min(threads, pieces))]
            for number, chunk in enumerate(np.array_split(rows, pieces) if pieces else ()):
                turn, thread = divmod(number, threads)  # there and back, which evens out narrow and wide
                shares[~thread if turn % 2 else thread].append(self._chunk(chunk))
            yield shares

    def _chunk(self, rows: np.ndarray) -> Arrays:
        if self.slot_order is None:
            return {"rows": rows}
        width = self.slots
        if self.used is not None:
            step = math.ceil(self.slots / WIDTHS)
            width = step * math.ceil(max(1, self.used[rows[-1]]) / step)
        return {"rows": rows, "slots": self.slot_order[rows, :width]}
