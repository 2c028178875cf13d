"""The windows of one recording or array file, and how those of several are joined."""

import logging
from typing import NamedTuple

import numpy as np

from ...experiment.errors import InputError
from .config import TrajectoryConfig
from .record import Field, Role, check_size

log = logging.getLogger(__name__)

RATE_TOLERANCE = 0.1
UNKNOWN_FRAME_SECONDS = 0.1


class Piece(NamedTuple):
    source: str  # the file
    xy: np.ndarray  # float32 [S, T, N, 2]; NaN where absent
    roles: np.ndarray  # [N], sorted
    groups: np.ndarray  # [S]
    starts: np.ndarray  # [S], within the piece
    is_test: np.ndarray  # [S]
    frame_seconds: float | None  # between the frames of a window
    field: Field | None = None
    labels: np.ndarray | None = None  # [S]
    names: np.ndarray | None = None  # [S, N]
    sequences: np.ndarray | None = None  # [S]
    group_names: np.ndarray | None = None  # [S]


def thinning(clock: float | None, config: TrajectoryConfig) -> tuple[int, float | None]:
    """Every how-manieth frame to keep of a file whose own frames last `clock`, and the time between those."""
    every = config.every
    if clock and config.frame_seconds:
        every *= max(1, round(config.frame_seconds / clock))
    seconds = clock or config.frame_seconds
    return every, seconds and seconds * every


def join(pieces: list[Piece]) -> Piece:
    """Each role gets as many slots as any piece needs. Pieces of one group follow each other in time."""
    _check_rates(pieces)
    if len(pieces) == 1:
        return pieces[0]
    sided = [piece for piece in pieces if Role.OFFENCE in piece.roles]
    if sided and any(Role.AGENT in piece.roles and Role.OFFENCE not in piece.roles for piece in pieces):
        log.warning("Only some recordings tell offence from defence, so sides are left out of all of them.")
        pieces = [p._replace(roles=np.where(p.roles == Role.BALL, p.roles, Role.AGENT)) for p in pieces]
    counts = np.max([np.bincount(piece.roles, minlength=len(Role)) for piece in pieces], axis=0)
    roles = np.repeat(np.arange(len(Role)), counts)
    shape = sum(len(piece.xy) for piece in pieces), pieces[0].xy.shape[1], len(roles)
    check_size(*shape)
    xy, starts = np.full((*shape, 2), np.nan, np.float32), []
    spelt = [piece.groups if piece.group_names is None else piece.group_names for piece in pieces]
    names, sequences = np.full(shape[::2], "", object), np.full(shape[0], "", object)
    row = frame = 0
    for piece in pieces:
        slots = np.searchsorted(roles, piece.roles) + rank_within(piece.roles)
        xy[row : row + len(piece.xy), :, slots] = piece.xy
        if piece.names is not None:
            names[row : row + len(piece.xy), slots] = piece.names
            sequences[row : row + len(piece.xy)] = piece.sequences
        starts.append(piece.starts + frame)
        row, frame = row + len(piece.xy), starts[-1].max() + shape[1]
    labels = [piece.labels for piece in pieces if piece.labels is not None]
    return Piece(
        pieces[0].source,
        xy,
        roles,
        np.concatenate([piece.groups for piece in pieces]),
        np.concatenate(starts),
        np.concatenate([piece.is_test for piece in pieces]),
        pieces[0].frame_seconds,
        pieces[0].field if len({piece.field for piece in pieces}) == 1 else None,
        np.concatenate(labels) if len(labels) == len(pieces) else None,
        *(
            (names, sequences, np.concatenate(spelt))
            if any(piece.names is not None for piece in pieces)
            else ()
        ),
    )


def rank_within(keys: np.ndarray) -> np.ndarray:
    """For sorted keys, 0, 1, 2, ... along each run of equal ones."""
    return np.arange(len(keys)) - np.searchsorted(keys, keys)


def spans(first: np.ndarray, last: np.ndarray, step: int) -> tuple[np.ndarray, np.ndarray]:
    """All of first, first + step, ... up to last, for each pair: (the pair's index, the value)."""
    owner = np.repeat(np.arange(len(first)), span_counts(first, last, step))
    return owner, first[owner] + step * rank_within(owner)


def span_counts(first: np.ndarray, last: np.ndarray, step: int) -> np.ndarray:
    return np.maximum(0, (last - first) // step + 1)


def _check_rates(pieces: list[Piece]) -> None:
    fast, slow = (pick(pieces, key=lambda piece: piece.frame_seconds or np.inf) for pick in (min, max))
    if fast.frame_seconds and (slow.frame_seconds or np.inf) > fast.frame_seconds * (1 + RATE_TOLERANCE):
        other = f"one every {slow.frame_seconds:.3g} s" if slow.frame_seconds else "no clock"
        raise InputError(
            f"{fast.source} has a frame every {fast.frame_seconds:.3g} s, but {slow.source} has {other}. "
            "Set dataset.frame_seconds to the time between the frames of the slower file: faster ones are "
            "thinned to it, if it is a multiple of theirs."
        )
