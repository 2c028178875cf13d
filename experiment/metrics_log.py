"""metrics.jsonl: one JSON object a line, in the order of training."""

import json
import math
import os
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from .storage import Storage

FILE = "metrics.jsonl"
UPLOAD_SECONDS = 10.0


def plain(value: Any) -> Any:
    """`value` as strict JSON allows it: NumPy numbers become Python's, and NaN and infinity become None."""
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if hasattr(value, "tolist"):
        return plain(value.tolist())
    return None if isinstance(value, float) and not math.isfinite(value) else value


class MetricsLog:
    """Appends on a disk. A bucket cannot append, so there the whole file is uploaded from time to time."""

    def __init__(self, storage: Storage, check_lease: Callable[[], None]) -> None:
        self._storage = storage
        self._check_lease = check_lease
        self._unsent: list[bytes] = []
        self._sent: bytes | None = None
        self._uploaded = -math.inf

    def read(self) -> list[dict[str, Any]]:
        """All whole rows. A line torn by a crash is left out."""
        rows = []
        for line in (self._storage.read(FILE) or b"").splitlines() + self._unsent:
            with suppress(ValueError):
                rows.append(json.loads(line))
        return [row for row in rows if isinstance(row, dict)]

    def cut_back(self, step_key: str, step: int) -> None:
        """Drop the rows after `step`, where training goes on, since it will write them again."""
        self._check_lease()
        content = b"".join(_line(row) for row in self.read() if step and row.get(step_key, 0) <= step)
        self._storage.write(FILE, content)
        self._sent, self._unsent = content, []

    def append(self, row: Mapping[str, Any]) -> None:
        self._check_lease()
        if self._storage.local:
            with (self._storage.local / FILE).open("ab") as file:
                file.write(_line(row))
            return
        self._unsent.append(_line(row))
        if time.monotonic() - self._uploaded > UPLOAD_SECONDS:
            self.flush()

    def flush(self) -> None:
        """Make every row so far durable."""
        self._check_lease()
        if self._storage.local:
            with (self._storage.local / FILE).open("ab") as file:
                os.fsync(file.fileno())
        elif self._unsent:
            earlier = self._storage.read(FILE) or b"" if self._sent is None else self._sent
            content = earlier + b"".join(self._unsent)
            self._storage.write(FILE, content)
            self._sent, self._unsent, self._uploaded = content, [], time.monotonic()


def _line(row: Mapping[str, Any]) -> bytes:
    return json.dumps(plain(row)).encode() + b"\n"
