"""Events in the TrackML challenge's format: EVENT-hits.csv, EVENT-truth.csv and EVENT-particles.csv."""

from pathlib import Path

import numpy as np

from ...experiment.errors import InputError
from ..table_choice import plain_title
from ..tables import Table, read_table
from .config import EventsConfig
from .event_files import Event, lacking_file
from .hits import MAX_COORDINATE, NOISE, Hits, cylindrical

COLUMNS = {
    "hits": ("hit_id", "x", "y", "z", "volume_id", "layer_id"),
    "truth": ("hit_id", "particle_id"),
    "particles": ("particle_id", "px", "py"),
}
UNITS = {"x": "mm", "y": "mm", "z": "mm", "px": "GeV", "py": "GeV"}


def read_event(event: Event, config: EventsConfig) -> tuple[Hits, np.ndarray]:
    """The hits on `config.layers`, and their ids. With a truth file they are labelled, and selected."""
    table = _Columns(event["hits"], "hits")
    ids, volumes, layers = table.unique("hit_id"), table.integers("volume_id"), table.integers("layer_id")
    layer = np.full(len(ids), -1)
    for number, (volume, within) in enumerate(config.layers):
        layer[(volumes == volume) & (layers == within)] = number
    if (layer < 0).all():
        present = np.unique(np.stack([volumes, layers], 1), axis=0)[:12].tolist()
        raise InputError(
            f"{event['hits']} has no hit on dataset.layers. Set that to pairs of volume_id and layer_id from "
            f"the inside out. The file has, for instance, {present}."
        )
    position = cylindrical(np.stack([table.numbers(axis, MAX_COORDINATE) for axis in "xyz"], 1))
    if (on_axis := (position[:, 0] == 0) & (layer >= 0)).any():
        raise table.fault(on_axis, "x", "puts the hit on the beam line, where no layer is")
    hits = Hits(position, layer, np.full(len(ids), NOISE), np.zeros(len(ids), int))
    rows = np.flatnonzero(layer >= 0)
    if "truth" in event:
        truth = _Columns(event["truth"], "truth")
        row, is_there = _look_up(truth.unique("hit_id"), ids)
        if (lacking := ~is_there & (layer >= 0)).any():
            raise table.fault(lacking, "hit_id", f"is not in {event['truth'].name}")
        hits = hits._replace(particle=truth.integers("particle_id")[row])
        rows = rows if config.raw else _selected(hits, rows, event, config)
    rows = rows[np.argsort(ids[rows])]
    return hits.take(rows), ids[rows]


def _selected(hits: Hits, rows: np.ndarray, event: Event, config: EventsConfig) -> np.ndarray:
    """As in HEP.TrkX: no noise, no slow particle, and only a particle's innermost hit on each layer."""
    rows = rows[hits.particle[rows] != NOISE]
    if config.cuts_on_momentum:
        if "particles" not in event:
            raise lacking_file(event, "particles")
        particles = _Columns(event["particles"], "particles")
        row, is_there = _look_up(particles.unique("particle_id"), hits.particle[rows])
        if not is_there.all():
            raise InputError(
                f"{event['particles']} lacks particle {hits.particle[rows][~is_there][0]} of "
                f"{event['truth'].name}, so its momentum is unknown. dataset.min_pt=0 needs none."
            )
        rows = rows[np.hypot(particles.numbers("px"), particles.numbers("py"))[row] > config.min_pt]
    rows = rows[np.lexsort((hits.position[rows, 0], hits.layer[rows], hits.particle[rows]))]
    is_first = np.ones(len(rows), bool)
    is_first[1:] = (np.diff(hits.particle[rows]) != 0) | (np.diff(hits.layer[rows]) != 0)
    return rows[is_first]


def _look_up(keys: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The row of each wanted key, and whether it is there at all."""
    order = np.argsort(keys)
    rows = order.take(keys[order].searchsorted(wanted), mode="clip")
    return rows, keys[rows] == wanted


class _Columns:
    """A table whose columns are asked for by name, and have no empty cell."""

    def __init__(self, path: Path, kind: str) -> None:
        wanted = {plain_title(name): name for name in COLUMNS[kind]}
        self.table: Table = read_table(path, is_expected=lambda title: plain_title(title) in wanted)
        titles = [plain_title(title) for title in self.table.header or []]
        for title, name in wanted.items():
            if titles.count(title) != 1:
                raise InputError(
                    f"{path} has {'more than one' if title in titles else 'no'} column {name}. "
                    f"A {kind} file needs a header with {', '.join(COLUMNS[kind])}."
                )
        self.place = {name: titles.index(title) for title, name in wanted.items()}
        for name in UNITS.keys() & self.place.keys():
            title = (self.table.header or [])[self.place[name]]
            if title.endswith((")", "]")) and UNITS[name].lower() not in title.lower():
                raise InputError(f"{path} has the column {title!r}, but {name} must be in {UNITS[name]}.")

    def numbers(self, name: str, limit: float = np.inf) -> np.ndarray:
        values = self.table.numbers(self.place[name])
        if (unfit := ~(np.abs(values) <= limit)).any():
            raise self.fault(
                unfit, name, "is empty" if np.isnan(values[unfit][0]) else f"is past {limit:,.0f}"
            )
        return values

    def integers(self, name: str) -> np.ndarray:
        return self.table.integers(self.place[name])

    def unique(self, name: str) -> np.ndarray:
        values = self.integers(name)
        repeats = np.ones(len(values), bool)
        repeats[np.unique(values, return_index=True)[1]] = False
        if repeats.any():
            raise self.fault(repeats, name, "is there twice. Each event needs files of its own")
        return values

    def fault(self, rows: np.ndarray, name: str, what: str) -> InputError:
        return self.table.fault(int(rows.argmax()), self.place[name], what)
