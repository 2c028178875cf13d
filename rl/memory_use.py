"""How much memory a process of the run holds, and how much it may."""

import os
import platform
from pathlib import Path

import psutil


def process_memory() -> dict[str, int]:
    """A name for this process -> its resident bytes. Merging such dicts counts each process once."""
    return {f"{platform.node()}:{os.getpid()}": psutil.Process().memory_info().rss}


def usable_memory() -> int:
    """The machine's bytes, within its container's limit."""
    files = [
        Path("/sys/fs/cgroup", name) for name in ("memory.max", "memory/memory.limit_in_bytes")
    ]  # v2, v1
    limits = [text for file in files if file.exists() and (text := file.read_text().strip()).isdigit()]
    return min([psutil.virtual_memory().total, *map(int, limits)])
