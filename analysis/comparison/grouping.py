"""Runs that differ only in their seed form a group. Groups on the same game or task form a section."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from statistics import mode
from typing import Any

from ...experiment.errors import InputError, unknown_name
from ...experiment.runs import MACHINE_KEYS, is_under
from ..run_record import RunRecord, identity
from ..text import config_value, listing, natural_order

# These say where and how fast a run trains, and how it is recorded, but not what it learns.
INCIDENTAL = ("seed", *MACHINE_KEYS, "speed", "evaluation.episodes", "evaluation.batch")
SUBJECT = ("env.name", "task", "data")  # scores on different ones cannot be compared
TELLING = ("model.name", "model.cell", "env.level", "env.n_agents", "algo.name", "init_from")
TELLING += ("env.", "model.", "teams.")
ALWAYS_NAMED = 3
NOT_SET = "default"


@dataclass(frozen=True)
class Group:
    settings: dict[str, Any]  # the keys that differ within the section; one that it does not set is absent
    label: str
    runs: list[RunRecord]

    def shown(self, key: str) -> str:
        return shown(self.settings, key)


@dataclass(frozen=True)
class Section:
    title: str
    keys: list[str]  # enough to tell the groups apart
    other_keys: list[str]  # these differ too, but only along with `keys`
    groups: list[Group]
    warnings: list[str]

    @property
    def runs(self) -> list[RunRecord]:
        return [run for group in self.groups for run in group.runs]

    @property
    def counts(self) -> str:
        return self.runs[0].counts


def shown(settings: Mapping[str, Any], key: str) -> str:
    return config_value(settings[key]) if key in settings else NOT_SET


def check_keys(keys: Iterable[str], runs: Sequence[RunRecord], *, sections: bool = False) -> None:
    """`sections`: a key may also name a whole section, such as algo."""
    known = {key for run in runs for key in run.settings}
    for key in keys:
        if key not in known and not (sections and any(is_under(name, [key]) for name in known)):
            raise unknown_name("config key", key, known)


def select(runs: Sequence[RunRecord], wanted: Mapping[str, Sequence[Any]]) -> list[RunRecord]:
    """The runs in which each key has one of the values listed for it. Text may be a pattern, as in mpe2.*."""
    check_keys(wanted, runs)
    for key, values in wanted.items():
        kept = [run for run in runs if any(_matches(run.settings, key, value) for value in values)]
        if not kept:
            present = sorted({shown(run.settings, key) for run in runs}, key=natural_order)
            asked = " or ".join(map(config_value, values))
            raise InputError(f"No run is left with {key}={asked}. They have {listing(present, 20)}.")
        runs = kept
    return list(runs)


def make_sections(
    runs: Sequence[RunRecord],
    split: Sequence[str] | None,
    by: Sequence[str],
    ignore: Sequence[str],
    across: str | None,
) -> list[Section]:
    """`split`: the keys that part sections. `by`: those that part groups; if none, all that differ.

    `across` is one more that parts groups.
    """
    keys = [key for key in SUBJECT if key not in (*by, across)] if split is None else list(split)
    parts = [part for kind in _partition(runs, keys) for part in _by_kind_of_training(kind)]
    sections = [_section(part, keys, by, [*INCIDENTAL, *ignore], across) for part in parts]
    return sorted(sections, key=lambda section: natural_order(section.title))


def _section(
    runs: list[RunRecord], split: list[str], by: Sequence[str], ignored: list[str], across: str | None
) -> Section:
    differing = [key for key in _differing(runs) if not is_under(key, ignored)]
    given = list(dict.fromkeys([*by, across] if across else by))
    keys = given if by else _fewest_keys(runs, differing, given)
    parts, warnings, groups = _partition(runs, keys), [], []
    pooled = [key for key in differing if any(len(_partition(part, [key])) > 1 for part in parts)]
    if pooled:
        warnings.append(f"Runs are pooled although they differ in {listing(pooled)}.")
    others = [key for key in differing if key not in keys and key not in pooled]
    # Past the first few keys, a label leaves out the values that most groups have.
    usual = {key: mode(shown(part[0].settings, key) for part in parts) for key in keys[ALWAYS_NAMED:]}
    for part in parts:
        kept = []
        for same in _partition(part, ["seed", *pooled]):  # a repeat is no new evidence
            best, *repeats = sorted(same, key=lambda run: (not run.evaluation, -run.reached()))
            kept.append(best)
            if repeats:
                names = listing([run.name for run in repeats])
                warnings.append(f"Left out for having the settings and seed of {best.name}: {names}.")
        settings = {key: value for key, value in part[0].settings.items() if key in keys or key in others}
        named = [key for key in keys if shown(settings, key) != usual.get(key)]
        label = ", ".join(_named(settings, key) for key in named) or _sole_label(kept)
        groups.append(Group(settings, label, sorted(kept, key=lambda run: run.seed)))
    groups.sort(key=lambda group: [natural_order(group.shown(key)) for key in keys])
    title = ", ".join(_named(runs[0].settings, key) for key in split if runs[0].settings.get(key) is not None)
    return Section(title or "All runs", keys, others, groups, warnings)


def _by_kind_of_training(runs: list[RunRecord]) -> list[list[RunRecord]]:
    """Env steps and samples cannot share an axis."""
    return [[run for run in runs if run.counts == unit] for unit in sorted({run.counts for run in runs})]


def _partition(runs: Sequence[RunRecord], keys: Sequence[str]) -> list[list[RunRecord]]:
    parts: dict[tuple[str | None, ...], list[RunRecord]] = {}
    for run in runs:
        values = tuple(identity(run.settings[key]) if key in run.settings else None for key in keys)
        parts.setdefault(values, []).append(run)
    return list(parts.values())


def _differing(runs: list[RunRecord]) -> list[str]:
    """The keys with more than one value, the most telling first."""
    keys = [
        key for key in {key: 0 for run in runs for key in run.settings} if len(_partition(runs, [key])) > 1
    ]
    places = {key: [key.startswith(start) for start in (*TELLING, "")].index(True) for key in keys}
    return sorted(keys, key=places.__getitem__)


def _fewest_keys(runs: list[RunRecord], differing: list[str], keys: list[str]) -> list[str]:
    """Two presets may differ in ten keys, of which one is enough for a label."""
    parts = len(_partition(runs, keys))
    for key in differing:
        if (more := len(_partition(runs, [*keys, key]))) > parts:
            keys, parts = [*keys, key], more
    return keys


def _named(settings: Mapping[str, Any], key: str) -> str:
    """A name speaks for itself; a number needs its key."""
    speaks = isinstance(settings.get(key), str) and key.rpartition(".")[2] in (
        "name",
        "cell",
        "level",
        "task",
    )
    return shown(settings, key) if speaks else f"{key}={shown(settings, key)}"


def _sole_label(runs: list[RunRecord]) -> str:
    return config_value(runs[0].settings.get("model.name", "all runs"))


def _matches(settings: Mapping[str, Any], key: str, value: Any) -> bool:
    if key in settings and identity(settings[key]) == identity(value):
        return True
    return isinstance(value, str) and (
        shown(settings, key) == value or fnmatchcase(shown(settings, key), value)
    )
