"""Finds the files of TrackML events, in a folder or a zip."""

import logging
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import BadZipFile, ZipFile

from ...experiment.errors import InputError
from ..data_source import files_in
from .config import EventsConfig

log = logging.getLogger(__name__)

FILE = re.compile(
    r"(.*?)[-_]?(hits|truth|particles)\.(parquet|(csv|tsv|txt)(\.gz|\.bz2|\.zst)?)", re.IGNORECASE
)
EXPECTED = (
    "An event is EVENT-hits.csv, EVENT-truth.csv and EVENT-particles.csv, plain or gzipped, as the TrackML "
    "challenge published them (kaggle.com/c/trackml-particle-identification)."
)
MAX_EVENT_BYTES = 2 << 30

Event = dict[str, Path]  # its files, as "hits", "truth" and "particles"


def find_events(data: Path, config: EventsConfig) -> list[Event]:
    """The labelled events in a folder and those below it, or the one that a file belongs to."""
    if data.is_dir():
        found = _by_event(files_in(data))
    elif FILE.fullmatch(data.name):
        found = {data: event_of(data)}
    elif data.suffix.lower() == ".zip":
        with _opened(data) as archive:
            found = _by_event(data / name for name in sorted(archive.namelist()) if name[:1] != "/")
    else:
        raise InputError(f"{data} is no event's file, and no zip of events. {EXPECTED}")
    events = [event for event in found.values() if "truth" in event]
    if not events:
        raise InputError(f"{data} holds no event with a truth file. {EXPECTED}")
    if unlabelled := [name for name, event in found.items() if "truth" not in event]:
        log.warning(
            "Passing over %d event(s) with no truth file, such as %s.", len(unlabelled), unlabelled[0]
        )
    for event in events[: config.events]:
        for kind in ("hits", "particles")[: 1 + config.cuts_on_momentum]:
            if kind not in event:
                raise lacking_file(event, kind)
    return events[: config.events]


def event_of(file: Path) -> Event:
    """The files beside `file` that belong to its event."""
    match = FILE.fullmatch(file.name)
    return _by_event(sorted(file.parent.iterdir())).get(file.parent / f"{match[1]}-*", {}) if match else {}


@contextmanager
def unpacked(event: Event, data: Path) -> Iterator[Event]:
    """An event of `find_events`, on disk. One from a zip is there only for so long."""
    if data.is_dir() or data.suffix.lower() != ".zip":
        yield event
        return
    with TemporaryDirectory(prefix=f"{data.name}-") as folder:
        with _opened(data) as archive:
            members = {
                kind: archive.getinfo(file.relative_to(data).as_posix()) for kind, file in event.items()
            }
            if sum(member.file_size for member in members.values()) > MAX_EVENT_BYTES:
                raise InputError(
                    f"The event of {event['truth']} is over {MAX_EVENT_BYTES >> 30} GiB once unpacked."
                )
            files = {kind: Path(archive.extract(member, folder)) for kind, member in members.items()}
        yield files


@contextmanager
def _opened(file: Path) -> Iterator[ZipFile]:
    try:
        with ZipFile(file) as archive:
            yield archive
    except (BadZipFile, EOFError, KeyError, zlib.error) as error:
        raise InputError(f"Cannot read {file}: {error}. {EXPECTED}") from None


def lacking_file(event: Event, kind: str) -> InputError:
    hint = " dataset.min_pt=0 needs none." * (kind == "particles")
    return InputError(f"{event['truth']} has no {kind} file beside it.{hint} {EXPECTED}")


def _by_event(files: Iterable[Path]) -> dict[Path, Event]:
    """Of a file that is there both packed and unpacked, the unpacked one counts."""
    events: dict[Path, Event] = {}
    for path in files:
        if (match := FILE.fullmatch(path.name)) and not path.name.startswith("."):
            events.setdefault(path.parent / f"{match[1]}-*", {}).setdefault(match[2].lower(), path)
    return events
