"""Feeds a GPU without waiting for it: pinned transfers, and a CUDA graph for each shape of minibatch."""

import logging
from collections.abc import Callable
from itertools import accumulate

import numpy as np
import torch
from torch import Tensor

from ..models.team import Columns
from ..pettingzoo_envs.team_env import Arrays
from .minibatches import Chunk
from .threads import Threads

log = logging.getLogger(__name__)


class DeviceBatch:
    """Columns that keep their addresses on the GPU from one batch to the next, as a graph needs."""

    def __init__(self, device: torch.device, threads: Threads) -> None:
        self.device, self.threads = device, threads
        self.columns: Columns = {}
        self._pinned: Columns = {}

    def load(self, blocks: list[Arrays]) -> Columns:
        """Join the blocks along axis 0. The GPU must have finished with the batch before."""
        ends = list(accumulate(len(next(iter(block.values()))) for block in blocks))
        if not self.columns:
            for name, array in blocks[0].items():
                dtype = torch.from_numpy(np.empty(0, array.dtype)).dtype
                self._pinned[name] = torch.empty((ends[-1], *array.shape[1:]), dtype=dtype, pin_memory=True)
                self.columns[name] = torch.empty_like(self._pinned[name], device=self.device)

        def send(number: int) -> None:
            for name, array in blocks[number].items():
                rows = slice(ends[number] - len(array), ends[number])
                pinned = self._pinned[name][rows]
                np.copyto(pinned.numpy(), array)
                self.columns[name][rows].copy_(pinned, non_blocking=True)

        self.threads.map(send, range(len(blocks)))
        return self.columns


class Graphed:
    """`work(chunk)`, recorded once for each size of chunk and then replayed as one launch.

    Everything else that `work` reads must stay at its address. A result lasts until the next call.
    """

    def __init__(self, work: Callable[[Chunk], Tensor]) -> None:
        self.work = work
        self.enabled = True
        self._graphs: dict[int, tuple[torch.cuda.CUDAGraph, Tensor, Tensor]] = {}
        self._pool = torch.cuda.graph_pool_handle()

    def __call__(self, chunk: Chunk) -> Tensor:
        size = len(chunk.rows)
        if self.enabled and size not in self._graphs:
            try:
                self._graphs[size] = self._record(chunk._replace(rows=chunk.rows.clone()))
            except RuntimeError as error:  # such as a model that reads a tensor's content on the host
                reason = str(error).strip().partition("\n")[0][:200]
                log.warning("Training without CUDA graphs, which is slower: %s", reason)
                self.enabled = False
        if not self.enabled:
            return self.work(chunk)
        graph, rows, result = self._graphs[size]
        rows.copy_(chunk.rows)
        graph.replay()
        return result

    def _record(self, chunk: Chunk) -> tuple[torch.cuda.CUDAGraph, Tensor, Tensor]:
        graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            self.work(chunk)  # libraries set themselves up at their first call, which cannot be recorded
            with torch.cuda.graph(graph, self._pool, stream, capture_error_mode="thread_local"):
                result = self.work(chunk)
        torch.cuda.current_stream().wait_stream(stream)
        return graph, chunk.rows, result
