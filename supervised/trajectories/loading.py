"""From the `data` key to training, validation and test windows."""

import logging
import re
from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from ...experiment.errors import InputError
from .config import TrajectoryConfig
from .from_array import array_pieces
from .pieces import RATE_TOLERANCE, UNKNOWN_FRAME_SECONDS, Piece, join
from .record import COURT, HALF_COURT, Field, Splits, Trajectories, check_size
from .splitting import split
from .synthetic import boids, formations

log = logging.getLogger(__name__)

ARRAYS = (".npy", ".npz")
TABLES = (".csv", ".tsv", ".txt", ".dat", ".parquet", ".pq")
COMPRESSED = r"\.(gz|bz2|zst)$"
NOT_DATA = r"[._~]|(readme|licen[cs]e)\b"
UNKNOWN_FIELD = Field(0, 0, 0, 0)  # until the split, which tells the training data
MAX_FILES = 100_000
MAX_COORDINATE = 1e6  # beyond it, float32 cannot tell positions a tenth of a unit apart


def load_trajectories(data: str | Path | None = None, config: TrajectoryConfig | None = None) -> Splits:
    """`data` is a file or a folder, or None for `config.built_in`."""
    config = config or TrajectoryConfig()
    if data is None:
        log.info(
            "No data=FILE is given, so the tracks are those of the built-in %s simulation.", config.built_in
        )
    splits = split(*read_windows(data, config), config)
    if splits.train.field == UNKNOWN_FIELD:
        field = _bounding_box(splits.train)
        splits = Splits(*(replace(part, field=field) for part in splits))
    return splits


def read_windows(
    data: str | Path | None, config: TrajectoryConfig, trained_seconds: float | None = None
) -> tuple[Trajectories, np.ndarray]:
    """Every window, before any split, and which of them [S] the data mark for testing.

    Data with no clock get `trained_seconds`, the time between the frames of the model that they are for.
    """
    chosen = _chosen_field(config)
    if data is None:
        simulate = formations if config.built_in == "formations" else boids
        made = simulate(config.sequences, (config.window - 1) * config.every + 1, config.seed)
        xy, present = made.xy[:, :: config.every], made.present[:, :: config.every]
        seconds, field = made.frame_seconds * config.every, chosen or made.field
        return replace(made, xy=xy, present=present, frame_seconds=seconds, field=field), np.zeros(
            len(made), bool
        )
    piece = join(_pieces(Path(data).expanduser(), config))
    field, present = chosen or piece.field or UNKNOWN_FIELD, ~np.isnan(piece.xy[..., 0])
    piece.xy[~present] = 0
    if max(piece.xy.max(), -piece.xy.min()) > MAX_COORDINATE:
        raise InputError(
            f"{data} has a coordinate of {np.abs(piece.xy).max():.6g}; the limit is {MAX_COORDINATE:,.0f}. "
            "Move the origin near the tracks, and leave missing positions empty or NaN."
        )
    if trained_seconds and piece.frame_seconds is None:
        log.info(
            "%s has no clock, so it is read at the model's rate, a frame every %.3g s.", data, trained_seconds
        )
    elif field.is_court and piece.frame_seconds is None:
        log.warning("%s has no clock, so speeds may be wrong. Set dataset.frame_seconds.", data)
    labels = None if piece.labels is None else np.unique(piece.labels, return_inverse=True)[1]
    seconds = piece.frame_seconds or trained_seconds or UNKNOWN_FRAME_SECONDS * config.every
    windows = Trajectories(piece.xy, present, piece.roles, field, seconds, piece.groups, piece.starts, labels)
    windows = replace(windows, names=piece.names, sequences=piece.sequences, group_names=piece.group_names)
    if field == HALF_COURT and piece.field != HALF_COURT:
        inside = _fold(windows)
        if not inside.any():
            raise InputError(
                f"In no window of {data} does everybody stay in one half. Try dataset.field=court."
            )
        return windows.take(inside), piece.is_test[inside]
    return windows, piece.is_test


