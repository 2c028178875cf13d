"""From a table of positions to windows. Work and memory grow with the rows, not with frames x agents."""

import logging
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...experiment.errors import InputError, unknown_name
from ..tables import read_table
from .columns import Rows, is_expected, read_rows
from .config import TrajectoryConfig
from .pieces import Piece, rank_within, span_counts, spans, thinning
from .record import Role, check_size

log = logging.getLogger(__name__)

ROLES = {"ball": Role.BALL, "football": Role.BALL, "-1": Role.BALL}  # SportVU gives the ball team -1
ROLES |= dict.fromkeys(("offence", "offense", "attack", "off"), Role.OFFENCE)
ROLES |= dict.fromkeys(("defence", "defense", "def"), Role.DEFENCE)
ROLES |= dict.fromkeys(("agent", "referee"), Role.AGENT)
FIRST_TEAM = len(Role)  # a side is a Role, or from here on a team that may be attacking or defending
GATHERED_AT_ONCE = 1 << 16  # positions
MAX_FRAMES = 1 << 32  # of one recording
IN_ORDER = 0.9  # of the steps between rows, which leaves room for the resets of a clock


class Recording(NamedTuple):
    """Sorted by agent and frame; R rows."""

    agent: np.ndarray
    frame: np.ndarray  # 0, 1, 2, ...
    side: np.ndarray
    xy: np.ndarray  # [R, 2]

    def take(self, rows: np.ndarray) -> "Recording":
        return Recording(*(column[rows] for column in self))


