"""From hits to graphs, one for each sector of each event. G graphs, N hits, E segments."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from ...experiment.errors import InputError
from .config import EventsConfig
from .hits import NOISE, Hits, wrapped

MAX_ETA = 5.0  # eta sectors divide -5 to 5; the outermost take what lies beyond
MAX_SEGMENTS = 1_000_000_000  # in all; each takes 9 bytes
MAX_BATCH_SEGMENTS = 20_000_000  # training at width 32 takes about 2 KB for each
PAIRS_AT_ONCE = 1 << 17
KEY_STEP = 32.0  # between layers in the sorting key: more than any angle, window and turn together


@dataclass(frozen=True)
class Graphs:
    """Stored end to end. A batch is one graph of unconnected parts, so nothing is padded."""

    position: np.ndarray  # float32 [N, 2 or 3], with phi counted from the middle of the sector
    source: np.ndarray  # [N]: the row in the hits that the graphs were built from
    segments: np.ndarray  # int32 [E, 2]: inner and outer hit, counted within the graph
    is_true: np.ndarray  # [E]
    sizes: np.ndarray  # [G, 2]: hits and segments
    true_pairs: np.ndarray  # [G]: true segments that start here, with those that a cut or a border removed
    event: np.ndarray  # [G]
    phi_sector: np.ndarray  # [G]

    def __len__(self) -> int:
        return len(self.sizes)

    @cached_property
    def _starts(self) -> np.ndarray:
        return self.sizes.cumsum(0) - self.sizes

    def take(self, rows: np.ndarray) -> "Graphs":
        hits, segments = (spans(self._starts[rows, k], self.sizes[rows, k]) for k in range(2))
        by_graph = (each[rows] for each in (self.sizes, self.true_pairs, self.event, self.phi_sector))
        by_segment = self.segments.take(segments, 0), self.is_true[segments]
        return Graphs(self.position.take(hits, 0), self.source[hits], *by_segment, *by_graph)

    def __getitem__(self, rows: np.ndarray, /) -> dict[str, np.ndarray]:
        if (count := self.sizes[rows, 1].sum()) > MAX_BATCH_SEGMENTS:
            raise InputError(
                f"A batch of {len(rows):,} graph(s) has {count:,} segments; the limit is "
                f"{MAX_BATCH_SEGMENTS:,}. Lower optim.batch and evaluation.batch, or use more sectors."
            )
        part = self.take(rows)
        hit_graph, graph = (np.arange(len(rows)).repeat(part.sizes[:, k]) for k in range(2))
        segments = part.segments + part._starts[graph, :1]
        return {
            "position": part.position,
            "source": part.source,
            "hit_graph": hit_graph,
            "segments": segments,
            "direction": directions(*(part.position.take(segments[:, k], 0) for k in range(2))),
            "is_true": part.is_true,
            "graph": graph,
            "true_pairs": part.true_pairs,
        }

    @classmethod
    def join(cls, parts: "list[Graphs]") -> "Graphs":
        return cls(*(np.concatenate([getattr(part, f.name) for part in parts]) for f in fields(cls)))


def spans(starts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The ranges from each start, one after the other."""
    return np.arange(counts.sum()) + (starts - counts.cumsum() + counts).repeat(counts)


def directions(inner: np.ndarray, outer: np.ndarray) -> np.ndarray:
    """[E, 2]: the slope of phi over r, and the z at which the line meets the beam. Flat: [E, 1], dx/dr."""
    step = (outer - inner).T
    if len(step) == 2:
        return (step[1] / step[0])[:, None]
    return np.stack([wrapped(step[1]) / step[0], inner[:, 2] - inner[:, 0] * step[2] / step[0]], 1)


