"""Tables with a row for each shot, or for any other event with an agent, a place and a yes or no."""

import hashlib
import logging
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...experiment.errors import InputError
from ...pettingzoo_envs.random_stream import scramble
from ..table_choice import column_titles, find_column, plain_title, table_files
from ..tables import Table, read_table
from .config import ShotsConfig

log = logging.getLogger(__name__)

EXPECTED = (
    "a table of shots with a player, x, y and a label, such as NBA_2016_Shots.csv.zip of "
    "github.com/DomSamangy/NBA_Shots_04_25"
)
# Each in order of preference, in lower case and with letters only.
NAMES = {
    "player": "playerid player playername shooter agentid agent name",
    "x": "locx x posx shotx",
    "y": "locy y posy shoty",
    "label": "shotmade shotmadeflag made label outcome result success goal",
    "name": "playername name",
}
LABELS = dict.fromkeys(["1", "true", "yes", "y", "t", "made", "made shot", "wahr"], 1.0)
LABELS |= dict.fromkeys(["0", "-0", "false", "no", "n", "f", "missed", "missed shot", "falsch"], 0.0)


class Shots(NamedTuple):
    player: np.ndarray  # [N], into `ids`
    xy: np.ndarray  # [N, 2]
    label: np.ndarray  # [N]: 0 or 1
    others: np.ndarray | None  # [N, M, 2], on the same axes as `xy`; NaN where one is absent
    ids: list[str]
    names: dict[str, str]  # by id, where the data have them


def read_shots(path: Path, config: ShotsConfig) -> Shots:
    parts = [_read_file(file, config) for file in table_files(path, EXPECTED)]
    ids = sorted({each for part in parts for each in part.ids})
    return Shots(
        np.concatenate([np.searchsorted(ids, part.ids)[part.player] for part in parts]),
        np.concatenate([part.xy for part in parts]),
        np.concatenate([part.label for part in parts]),
        np.concatenate([part.others for part in parts if part.others is not None]) if config.others else None,
        ids,
        {key: name for part in parts for key, name in part.names.items()},
    )


def split_shots(shots: Shots, config: ShotsConfig) -> list[np.ndarray]:
    """The rows for training, validation and testing, by a hash of each shot's player and place.

    A shot stays in its split wherever it stands, and whatever else the data hold. A second shot from the very
    same spot cannot be told from a copy, so it goes with the first. The label plays no part: it would send a
    spot's hits to one split and its misses to another.
    """
    players = b"".join(hashlib.blake2b(name.encode(), digest_size=8).digest() for name in shots.ids)
    key = np.frombuffer(players, "<u8")[shots.player]
    # Saving a table again may change a number's last digits, or the sign of a zero.
    places = shots.xy.astype(np.float32).astype(np.float64).round(6) + 0.0
    for bits in places.view(np.uint64).T:
        key = scramble(key ^ bits)
    if 2 * (spots := len(np.unique(key))) < len(key):
        log.warning(
            "The %s rows have only %s different pairs of player and place. Each pair lies in one split, so "
            "the test asks only about pairs that training never saw.",
            f"{len(key):,}",
            f"{spots:,}",
        )
    part = np.digitize(key / 2.0**64, [config.test_share, config.test_share + config.validation_share])
    return [np.flatnonzero(part == number) for number in (2, 1, 0)]


def _read_file(path: Path, config: ShotsConfig) -> Shots:
    table = read_table(
        path, config.decimal, lambda title: plain_title(title) in " ".join(NAMES.values()).split()
    )
    found = _find_columns(table, config)
    player, ids = table.keys(found["player"])
    xy, label = np.stack([table.numbers(found[axis]) for axis in "xy"], 1), _labels(table, found["label"])
    whole = (player >= 0) & ~np.isnan(xy).any(1) & ~np.isnan(label)
    if not whole.any():
        raise InputError(f"{path} has no row with a player, x, y and a label.")
    if not whole.all():
        message = "%s: left out %d rows that lack a player, place or label, the first in line %d."
        log.warning(message, path, (~whole).sum(), table.lines[whole.argmin()])
    others, names = None, {}
    if config.others:
        columns = [find_column(table, each, "dataset.others") for pair in config.others for each in pair]
        others = np.stack([table.numbers(column)[whole] for column in columns], 1).reshape(whole.sum(), -1, 2)
    if "name" in found:
        first = np.unique(player, return_index=True)
        names = {
            ids[code]: str(table.columns[found["name"]][row])
            for code, row in zip(*first, strict=True)
            if code >= 0
        }
    return Shots(player[whole], xy[whole], label[whole], others, ids, names)


def _find_columns(table: Table, config: ShotsConfig) -> dict[str, int]:
    titles = column_titles(table)
    plain, found = list(map(plain_title, titles)), {}
    for need, names in NAMES.items():
        if need in config.columns:
            found[need] = find_column(table, config.columns[need], f"dataset.columns.{need}")  # pyright: ignore[reportArgumentType]
        elif matches := [name for name in names.split() if name in plain]:
            found[need] = plain.index(matches[0])
        elif need != "name":
            raise InputError(
                f"{table.name} has no column for the {need}. Its columns are {', '.join(titles[:30])}. "
                f"Choose one by its name or number, as in dataset.columns.{need}=1. "
                f"Expected is {EXPECTED}."
            )
    return found


def _labels(table: Table, column: int) -> np.ndarray:
    """float32 [R], NaN where a cell is empty."""
    codes, words = table.keys(column)
    if strange := [code for code, word in enumerate(words) if word.lower() not in LABELS]:
        row = int(np.isin(codes, strange).argmax())
        raise table.fault(row, column, "is no label. Write 1 or 0, true or false, yes or no, made or missed")
    return np.array([*(LABELS[word.lower()] for word in words), np.nan], np.float32)[codes]