def check_like_training(tracks: Trajectories, frame_seconds: float, field: Field | None) -> None:
    """A model's new data must run at the rate of its training data, and lie on its field if it has one."""
    if abs(tracks.frame_seconds / frame_seconds - 1) > RATE_TOLERANCE:
        raise InputError(
            f"The model was trained on a frame every {frame_seconds:.3g} s, and these data have one every "
            f"{tracks.frame_seconds:.3g} s. Set dataset.frame_seconds={frame_seconds:.3g} or dataset.every."
        )
    starts = tracks.xy[:, 0][tracks.present[:, 0]]
    if field and ((starts < field.low) | (starts > field.low + field.size)).any(1).mean() > 0.5:
        raise InputError(
            f"Most agents start off the field that the model is trained on, where x is from {field.x_min:g} "
            f"to {field.x_max:g} and y from {field.y_min:g} to {field.y_max:g}. "
            "Check the unit and dataset.field."
        )


def _chosen_field(config: TrajectoryConfig) -> Field | None:
    if isinstance(config.field, str):
        return {"court": COURT, "half_court": HALF_COURT}.get(config.field)
    return Field(*config.field, is_court=False)


def _files(data: Path) -> list[Path]:
    if not data.exists():
        raise InputError(f"There is no file or folder {data}.")
    if not data.is_dir():
        if re.search(r"\.(zip|tar|tgz|tar\.\w+|7z)$", data.name.lower()):
            raise InputError(f"{data} is an archive. Unpack it, and name the folder.")
        return [data]
    files = []
    for path in data.rglob("*"):
        hidden = any(re.match(NOT_DATA, part.lower()) for part in path.relative_to(data).parts)
        if (
            re.sub(COMPRESSED, "", path.name.lower()).endswith(ARRAYS + TABLES)
            and not hidden
            and path.is_file()
        ):
            files.append(path)
        if len(files) > MAX_FILES:
            raise InputError(f"{data} holds more than {MAX_FILES:,} data files, which is the limit.")
    if not files:
        raise InputError(f"{data} holds no file that ends in {', '.join(ARRAYS + TABLES)}.")
    return sorted(files)


def _pieces(data: Path, config: TrajectoryConfig) -> list[Piece]:
    from .from_table import table_pieces  # pyarrow.compute is slow to import

    pieces, short, repairs = [], [], Counter[str]()
    windows = slots = 0
    for path in _files(data):
        relative = Path(re.sub(COMPRESSED, "", str(path.relative_to(data) if data.is_dir() else path.name)))
        is_test = data.is_dir() and "test" in re.split(r"[\W_]", str(relative).lower())
        read = array_pieces if path.suffix.lower() in ARRAYS else partial(table_pieces, repairs=repairs)
        before = len(pieces)
        for piece in read(path, relative.with_suffix("").as_posix(), config):
            pieces.append(piece._replace(is_test=piece.is_test | is_test))
            windows, slots = windows + len(piece.xy), max(slots, len(piece.roles))
            check_size(windows, config.window, slots)
        if len(pieces) == before:
            short.append(path)
    if not pieces:
        raise InputError(
            f"No agent of {data} is seen for dataset.window={config.window} frames in a row. Lower it, "
            f"or raise dataset.max_gap={config.max_gap} if frames are missing."
        )
    if +repairs:
        log.warning("%s: %s.", data, ", ".join(f"{count:,} {what}" for what, count in (+repairs).items()))
    if short:
        log.warning(
            "%d file(s) fill no window of %d frames, such as %s.", len(short), config.window, short[0]
        )
    return pieces


def _fold(windows: Trajectories) -> np.ndarray:
    """Turn the windows of the far half by 180 degrees, in place. Gives those [S] that keep to one half."""
    near = windows.xy[..., 0] <= HALF_COURT.x_max
    far = (~near | ~windows.present).all((1, 2))
    windows.xy[far] = (COURT.size - windows.xy[far]) * windows.present[far][..., None]
    return np.logical_or(far, near.all((1, 2)))


def _bounding_box(train: Trajectories) -> Field:
    seen = (train.xy[..., axis][train.present] for axis in range(2))
    low, high = np.array([(values.min(), values.max()) for values in seen]).T
    if (low == high).all():
        raise InputError(f"Nothing moves in the training data: every position is {tuple(low.tolist())}.")
    high = np.maximum(high, low + 0.01 * (high - low).max())  # tracks along one line still have an area
    return Field(*low.tolist(), *high.tolist())
