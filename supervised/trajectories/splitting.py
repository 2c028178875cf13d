"""Training, validation and test windows that share no frame."""

from hashlib import sha256

import numpy as np

from ...experiment.errors import InputError, unknown_name
from .config import TrajectoryConfig
from .record import Splits, Trajectories

# With fewer groups than these, a whole one is too much to give up, and the end of each is held out.
MIN_GROUPS_FOR_TEST = 3
MIN_GROUPS_FOR_VALIDATION = 10


def split(windows: Trajectories, marked_test: np.ndarray, config: TrajectoryConfig) -> Splits:
    """`marked_test` [S] is the data's own test set, which may be empty. `config.test` overrides it."""
    everything = np.ones(len(windows), bool)
    if config.test or marked_test.any():
        test = _named(windows, config.test) if config.test else marked_test
        rest = ~test
    else:
        rest, test = _hold_out(windows, everything, config.test_share, MIN_GROUPS_FOR_TEST, config.seed)
    train, validation = _hold_out(
        windows, rest, config.validation_share, MIN_GROUPS_FOR_VALIDATION, config.seed
    )
    for name, part in {"training": train, "validation": validation, "testing": test}.items():
        if not part.any():
            raise InputError(
                f"No window is left for {name}: the data give {len(windows):,} of {config.window} frames, "
                f"{test.sum():,} of them for testing, and the parts must not overlap. "
                "Bring more recordings, or lower dataset.window."
            )
    held_out_stride = config.held_out_stride or config.window
    return Splits(
        windows.take(_spaced(windows, train, config.stride)),
        windows.take(_spaced(windows, validation, held_out_stride)),
        windows.take(_spaced(windows, test, held_out_stride)),
    )


def _named(windows: Trajectories, names: tuple[str, ...]) -> np.ndarray:
    """A numeric id may be given with or without its leading zeros."""
    spelt = windows.groups if windows.group_names is None else windows.group_names.astype(str)
    known = np.union1d(windows.groups, spelt).tolist()
    for name in names:
        if name not in known:
            raise unknown_name("group in dataset.test", name, known)
    return np.isin(windows.groups, names) | np.isin(spelt, names)


def _hold_out(
    windows: Trajectories, among: np.ndarray, share: float, min_groups: int, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Masks [S] of the windows that are kept and of those held out."""
    names = np.unique(windows.groups[among]).tolist()
    if len(names) >= min_groups:
        names.sort(key=lambda name: sha256(f"{seed} {name}".encode()).digest())  # the same on any machine
        held = among & np.isin(windows.groups, names[: max(1, round(share * len(names)))])
        return among & ~held, held
    kept, held = np.zeros_like(among), np.zeros_like(among)
    frames = windows.xy.shape[1]
    for name in names:
        own = among & (windows.groups == name)
        cut = np.quantile(windows.starts[own], 1 - share, method="higher")
        before = own & (windows.starts + 2 * frames <= cut)  # a gap of one window lies between the parts
        kept |= before if before.any() else own  # a group that is too short to cut stays whole
        held |= own & (windows.starts >= cut) & before.any()
    return kept, held


def _spaced(windows: Trajectories, among: np.ndarray, stride: int) -> np.ndarray:
    """The indices of windows that start at least `stride` frames after the last one chosen in their group."""
    index = np.flatnonzero(among)
    index = index[np.lexsort((windows.starts[index], windows.groups[index]))]
    chosen, last_group, last_start = [], None, 0
    for i, group, start in zip(
        index, windows.groups[index].tolist(), windows.starts[index].tolist(), strict=True
    ):
        if group != last_group or start >= last_start + stride:
            chosen.append(i)
            last_group, last_start = group, start
    return np.sort(chosen)
