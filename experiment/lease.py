"""The right to write a run, which one process holds at a time and which ends when that process dies.

Buckets have no locks. So a contender writes a claim under a name of its own and then lists the claims: of
two contenders at least one sees the other, and steps back. The holder rewrites its claim as a heartbeat.
"""

import json
import logging
import os
import random
import socket
import threading
import time
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from .errors import InputError, RunError
from .storage import Storage

log = logging.getLogger(__name__)

FOLDER = ".lease"
HEARTBEAT_SECONDS = 2.0
EXPIRY_SECONDS = 20.0
MAX_CLOCK_SKEW_SECONDS = 600.0


class LeaseLost(RunError):
    """Another process has taken the run over."""


class Lease:
    """Held from construction until `release`. Raises InputError if a live process holds it."""

    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self._lock = threading.Lock()
        self._released = threading.Event()
        self._lost = False
        self._renewed = 0.0
        self._name = ""
        while not self._try_to_claim():
            time.sleep(random.SystemRandom().uniform(0.01, 0.3))  # leaves the seeded generator alone
        threading.Thread(target=self._beat, name="lease", daemon=True).start()

    def check(self) -> None:
        """Call before each write. After a pause or an outage it makes sure that nobody has taken over."""
        if abs(time.time() - self._renewed) > EXPIRY_SECONDS / 2:
            self._renew()
        if self._lost or self._released.is_set():
            raise LeaseLost(
                f"This process no longer holds the run {self._storage.path}, so it stops writing."
            )

    def release(self) -> None:
        with self._lock, suppress(OSError):  # a claim that cannot be removed expires
            self._released.set()
            self._storage.remove(f"{FOLDER}/{self._name}")

    def _try_to_claim(self) -> bool:
        earlier = self._storage.children(FOLDER)
        for name in earlier:
            self._refuse_if_alive(name)
        self._name = f"{max(map(_generation, earlier), default=0) + 1}-{uuid.uuid4().hex}.json"
        self._write_claim()
        if set(self._storage.children(FOLDER)) - {self._name, *earlier}:
            self._storage.remove(f"{FOLDER}/{self._name}")
            return False
        for name in earlier:
            self._storage.remove(f"{FOLDER}/{name}")
        return True

    def _refuse_if_alive(self, name: str) -> None:
        claim = self._read_claim(name)
        if claim is None:
            return
        if claim["machine"] == _machine():
            alive = _start_of(claim["pid"]) == claim["started"]
        else:
            alive = self._hears_heartbeat(name, claim)
        if alive:
            raise InputError(
                f"The run {self._storage.path} is in use by process {claim['pid']} on {claim['host']}. "
                "Stop that process first, or use another folder."
            )

    def _hears_heartbeat(self, name: str, claim: dict[str, Any]) -> bool:
        """Watch the claim by our own clock, since the other machine's may differ."""
        if time.time() - claim["time"] > EXPIRY_SECONDS + MAX_CLOCK_SKEW_SECONDS:
            return False
        log.info(
            "Waiting up to %.0f s to see whether the writer on %s is alive.", EXPIRY_SECONDS, claim["host"]
        )
        deadline = time.monotonic() + EXPIRY_SECONDS
        while time.monotonic() < deadline:
            time.sleep(HEARTBEAT_SECONDS / 4)
            if (latest := self._read_claim(name)) != claim:
                return latest is not None
        return False

    def _beat(self) -> None:
        while not self._released.wait(HEARTBEAT_SECONDS) and not self._lost:
            with suppress(OSError):  # an outage that lasts is reported by `check`
                self._renew()

    def _renew(self) -> None:
        with self._lock:
            if self._lost or self._released.is_set():
                return
            claims = self._storage.children(FOLDER)
            overtaken = any(_generation(name) > _generation(self._name) for name in claims)
            self._lost = overtaken or self._name not in claims
            if not self._lost:
                self._write_claim()

    def _write_claim(self) -> None:
        now, pid = time.time(), os.getpid()
        claim = {"host": socket.gethostname(), "machine": _machine(), "pid": pid, "started": _start_of(pid)}
        self._storage.write(f"{FOLDER}/{self._name}", json.dumps(claim | {"time": now}).encode())
        self._renewed = now

    def _read_claim(self, name: str) -> dict[str, Any] | None:
        try:
            return json.loads(self._storage.read(f"{FOLDER}/{name}") or b"")
        except ValueError:
            return None


def _generation(name: str) -> int:
    number = name.partition("-")[0]
    return int(number) if number.isdecimal() else 0


def _machine() -> str:
    """Equal for two processes only if a process id means the same to both, which containers make rare."""
    if not psutil.LINUX:
        return f"{socket.gethostname()}/{uuid.getnode()}"
    boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    return f"{socket.gethostname()}/{boot}/{Path('/proc/self/ns/pid').stat().st_ino}"


def _start_of(pid: int) -> float | None:
    """When a live process began, which tells it from a later one with the same id."""
    try:
        process = psutil.Process(pid)
        if process.status() == psutil.STATUS_ZOMBIE:
            return None
        # Linux counts from the boot, whose wall-clock time moves whenever the clock is set.
        return round(process.create_time() - (psutil.boot_time() if psutil.LINUX else 0), 2)
    except psutil.NoSuchProcess:
        return None
