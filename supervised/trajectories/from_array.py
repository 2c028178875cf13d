"""From an .npy or .npz file to windows."""

import zlib
from collections.abc import Iterator
from pathlib import Path
from zipfile import BadZipFile, ZipFile, is_zipfile

import numpy as np

from ...experiment.errors import InputError, unknown_name
from .config import TrajectoryConfig
from .pieces import Piece, span_counts, spans, thinning
from .record import COURT, HALF_COURT, Role, check_size

MAX_BYTES = 4 << 30  # unpacked
BASKETBALL_ROLES = np.repeat([Role.BALL, Role.OFFENCE, Role.DEFENCE], [1, 5, 5])
PLAYS_FRAME_SECONDS, PLAYS_WINDOW = 0.12, 50
PAPER_FRAME_SECONDS = 1 / 6
POSITIONS = ("xy", "data")
EXTRAS = ("offsets", "windows", "present", "roles", "labels", "groups", "game_id", "is_test", "frame_seconds")

Arrays = dict[str, np.ndarray]


def array_pieces(path: Path, name: str, config: TrajectoryConfig) -> Iterator[Piece]:
    """The file's windows as one piece, if it has any. `name` is the default group."""
    arrays = _read(path)
    xy, offsets = _frames(arrays, path)  # [F, N, 2], [sequences + 1]
    is_plays, is_paper = "offsets" in arrays and xy.shape[1] == 11, arrays["xy"].shape[-1] == 22
    field = HALF_COURT if is_paper or (is_plays and "windows" in arrays) else COURT if is_plays else None
    if is_plays and arrays["xy"].dtype.kind in "iu":
        xy /= 100
    every, seconds = thinning(_clock(arrays, path), config)
    if field and not seconds:
        seconds = every * (PLAYS_FRAME_SECONDS if is_plays else PAPER_FRAME_SECONDS)
    sequence, first = _windows(arrays, offsets, every, config, path)
    roles = _roles(arrays, xy.shape[1], bool(field) or config.field in ("court", "half_court"), path)
    check_size(len(first), config.window, len(roles))
    order = np.argsort(roles, kind="stable")
    xy = xy[:, order][first[:, None] + every * np.arange(config.window)]  # [S, T, N, 2]
    whole = ~np.any(np.isnan(xy), axis=(1, 3))  # [S, N]
    if not config.partial:
        np.moveaxis(xy, 2, 1)[~whole] = np.nan
    keep = whole[:, roles[order] != Role.BALL].any(1)
    if not keep.any():
        return

    def per_window(*keys: str) -> np.ndarray | None:
        key = next((key for key in keys if key in arrays), None)
        return None if key is None else _shaped(arrays, key, (len(offsets) - 1,), path)[sequence[keep]]

    groups, is_test = per_window("groups", "game_id"), per_window("is_test")
    yield Piece(
        str(path),
        xy if keep.all() else xy[keep],
        roles[order],
        np.full(keep.sum(), name) if groups is None else groups.astype(str),
        first[keep] // every,
        np.zeros(keep.sum(), bool) if is_test is None else is_test.astype(bool),
        seconds,
        field,
        per_window("labels"),
    )


def _read(path: Path) -> Arrays:
    """The positions, under "xy", and the extras. Pickled objects are refused."""
    try:
        size = path.stat().st_size
        if is_zipfile(path):
            with ZipFile(path) as archive:
                size = sum(entry.file_size for entry in archive.infolist())
        if size > MAX_BYTES:
            raise InputError(f"{path} holds {size / 2**30:.1f} GiB; the limit is {MAX_BYTES >> 30} GiB.")
        content = np.load(path)
        if isinstance(content, np.ndarray):
            return {"xy": content}
        with content:
            others = [key for key in content if key not in EXTRAS]
            key = next((key for key in POSITIONS if key in content), others[0] if len(others) == 1 else None)
            if key is None:
                raise InputError(
                    f"{path} has no array called xy or data. It has: {', '.join(content) or 'none'}."
                )
            return {"xy": content[key]} | {key: content[key] for key in EXTRAS if key in content}
    except InputError:
        raise
    except (OSError, ValueError, EOFError, MemoryError, BadZipFile, zlib.error) as error:
        cause = "it holds something other than plain arrays" if "pickle" in str(error) else error
        raise InputError(f"Cannot read {path} as NumPy arrays: {cause}.") from None


