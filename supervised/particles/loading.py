"""The graphs of a toy or of files, in three splits that share no hit."""

import logging
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...experiment.errors import InputError
from ..data import Splits, split_rows
from .config import EventsConfig
from .event_files import find_events, unpacked
from .graphs import Graphs, build_graphs, check_segments
from .toys import helices, lines

log = logging.getLogger(__name__)

VALIDATION, TEST = 0.1, 0.2  # shares
FEWEST_EVENTS = 10  # with fewer, sectors are held out, and not whole events
NOTE_SECONDS = 10


def load_graphs(data: str | None, config: EventsConfig) -> Splits:
    if data is None:
        log.info("No data=PATH is given, so the events are those of the built-in toy of %s.", config.built_in)
        make = lines if config.built_in == "lines" else helices
        graphs = build_graphs(make(config.events or 0, config.tracks or 0, config.seed), config)
    else:
        if config.toy_settings:
            log.info("The events come from files, so the toy's %s will not apply.", config.toy_settings)
        graphs = _from_files(Path(data), config)
    if not graphs.is_true.any():
        raise InputError(
            f"{data or 'The toy'} gives no true segment, among {len(graphs.position):,} selected hits. Check "
            "that lengths are in mm and momenta in GeV, and dataset.layers, .min_pt, .max_slope and .max_z0."
        )
    return Splits(*(graphs.take(np.flatnonzero(part)) for part in _split(graphs, config)))


def _from_files(data: Path, config: EventsConfig) -> Graphs:
    from .trackml import read_event  # pyarrow.compute is slow to import

    events, parts, segments, noted = find_events(data, config), [], 0, time.monotonic()
    for number, event in enumerate(events):
        with unpacked(event, data) as files:
            graphs = build_graphs(read_event(files, config)[0], config)
        parts.append(replace(graphs, event=graphs.event + number))
        check_segments(segments := segments + len(graphs.segments))
        if time.monotonic() > noted + NOTE_SECONDS:
            log.info(
                "Read %s of %s events. dataset.events=N takes fewer.", f"{number + 1:,}", f"{len(events):,}"
            )
            noted = time.monotonic()
    return Graphs.join(parts)


def _split(graphs: Graphs, config: EventsConfig) -> list[np.ndarray]:
    """Masks [G] for training, validation and testing. No cut or selection moves a hit between them."""
    events, sectors = graphs.event.max() + 1, config.phi_sectors
    if events >= FEWEST_EVENTS:
        return [np.isin(graphs.event, part) for part in split_rows(events, VALIDATION, TEST)]
    if sectors < 3:
        raise InputError(
            f"With fewer than {FEWEST_EVENTS} events, sectors are held out for validation and testing, so "
            "dataset.phi_sectors must be at least 3."
        )
    validating, testing = (max(1, round(share * sectors)) for share in (VALIDATION, TEST))
    place = (graphs.phi_sector - config.test_sector) % sectors
    part = np.digitize(place, [testing, testing + validating])
    return [part == 2, part == 1, part == 0]
