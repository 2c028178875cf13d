"""Which of a table's columns hold what, and its rows as (frame, agent, x, y) whether it is long or wide."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ...experiment.errors import InputError, unknown_name
from ..tables import Table

# Each in order of preference, as `_plain` spells them.
NAMES = {
    "frame": "frame frameid frameno framenumber frameindex frameidx step timestep tick",
    "seconds": "seconds times timesec timeseconds momentid timems timestampms ms time t timestamp datetime",
    "agent": "agent agentid player playerid pedestrian pedestrianid ped pedid track trackid objectid id name",
    "x": "x posx xpos xloc positionx xposition xcoordinate",
    "y": "y posy ypos yloc positiony yposition ycoordinate",
    "role": "role side team teamid type",
    "sequence": "sequence sequenceid seq play playid possession episode eventid",
    "group": "group game gameid match matchid scene sceneid",
}
MILLISECONDS = ("momentid", "timems", "timestampms", "ms")
HEADLESS = ("frame", "agent", "x", "y", "role")
UNIT = r"[(\[].*[)\]]$|(?<=^[xy])_(m|cm|mm|ft|px)$"


class Keys(NamedTuple):
    codes: np.ndarray  # [R] into names; -1 for an empty cell
    names: list[str]  # these decide the order and the split, so 007 is 7
    spellings: list[str]  # as the table writes them


class Rows(NamedTuple):
    """One position a row; R rows."""

    lines: np.ndarray
    frame: np.ndarray  # in any unit
    seconds: np.ndarray | None
    xy: np.ndarray  # [R, 2]
    agent: Keys
    role: Keys
    sequence: Keys
    group: Keys
    clock: str | None  # the title of the column behind `frame`, if that is one which might count down


def is_expected(title: str) -> bool:
    return any(_plain(title) in names.split() for names in NAMES.values())


def read_rows(table: Table, chosen: Mapping[str, str | int]) -> Rows:
    """`chosen` is dataset.columns. A row without a position has NaN there."""
    found = _find(table, chosen)
    pairs = {"": (found["x"], found["y"])} if "x" in found and "y" in found else _pairs(table)
    is_long = len(pairs) == 1 and "agent" in found
    missing = [] if {"frame", "seconds"} & found.keys() else ["frame"]
    if not is_long and len(pairs) < 2:
        missing += [need for need in (("agent",) if pairs else ("agent", "x", "y")) if need not in found]
    if missing:
        raise InputError(
            f"{table.name} has no column for {', '.join(missing)}. Its columns are "
            f"{', '.join(map(repr, (table.header or [])[:20])) or 'not named'}. "
            f"Choose one by its name or number, as in dataset.columns.{missing[0]}=1."
        )
    frame, seconds = _clock(table, found, "seconds" in chosen)
    xy = np.concatenate([np.stack([table.numbers(x), table.numbers(y)], -1) for x, y in pairs.values()])
    keys = {need: _keys(table, found.get(need)) for need in ("agent", "role", "sequence", "group")}
    placed = ~np.isnan(xy).any(-1).reshape(len(pairs), -1).all(0)
    empty = {found.get("frame", found.get("seconds")): np.isnan(frame)}
    empty |= {found[need]: keys[need].codes < 0 for need in ("agent", "sequence", "group") if need in found}
    for column, is_empty in empty.items():
        if column is not None and (is_empty & placed).any():
            raise table.fault(
                int((is_empty & placed).argmax()), column, "is empty, but the row has a position"
            )
    if not is_long:
        keys = {need: each._replace(codes=np.tile(each.codes, len(pairs))) for need, each in keys.items()}
        keys["agent"] = _stacked([_own(table, name, ("id",), name) for name in pairs])
        keys["role"] = _stacked([_own(table, name, ("role", "team", "teamid"), "") for name in pairs])
    lines, frame = np.tile(table.lines, len(pairs)), np.tile(frame, len(pairs))
    seconds = None if seconds is None else np.tile(seconds, len(pairs))
    return Rows(lines, frame, seconds, xy, clock=_reversible_clock(table, found, chosen), **keys)


def _plain(title: str) -> str:
    """'Frame ID', 'frame_id' and 'frameId' are alike, and so are 'X (m)' and 'x'. A time keeps its unit."""
    title = title.strip().lower()
    return re.sub(r"[\W_]", "", title if re.search(r"time.*\Wm?s\W$", title) else re.sub(UNIT, "", title))


def _find(table: Table, chosen: Mapping[str, str | int]) -> dict[str, int]:
    width, titles = len(table.columns), [_plain(title) for title in table.header or []]
    found = {}
    for need, name in chosen.items():
        if isinstance(name, int) and not 1 <= name <= width:
            raise InputError(f"dataset.columns.{need}={name}, but {table.name} has columns 1 to {width}.")
        if isinstance(name, str) and _plain(name) not in titles:
            raise unknown_name(f"column of {table.name}", name, table.header or [])
        found[need] = name - 1 if isinstance(name, int) else titles.index(_plain(name))
    if table.header is None and not chosen:
        filled = [column for column in range(width) if column < 4 or table.keys(column)[1]]
        if len(filled) == 4 or (len(filled) == 5 and table.keys(filled[4])[1][0][0].isalpha()):
            return dict(zip(HEADLESS, filled, strict=False))
    for need, names in NAMES.items():
        name = next((name for name in names.split() if name in titles), None)
        if name and need not in found and titles.index(name) not in found.values():
            if titles.count(name) > 1:
                raise InputError(
                    f"{table.name} has several columns called {name!r}. "
                    f"Choose one by its number, as in dataset.columns.{need}={titles.index(name) + 1}."
                )
            found[need] = titles.index(name)
    return found


def _pairs(table: Table) -> dict[str, tuple[int, int]]:
    """The columns of each agent of a wide table: ball_x and ball_y, or x1 and y1."""
    titles = [_plain(title) for title in table.header or []]
    pairs = {}
    for column, title in enumerate(titles):
        if title.endswith("x") and title[:-1] + "y" in titles:
            pairs[title[:-1]] = column, titles.index(title[:-1] + "y")
        elif title.startswith("x") and "y" + title[1:] in titles:
            pairs[title[1:]] = column, titles.index("y" + title[1:])
    return pairs


def _clock(table: Table, found: dict[str, int], is_chosen: bool) -> tuple[np.ndarray, np.ndarray | None]:
    """Each row's frame, and its time in seconds where the table leaves no doubt about the unit."""
    if "seconds" not in found:
        return table.numbers(found["frame"]), None
    column = found["seconds"]
    time = seconds = table.seconds(column)
    if time is None:
        try:
            time = seconds = table.numbers(column)
        except InputError:  # such as a game's clock, "11:42"
            if not is_chosen and "frame" in found:
                return table.numbers(found["frame"]), None
            if (time := table.clock_seconds(column)) is None:
                raise
            return table.numbers(found["frame"]) if "frame" in found else time, time
        title = _plain(table.header[column]) if table.header else ""
        if title in MILLISECONDS:
            seconds = time / 1000
        elif title in ("time", "t", "timestamp") and not is_chosen and not np.any(time % 1 > 0):
            seconds = None
    return table.numbers(found["frame"]) if "frame" in found else time, seconds