def _frames(arrays: Arrays, path: Path) -> tuple[np.ndarray, np.ndarray]:
    """All frames one after the other, float32 [F, N, 2] with NaN where absent, and where sequences start."""
    xy, offsets = arrays["xy"], arrays.get("offsets")
    if offsets is None and xy.ndim == 3 and xy.shape[-1] == 22:
        xy = xy.reshape(*xy.shape[:2], 11, 2)
    if (
        xy.ndim != (4 if offsets is None else 3)
        or xy.shape[-1] != 2
        or not xy.size
        or xy.dtype.kind not in "iuf"
    ):
        raise InputError(
            f"{path} holds {xy.dtype} of shape {xy.shape}. Positions are numbers of shape (sequence, time, "
            "agent, 2), or (sequence, time, 22) for basketball, or (frame, agent, 2) beside `offsets`."
        )
    with np.errstate(over="ignore"):
        xy = xy.astype(np.float32)
    xy[np.isnan(xy).any(-1)] = np.nan
    if "present" in arrays:
        xy[~_shaped(arrays, "present", xy.shape[:-1], path).astype(bool)] = np.nan
    if offsets is None:
        return xy.reshape(-1, *xy.shape[2:]), np.arange(len(xy) + 1) * xy.shape[1]
    rising = offsets.ndim == 1 and offsets.dtype.kind in "iu" and (offsets[1:] >= offsets[:-1]).all()
    if not rising or offsets[:1].tolist() != [0] or offsets[-1] != len(xy):
        raise InputError(
            f"{path}: `offsets` must be whole numbers that rise from 0 to {len(xy):,}, the frames."
        )
    return xy, offsets.astype(np.int64)


def _windows(
    arrays: Arrays, offsets: np.ndarray, every: int, config: TrajectoryConfig, path: Path
) -> tuple[np.ndarray, np.ndarray]:
    """Each window's sequence and first frame."""
    span = (config.window - 1) * every + 1
    if "windows" not in arrays:
        bounds = offsets[:-1], offsets[1:] - span, config.finest_stride * every
        check_size(int(span_counts(*bounds).sum()), config.window, 1)
        return spans(*bounds)
    if span > PLAYS_WINDOW:
        raise InputError(
            f"{path} lists windows of {PLAYS_WINDOW} frames, but dataset.window={config.window} with "
            f"dataset.every={every} spans {span}."
        )
    sequence, first = _shaped(arrays, "windows", (*arrays["windows"].shape[:1], 2), path).astype(np.int64).T
    if (np.searchsorted(offsets, [first, first + span - 1], "right") - 1 != sequence).any() or (
        (sequence < 0) | (sequence >= len(offsets) - 1)
    ).any():
        raise InputError(f"{path}: a row (sequence, first frame) of `windows` reaches outside its sequence.")
    return sequence, first


def _roles(arrays: Arrays, agents: int, on_court: bool, path: Path) -> np.ndarray:
    if "roles" not in arrays:
        return BASKETBALL_ROLES if on_court and agents == 11 else np.full(agents, Role.AGENT)
    known = {role.name.lower(): role for role in Role} | {str(role.value): role for role in Role}
    names = [
        name.lower().replace("ense", "ence") for name in _shaped(arrays, "roles", (agents,), path).astype(str)
    ]
    for name in set(names) - known.keys():
        raise unknown_name(f"role in {path}", name, known)
    return np.array([known[name] for name in names])


def _clock(arrays: Arrays, path: Path) -> float | None:
    seconds = arrays.get("frame_seconds")
    if seconds is not None and not (
        seconds.size == 1 and seconds.dtype.kind in "iuf" and 0 < seconds < np.inf
    ):
        raise InputError(f"{path}: `frame_seconds` must be one positive number.")
    return None if seconds is None else float(seconds.item())


def _shaped(arrays: Arrays, key: str, shape: tuple[int, ...], path: Path) -> np.ndarray:
    array, may_be_text = arrays[key], key in ("roles", "labels", "groups", "game_id")
    if array.shape != shape or array.dtype.kind not in ("biufUS" if may_be_text else "biuf"):
        kind = "names or numbers" if may_be_text else "numbers"
        raise InputError(
            f"{path}: `{key}` is {array.dtype} of shape {array.shape}; it must be {kind} of shape {shape}."
        )
    return array
