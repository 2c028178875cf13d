"""From the paths that a user gives to the runs in them."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from ...cluster.sweeps.folder import DEFINITION, TRIALS, read_trials
from ...experiment import checkpoints, metrics_log
from ...experiment.errors import InputError
from ...experiment.run_folder import CONFIG, RunFolder
from ...experiment.storage import Storage
from ..run_record import RunRecord
from ..text import listing, natural_order, plural, printable, shortened

MAX_RUNS = 10_000
MAX_ENTRIES = 200_000  # files and folders looked at in the search
MAX_DEPTH = 8


def find_runs(paths: Sequence[str | Path]) -> tuple[list[RunRecord], list[str]]:
    """The runs that can be read, in runs, sweeps and folders of them, and a warning for each that cannot."""
    search = _Search()
    for path in paths:
        search.add(Storage(path), os.fspath(path))
    runs = []
    names = _short_names(list(search.runs))
    for path in sorted(search.runs, key=natural_order):
        try:
            runs.append(RunRecord.read(path, names[path]))
        except (InputError, OSError) as error:
            reason = str(error).replace(path.partition("?")[0], names[path])
            search.warnings.append(printable(f"{names[path]} is left out: {reason}"))
    if not runs:
        given = printable(listing([os.fspath(path) for path in paths]))
        raise InputError("\n".join([f"There is no run to report on in {given}.", *search.warnings[:5]]))
    return runs, search.warnings


class _Search:
    def __init__(self) -> None:
        self.runs: set[str] = set()
        self.warnings: list[str] = []
        self._seen: set[str] = set()

    def add(self, place: Storage, given: str) -> None:
        try:
            if not place.exists():
                RunFolder.open(given)  # refuses, and names the nearest run
        except OSError as error:
            raise InputError(f"Cannot read {given}: {error}") from None
        seen_before = place.path in self._seen
        found = list(self._walk(place, 0))
        if not found and not seen_before and not any(run.startswith(place.path + "/") for run in self.runs):
            inside = place.local and RunFolder.exists(place.local.parent)
            advice = " Give the run's folder, which is the one above it." if inside else ""
            self.warnings.append(printable(f"{place.name} holds no run.{advice}"))
        self.runs.update(found)
        if len(self.runs) > MAX_RUNS:
            raise InputError(f"There are more than {MAX_RUNS:,} runs here, which is the limit for a report.")

    def _walk(self, place: Storage, depth: int) -> Iterator[str]:
        if place.path in self._seen:  # given twice, or reached through a link
            return
        self._seen.add(place.path)
        if len(self._seen) > MAX_ENTRIES:
            raise InputError(
                f"Over {MAX_ENTRIES:,} files were searched. Name the folders that hold the runs."
            )
        try:
            names = [] if place.is_file() else place.children()
            is_run = CONFIG in names and (
                metrics_log.FILE in names or b"\nversions:" in (place.read(CONFIG) or b"")
            )
        except NotADirectoryError:  # a pipe or a socket
            return
        except OSError as error:
            self.warnings.append(printable(f"{place.name} is left out: {error.strerror or error}"))
            return
        if is_run:
            yield place.path
        elif metrics_log.FILE in names and checkpoints.FOLDER in names:
            self.warnings.append(printable(f"{place.name} is left out: it has no {CONFIG}."))
        elif depth < MAX_DEPTH:
            if DEFINITION in names and TRIALS in names:
                self._note_failures(place)
            for name in names:
                if not name.startswith("."):
                    yield from self._walk(Storage(place.path_of(name)), depth + 1)

    def _note_failures(self, sweep: Storage) -> None:
        """A trial that failed may have left no run, and the survivors of its setting then flatter it."""
        try:
            failed = [trial for trial in read_trials(sweep.path) if trial.state == "failed"]
        except (InputError, TypeError):
            self.warnings.append(
                printable(f"{sweep.name} has a damaged record of a trial, which may have failed.")
            )
            return
        if failed:
            names, reason = listing([trial.name for trial in failed]), shortened(failed[0].reason, 200)
            text = f"{plural(len(failed), 'trial')} of {sweep.name} failed ({names}). The first: {reason}"
            self.warnings.append(printable(text))


def _short_names(paths: list[str]) -> dict[str, str]:
    """Each path without the folders that all share, so that a page does not give away where they lie."""
    parts = {path: path.partition("?")[0].rstrip("/").split("/") for path in paths}
    shared = len(os.path.commonprefix([names[:-1] for names in parts.values()])) if parts else 0  # noqa: RUF071
    return {path: "/".join(names[shared:]) for path, names in parts.items()}