def table_pieces(path: Path, name: str, config: TrajectoryConfig, repairs: Counter[str]) -> Iterator[Piece]:
    """One piece for each of the table's sequences that fills a window. `name` is the default group.

    `repairs` counts what the user should hear of.
    """
    rows = read_rows(read_table(path, config.decimal, is_expected), {**config.columns})
    if rows.clock is not None and config.clock == "down":
        rows = rows._replace(frame=-rows.frame)
    order = np.lexsort((rows.frame, rows.agent.codes, rows.sequence.codes, rows.group.codes))
    order = order[~np.isnan(rows.xy[order]).any(-1)]
    if not len(order):
        raise InputError(f"{path} has no row with both x and y.")
    _check_direction(rows, order, path, config.clock)
    sides, agent_names = _sides(rows, path), np.array([*rows.agent.spellings, ""], object)
    repairs["empty position(s) passed over"] += len(rows.xy) - len(order)
    changes = np.diff(rows.sequence.codes[order]) | np.diff(rows.group.codes[order])
    for own in np.split(order, np.flatnonzero(changes) + 1):
        own = _without_repeats(rows, own, path)
        frame, clock = _count_frames(rows, own, path)
        every, seconds = thinning(clock, config)
        recording = _fill_gaps(
            Recording(rows.agent.codes[own], frame, sides[own], rows.xy[own]), config.max_gap
        )
        repairs["missing position(s) interpolated"] += len(recording.xy) - len(own)
        recording = recording.take(recording.frame % every == 0)
        xy, roles, starts, agents = _cut(recording._replace(frame=recording.frame // every), config)
        if len(xy):
            groups = np.full(len(xy), rows.group.names[rows.group.codes[own[0]]] or name)
            piece = Piece(str(path), xy, roles, groups, starts, np.zeros(len(xy), bool), seconds)
            sequences = np.full(len(xy), rows.sequence.spellings[rows.sequence.codes[own[0]]], object)
            spelt = np.full(len(xy), rows.group.spellings[rows.group.codes[own[0]]] or name, object)
            yield piece._replace(names=agent_names[agents], sequences=sequences, group_names=spelt)


def _check_direction(rows: Rows, order: np.ndarray, path: Path, stated: str | None) -> None:
    """A clock that counts down looks just like one that counts up in a file with the newest rows first."""
    if rows.clock is None or stated == "up":
        return
    follows = np.diff(rows.frame[order]) != 0
    for keys in (rows.agent, rows.sequence, rows.group):
        follows &= np.diff(keys.codes[order]) == 0
    if (np.diff(rows.lines[order])[follows] < 0).sum() <= IN_ORDER * follows.sum():
        return
    if stated is None:
        raise InputError(
            f"{path}: the column {rows.clock!r} falls from row to row. Set dataset.clock=down if it counts "
            "down, as a game or shot clock does, or dataset.clock=up if the newest rows come first."
        )
    log.warning(
        "%s: the column %r rises from row to row, so with dataset.clock=down the last row is the earliest. "
        "Set dataset.clock=up if it counts up.",
        path,
        rows.clock,
    )


def _sides(rows: Rows, path: Path) -> np.ndarray:
    names = [name.lower() for name in rows.role.names]
    sides = [ROLES.get(name, FIRST_TEAM + names.index(name)) if name else Role.AGENT for name in names]
    if {Role.OFFENCE, Role.DEFENCE} <= set(sides) and max(sides) >= FIRST_TEAM:
        stray = sides.index(max(sides))
        where = f"{path}, line {rows.lines[rows.role.codes == stray][0]}"
        raise InputError(
            f"{where}: {unknown_name('role', names[stray], (role.name.lower() for role in Role))}"
        )
    is_ball = np.array([name.lower() == "ball" for name in [*rows.agent.names, ""]])
    return np.where(is_ball[rows.agent.codes], Role.BALL, np.array([*sides, Role.AGENT])[rows.role.codes])


def _without_repeats(rows: Rows, own: np.ndarray, path: Path) -> np.ndarray:
    repeats = (np.diff(rows.agent.codes[own]) == 0) & (np.diff(rows.frame[own]) == 0)
    clashes = np.flatnonzero(repeats & np.diff(rows.xy[own], axis=0).any(-1))
    if len(clashes):
        first, second = own[clashes[0] : clashes[0] + 2]
        raise InputError(
            f"{path}, lines {rows.lines[first]} and {rows.lines[second]}: agent "
            f"{rows.agent.names[rows.agent.codes[first]]!r} is in two places at {rows.frame[first]:.15g}. "
            "If the table holds several recordings, name the column that tells them apart in "
            "dataset.columns.sequence. Without a header, columns are read as frame, agent, x, y."
        )
    return own[np.append(True, ~repeats)]


def _count_frames(rows: Rows, own: np.ndarray, path: Path) -> tuple[np.ndarray, float | None]:
    """Frames numbered 0, 1, 2, ... in the table's usual step, and the seconds of a step if it has a clock."""
    follows = np.diff(rows.agent.codes[own]) == 0
    if not follows.any():
        return np.zeros(len(own), int), None
    step = np.quantile(np.diff(rows.frame[own])[follows], 0.5, method="lower")
    moments, moment = np.unique(rows.frame[own], return_inverse=True)
    steps = np.rint(np.diff(moments) / step)
    if steps.min() < 1 or steps.sum() >= MAX_FRAMES:
        at = steps.argmin() if steps.min() < 1 else steps.argmax()
        raise InputError(
            f"{path}, line {rows.lines[own[moment == at + 1][0]]}: frame {moments[at + 1]:.15g} follows "
            f"{moments[at]:.15g}, but the usual step is {step:.6g}. Agents must share evenly spaced frames."
        )
    frame = np.append(0, np.cumsum(steps)).astype(np.int64)[moment]
    if rows.seconds is None:
        return frame, None
    ticks = np.abs(np.diff(rows.seconds[own]))[follows & (np.diff(frame) == 1)]
    ticks = ticks[np.isfinite(ticks)]
    ticks = (
        ticks[ticks <= 2 * np.quantile(ticks, 0.99)] if len(ticks) else np.zeros(1)
    )  # less a clock's resets
    return frame, float(f"{ticks.mean():.4g}") or None


def _fill_gaps(recording: Recording, max_gap: int) -> Recording:
    agent, frame, _, xy = recording
    jump = np.append(np.diff(frame), 1)
    jump[np.append(np.diff(agent) != 0, True) | (jump > max_gap + 1)] = 1
    if jump.max() == 1:
        return recording
    row, frames = spans(frame, frame + jump - 1, 1)
    share = ((frames - frame[row]) / jump[row])[:, None]
    return recording.take(row)._replace(frame=frames, xy=xy[row] + share * (np.roll(xy, -1, 0) - xy)[row])


def _cut(recording: Recording, config: TrajectoryConfig) -> tuple[np.ndarray, ...]:
    """xy [S, T, N, 2], roles [N], starts [S], and agents [S, N] with -1 for an empty slot.

    A window holds at least one agent from start to end.
    """
    agent, frame, side, xy = recording
    frames, stride = config.window, config.finest_stride
    key = agent.astype(np.int64) * 2 * MAX_FRAMES + frame
    first = np.flatnonzero(np.append(True, np.diff(key) != 1))  # of each unbroken track
    begin, end = frame[first], frame[np.append(first[1:], len(frame)) - 1]
    earliest, latest = (
        (np.maximum(0, begin - frames + 1), end) if config.partial else (begin, end - frames + 1)
    )
    earliest = earliest + -earliest % stride
    check_size(int(span_counts(earliest, latest, stride).sum()), frames, 1)
    track, start = spans(earliest, latest, stride)  # P pairs of a track and a window
    whole = (begin[track] <= start) & (start + frames - 1 <= end[track]) & (side[first[track]] != Role.BALL)
    starts = np.unique(start[whole])
    if not len(starts):
        return np.empty((0, frames, 0, 2), np.float32), np.empty(0, int), starts, np.empty((0, 0), int)
    at = np.unique(
        (key[first[track]] - begin[track] + start)[np.isin(start, starts)]
    )  # P of agent and window
    tracks = _gather(key, xy.astype(np.float32), at, frames)
    window = np.searchsorted(starts, at % (2 * MAX_FRAMES))
    role = _roles(tracks, side[np.searchsorted(key, at)], window)
    order = np.lexsort((np.isnan(tracks[..., 0]).any(1), role, window))
    window, role = window[order], role[order]
    rank = rank_within(window * len(Role) + role)
    roles = np.repeat(np.arange(len(Role)), [rank[role == each].max(initial=-1) + 1 for each in Role])
    check_size(len(starts), frames, len(roles))
    windows = np.full((len(starts), frames, len(roles), 2), np.nan, np.float32)
    place = np.argsort(order)
    window, slot = window[place], (np.searchsorted(roles, role) + rank)[place]
    agents = np.full((len(starts), len(roles)), -1)
    windows[window, :, slot], agents[window, slot] = tracks, at // (2 * MAX_FRAMES)
    return windows, roles, starts, agents


def _gather(key: np.ndarray, xy: np.ndarray, at: np.ndarray, frames: int) -> np.ndarray:
    """[P, T, 2]: the positions whose keys run on from `at` [P], and NaN where there is none."""
    tracks, size = np.empty((len(at), frames, 2), np.float32), GATHERED_AT_ONCE // frames + 1
    for start in range(0, len(at), size):
        wanted = at[start : start + size, None] + np.arange(frames)
        row = np.searchsorted(key, wanted[:, :1]) + np.arange(frames)  # right for every unbroken track
        if (key.take(row, mode="clip") != wanted).any():
            row = np.searchsorted(key, wanted)
        part = xy.take(row, 0, tracks[start : start + size], "clip")
        part[key.take(row, mode="clip") != wanted] = np.nan
    return tracks


def _roles(tracks: np.ndarray, side: np.ndarray, window: np.ndarray) -> np.ndarray:
    """Of two teams and a ball, the offence is the one that is nearer to the ball in most of a window."""
    teams, is_ball = np.unique(side[side >= FIRST_TEAM]), side == Role.BALL
    if len(teams) != 2 or not is_ball.any():
        return np.minimum(side, Role.AGENT)
    ball = np.full((window.max() + 1, *tracks.shape[1:]), np.nan, np.float32)  # [S, T, 2]
    ball[window[is_ball]] = tracks[is_ball]
    nearest = np.full((2, *ball.shape[:2]), np.inf, np.float32)
    for index, team in enumerate(teams):
        own = side == team
        np.fmin.at(nearest[index], window[own], np.linalg.norm(tracks[own] - ball[window[own]], axis=-1))
    offence = teams[((nearest[1] < nearest[0]).sum(1) > (nearest[0] < nearest[1]).sum(1)).astype(int)]
    return np.where(side < FIRST_TEAM, side, np.where(side == offence[window], Role.OFFENCE, Role.DEFENCE))
