"""Ctrl-C and SIGTERM as a request to stop, which the training loop honours once it has saved."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class Interrupted(KeyboardInterrupt):
    """The run has saved and stopped on request. Like Ctrl-C itself, it passes through `except Exception`."""


@dataclass
class StopRequest:
    requested: bool = False


@contextmanager
def catch_interrupts() -> Iterator[StopRequest]:
    """Within the block the signals only set `requested`, and a second Ctrl-C raises KeyboardInterrupt.

    Python gives signals to the main thread alone, so in any other thread `requested` stays False.
    """
    stop = StopRequest()

    def handle(number: int, _frame: object) -> None:
        if stop.requested and number == signal.SIGINT:
            raise KeyboardInterrupt
        stop.requested = True
        if number == signal.SIGINT:
            with suppress(OSError):  # not `print`, which the signal may have interrupted
                os.write(2, b"\nSaving as soon as this iteration ends. Ctrl-C again exits without saving.\n")

    with keep_signal_handlers():
        if threading.current_thread() is threading.main_thread():
            for number in STOP_SIGNALS:
                signal.signal(number, handle)
        yield stop


@contextmanager
def keep_signal_handlers() -> Iterator[None]:
    """Afterwards, put back the handlers that the block has replaced, as `ray.init` does with SIGTERM's."""
    handlers = {number: signal.getsignal(number) for number in STOP_SIGNALS}
    try:
        yield
    finally:
        if threading.current_thread() is threading.main_thread():
            for number, handler in handlers.items():
                signal.signal(number, signal.SIG_DFL if handler is None else handler)
