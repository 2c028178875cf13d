"""Feeds a GPU without waiting for it: pinned transfers, and a CUDA graph for each size of chunk."""

import logging
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from ..models.team import Columns
from .minibatches import Chunk

log = logging.getLogger(__name__)

Work = Callable[[Columns, Chunk], Tensor]


def joined_on(device: torch.device, parts: Sequence[np.ndarray]) -> Tensor:
    """The parts, joined along axis 0."""
    if device.type == "cpu":
        return torch.from_numpy(np.concatenate(parts))
    shape = (sum(map(len, parts)), *parts[0].shape[1:])
    pinned = torch.empty(shape, dtype=torch.from_numpy(parts[0][:0].copy()).dtype, pin_memory=True)
    np.concatenate(parts, out=pinned.numpy())
    return pinned.to(device, non_blocking=True)


class Graphed:
    """`work(batch, chunk)`, recorded once for each size of chunk and then replayed as one launch.

    A graph reads fixed addresses, so each new batch is copied over the first. Their shapes must agree.
    """

    def __init__(self, work: Work) -> None:
        self.work = work
        self.enabled = True
        self._held: Columns = {}
        self._latest: Columns | None = None
        self._graphs: dict[int, tuple[torch.cuda.CUDAGraph, Tensor, Tensor]] = {}
        self._pool = torch.cuda.graph_pool_handle()

    def __call__(self, batch: Columns, chunk: Chunk) -> Tensor:
        if batch is not self._latest:
            self._latest, self._held = batch, self._held or batch
            for name, column in batch.items():
                self._held[name].copy_(column)
        size = len(chunk.rows)
        if self.enabled and size not in self._graphs:
            try:
                self._graphs[size] = self._record(chunk._replace(rows=chunk.rows.clone()))
            except RuntimeError as error:  # such as a model that reads a tensor's content on the host
                reason = str(error).strip().partition("\n")[0][:200]
                log.warning("Training without CUDA graphs, which is slower: %s", reason)
                self.enabled = False
        if not self.enabled:
            return self.work(batch, chunk)
        graph, rows, result = self._graphs[size]
        rows.copy_(chunk.rows)
        graph.replay()
        return result.clone()

    def _record(self, chunk: Chunk) -> tuple[torch.cuda.CUDAGraph, Tensor, Tensor]:
        graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            self.work(self._held, chunk)  # a library's first call sets it up, which cannot be recorded
            with torch.cuda.graph(graph, self._pool, stream, capture_error_mode="thread_local"):
                result = self.work(self._held, chunk)
        torch.cuda.current_stream().wait_stream(stream)
        return graph, chunk.rows, result