def build_graphs(hits: Hits, config: EventsConfig) -> Graphs:
    """Join hits of one sector on adjacent layers: all pairs if flat, else those that pass both cuts."""
    position, phi_sector, sector = _sectors(hits, config)
    number = hits.event * config.phi_sectors * config.eta_sectors + sector
    _, first, graph = np.unique(number, return_index=True, return_inverse=True)
    shell = graph * (hits.layer.max(initial=0) + 2) + hits.layer
    key = shell * KEY_STEP + (0 if hits.is_flat else position[:, 1])
    order = np.argsort(key, kind="stable")
    true_pairs = np.bincount(graph, _true_partners(hits), len(first))
    position, particle, graph = position[order], hits.particle[order], graph[order]

    hit_counts, segment_counts = np.bincount(graph, minlength=len(first)), np.zeros(len(first), int)
    local = (np.arange(len(order)) - (hit_counts.cumsum() - hit_counts)[graph]).astype(np.int32)
    segments, is_true = [np.empty((0, 2), np.int32)], [np.empty(0, bool)]
    for inner, outer in _segments(position, hits.layer[order], key[order], config):
        segments.append(np.stack([local[inner], local[outer]], 1))
        is_true.append((particle[inner] == particle[outer]) & (particle[inner] != NOISE))
        segment_counts += np.bincount(graph[inner], minlength=len(first))
        if segment_counts.max(initial=0) > MAX_BATCH_SEGMENTS:
            raise InputError(
                f"A graph has over {MAX_BATCH_SEGMENTS:,} segments, which is the limit. Raise "
                "dataset.phi_sectors, or lower dataset.max_slope, dataset.max_z0 or a toy's dataset.tracks."
            )
        check_segments(segment_counts.sum())
    return Graphs(
        position.astype(np.float32),
        order,
        np.concatenate(segments),
        np.concatenate(is_true),
        np.stack([hit_counts, segment_counts], 1),
        true_pairs,
        hits.event[first],
        phi_sector[first],
    )


def check_segments(count: int) -> None:
    if count > MAX_SEGMENTS:
        raise InputError(f"The graphs have over {MAX_SEGMENTS:,} segments, the limit. Lower dataset.events.")


def _sectors(hits: Hits, config: EventsConfig) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Positions that are centred on their sector, and each hit's sector in phi and in all."""
    if hits.is_flat:
        return hits.position - (0, 0.5), np.zeros_like(hits.layer), np.zeros_like(hits.layer)
    r, phi, z = hits.position.T
    width = 2 * np.pi / config.phi_sectors
    in_phi = np.clip((phi + np.pi) // width, 0, config.phi_sectors - 1).astype(int)
    eta_borders = np.linspace(-MAX_ETA, MAX_ETA, config.eta_sectors + 1)[1:-1]
    in_eta = np.digitize(np.arcsinh(z / np.maximum(r, 1e-9)), eta_borders)
    centred = np.stack([r, phi + np.pi - (in_phi + 0.5) * width, z], 1)
    return centred, in_phi, in_phi * config.eta_sectors + in_eta


def _true_partners(hits: Hits) -> np.ndarray:
    """[N]: how many hits the same particle left on the next layer."""
    particles, particle = np.unique(hits.particle, return_inverse=True)
    key = (hits.event * len(particles) + particle) * (hits.layer.max(initial=0) + 2) + hits.layer
    keys = np.sort(key)
    return (keys.searchsorted(key + 1, "right") - keys.searchsorted(key + 1)) * (hits.particle != NOISE)


def _segments(
    position: np.ndarray, layer: np.ndarray, key: np.ndarray, config: EventsConfig
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Inner and outer hits, by rising inner hit. Only pairs that are near enough in phi are tried."""
    is_flat, reach = position.shape[1] == 2, np.ones(len(key))
    if not is_flat:
        outermost = np.zeros(layer.max(initial=0) + 2)
        np.maximum.at(outermost, layer, position[:, 0])
        reach = np.clip(config.max_slope * (outermost[layer + 1] - position[:, 0]) + 1e-5, 0, np.pi)
    turns = np.array([-2, 0, 2] if config.phi_sectors == 1 and not is_flat else [0]) * np.pi
    low, high = (
        key.searchsorted((key + KEY_STEP + sign * reach)[:, None] + turns).ravel() for sign in (-1, 1)
    )
    counts = high - low
    borders = counts.cumsum().searchsorted(np.arange(PAIRS_AT_ONCE, counts.sum(), PAIRS_AT_ONCE))
    for windows in np.split(np.arange(len(counts)), borders):
        inner, outer = (windows // len(turns)).repeat(counts[windows]), spans(low[windows], counts[windows])
        if not is_flat:
            ends = position.take(inner, 0), position.take(outer, 0)
            with np.errstate(divide="ignore", invalid="ignore"):
                slope, z0 = np.abs(directions(*ends)).T
            passes = (slope < config.max_slope) & (z0 < config.max_z0) & (ends[0][:, 0] < ends[1][:, 0])
            inner, outer = inner[passes], outer[passes]
        yield inner, outer