def _reversible_clock(table: Table, found: dict[str, int], chosen: Mapping[str, str | int]) -> str | None:
    """Frame numbers and dates only rise. Any other column that orders the rows may be a game's clock."""
    column = found["frame" if "frame" in found else "seconds"]
    title = table.header[column] if table.header else str(column + 1)
    if "frame" in found:
        rises = "frame" not in chosen or _plain(title) in NAMES["frame"].split()
    else:
        rises = _plain(title) == "momentid" or table.seconds(column) is not None
    return None if rises else title


def _keys(table: Table, column: int | None, default: str = "") -> Keys:
    if column is None:
        return Keys(np.zeros(len(table), int), [default], [default])
    codes, names = table.keys(column)
    return Keys(codes, names, table.spellings(column, codes, names))


def _own(table: Table, agent: str, endings: tuple[str, ...], default: str) -> Keys:
    """A wide table's column such as player_1_id."""
    titles = [_plain(title) for title in table.header or []]
    column = next((titles.index(agent + ending) for ending in endings if agent + ending in titles), None)
    return _keys(table, column, default)


def _stacked(parts: list[Keys]) -> Keys:
    names = sorted({name for part in parts for name in part.names} | {""}, key=lambda name: (len(name), name))
    place = {name: i for i, name in enumerate(names)}
    lookups = [np.array([place[name] for name in [*part.names, ""]]) for part in parts]
    codes = np.concatenate([to[part.codes] for to, part in zip(lookups, parts, strict=True)])
    spelt = dict(pair for part in parts for pair in zip(part.names, part.spellings, strict=True))
    return Keys(codes, names, [spelt.get(name, name) for name in names])
