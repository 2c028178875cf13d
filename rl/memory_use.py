"""How much memory a process of the run holds."""

import os
import platform

import psutil


def process_memory() -> dict[str, int]:
    """A name for this process -> its resident bytes. Merging such dicts counts each process once."""
    return {f"{platform.node()}:{os.getpid()}": psutil.Process().memory_info().rss}
