"""A thread for each core. Torch, Numba and compiled modules all release Python's lock while they work.

Giving each thread its own games and its own rows keeps them in its core's cache. That is faster than torch's
threads, which split every small operation, and it does not collapse when other programs want the cores.
"""

import ctypes
import platform
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, contextmanager
from functools import cache

import torch

# glibc's M_TRIM_THRESHOLD, M_TOP_PAD and M_MMAP_THRESHOLD.
MALLOC_OPTIONS = {-1: 256 << 20, -2: 64 << 20, -3: 32 << 20}


class Threads:
    def __init__(self, count: int) -> None:
        self.count = count
        keep_freed_memory()
        self._pool = ThreadPoolExecutor(max(1, count - 1), "huddle", torch.set_num_threads, (1,))

    def map[Item, Result](self, function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """The results in the order of `items`. The calling thread does a share of the work."""
        count = min(self.count, len(items))
        results: list = [None] * len(items)

        def work(share: int) -> None:
            results[share::count] = [function(item) for item in items[share::count]]

        others = [self._pool.submit(work, share) for share in range(1, count)]
        try:
            if items:
                work(0)
        finally:
            wait(others)
        for future in others:
            future.result()  # raises what the thread raised
        return results

    def close(self) -> None:
        self._pool.shutdown()


@contextmanager
def torch_threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def single_threaded_torch() -> AbstractContextManager[None]:
    return torch_threads(1)


@cache
def keep_freed_memory() -> None:
    """glibc would return each chunk's activations to the system, and fault them in again for the next."""
    if platform.libc_ver()[0] == "glibc":
        for option, size in MALLOC_OPTIONS.items():
            ctypes.CDLL(None).mallopt(option, size)
