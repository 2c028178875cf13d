"""What the clusters of messages stand for: who sends them, where, and on seeing what."""

import numpy as np

from .. import page
from ..tables import Cell, Table
from ..text import listing, printable, share
from . import geometry, plots
from .associations import Prediction, count_pairs, predict, ratio
from .behaviour import Deeds, Places, kind_spans
from .chapter import Chapter
from .messages import Sent
from .recording import Recording

TIED, PARTLY_TIED = 0.5, 0.1  # shares of uncertainty explained
RECOVERED = 0.95  # the accuracy at which clusters are said to recover what is seen
MOST_SIGHTS = 12  # distinct observations that are listed
MOST_ROLES = 4  # in a team up to this size, each agent is looked at by itself
TELLING_R = 0.3  # the correlation with a cluster from which an input or action is named
MOST_NAMED = 3
FEWEST_IN_A_CELL = 10


def describe_clusters(chapter: Chapter, recording: Recording, sent: Sent, deeds: Deeds) -> None:
    rows: list[list[Cell]] = []
    for label, name in sent.names.items():
        members = sent.label == label
        counts = np.bincount(sent.slot[members])
        slot, part = int(counts.argmax()), counts.max() / counts.sum()
        has_main = part > max(0.5, 1.5 / len(recording.agents))
        sender = f"{printable(recording.agents[slot])} ({share(part)})" if has_main else ""
        marks = _marks(recording, sent, deeds, members, slot)
        rows.append([Cell(name, swatch=_series(label)), Cell(share(members.mean())), Cell(sender), *marks])
    if acts := [f"{row[0].text} with “{row[3].text}” ({row[3].aside})" for row in rows if row[3].text]:
        grounds = f"Set against the other messages, these go together: {listing(acts, MOST_NAMED + 1)}."
        chapter.find(
            "senders", True, "Some clusters tell what their sender does.", grounds, clusters=len(acts)
        )
    header = ["Cluster", "Share", "Main sender", "Its sender does", "Its sender sees"]
    kept = [place for place in range(len(header)) if any(row[place].text for row in rows)]
    table = Table([header[n] for n in kept], [[row[n] for n in kept] for row in rows], labels=len(kept))
    note = (
        "The action, and the entry of the flat observation, that mark a cluster best, if any does: the mean "
        "in that cluster, and in the others."
    )
    chapter.show(page.heading("The clusters", 3), page.table(table))
    chapter.show(*[page.paragraph(note, quiet=True)] * (max(kept) > 2))


def study_places(chapter: Chapter, recording: Recording, sent: Sent, places: Places) -> None:
    link = predict(places.cell[sent.step, sent.slot], sent.label, sent.episode)
    is_tied, is_partly = link.significant and link.explained >= TIED, link.explained >= PARTLY_TIED
    how = "largely tied" if is_tied else "partly tied" if is_partly else "hardly tied"
    grounds = (
        f"The sender's place explains {share(link.explained)} of the uncertainty about its message's "
        f"cluster, and names the cluster {_accuracy(link)}."
    )
    claim = f"The clusters are {how if link.significant else 'not tied'} to places."
    chapter.find("places", is_tied, claim, grounds, **link._asdict())
    everywhere = places.total(recording.columns["talks"])
    enough = everywhere * (everywhere >= FEWEST_IN_A_CELL)
    shares = [ratio(places.total(sent.senders(recording, label)), enough) for label in sent.names]
    caption = (
        "Of the messages sent from each cell, the share in each cluster. White cells have under "
        f"{FEWEST_IN_A_CELL} messages. {places.reading}"
    )
    chart = plots.maps(shares, list(sent.names.values()), "share of the cell's messages")
    chapter.show(page.heading("Where each cluster is sent", 3), page.figure(chart, caption))


def study_sights(chapter: Chapter, recording: Recording, sent: Sent) -> None:
    """Where senders see only a few different things, as with a target, whether the clusters tell which."""
    spans = kind_spans(recording)
    for kind, slots in spans:
        if (seen := _observations(recording, kind)) is None:
            continue
        senders = {f"a sender of kind “{kind}”" if len(spans) > 1 else "a sender": slots}
        if len(recording.agents) <= MOST_ROLES:
            senders = {f"“{recording.agents[n]}”": slice(n, n + 1) for n in range(slots.start, slots.stop)}
        for who, own in senders.items():
            rows = sent.informed(recording, own)
            vectors = seen[sent.step[rows] - sent.lag, sent.slot[rows] - slots.start]
            sights = geometry.distinct(vectors, MOST_SIGHTS)
            if sights is not None and sights.any():
                part = sent._replace(label=sent.label[rows], episode=sent.episode[rows])
                what = f"what {printable(who)} {'saw a step before' if sent.lag else 'sees'}"
                _show_sights(chapter, what, vectors, sights, part)


def _show_sights(chapter: Chapter, what: str, vectors: np.ndarray, sights: np.ndarray, sent: Sent) -> None:
    link, count = predict(sent.label, sights, sent.episode), int(sights.max()) + 1
    recovers = link.significant and link.accuracy >= RECOVERED and link.explained >= TIED
    verb = "recover" if recovers else "partly recover" if link.significant else "do not recover"
    grounds = (
        f"That is one of {count} things, and its message's cluster names the right one {_accuracy(link)}."
    )
    chapter.find("sights", recovers, f"The clusters {verb} {what}.", grounds, **link._asdict())
    used, column = np.unique(sent.label, return_inverse=True)
    counts = count_pairs(sights, column, (count, len(used)))
    names = [_describe(vectors[np.argmax(sights == sight)], sight) for sight in range(count)]
    rows = [
        [name, *(Cell(share(part), shade=part) for part in line / line.sum())]
        for name, line in sorted(zip(names, counts, strict=True), key=lambda row: row[1].argmax())
    ]
    table = Table(["Observation", *(sent.names[label] for label in used)], rows)
    chapter.show(page.heading(f"The clusters by {what}", 3), page.table(table))


def _observations(recording: Recording, kind: str) -> np.ndarray | None:
    """[S, n, D]: the parts that are not pictures."""
    parts = [recording.columns.get(f"observation/{kind}/{part}") for part in ("bits", "floats")]
    found = [part for part in parts if part is not None]
    return None if not found else found[0] if len(found) == 1 else np.concatenate(found, -1)


def _marks(recording: Recording, sent: Sent, deeds: Deeds, members: np.ndarray, slot: int) -> list[Cell]:
    """The action and the input that mark a cluster best, among the agents of the kind in `slot`."""
    kind, slots = next(span for span in kind_spans(recording) if span.slots.start <= slot < span.slots.stop)
    rows = np.flatnonzero(sent.informed(recording, slots))
    rows = rows[geometry.sample(len(rows), geometry.FITTED_ROWS)]
    step, own, inside = sent.step[rows] - sent.lag, sent.slot[rows], members[rows]
    cells = [Cell(""), Cell("")]
    if found := _most_telling(deeds.done[step, own], inside, only_more=deeds.is_share):
        deed, here, elsewhere = found
        cells[0] = Cell(
            deeds.names[deed], f"{deeds.shown(deed, here)} against {deeds.shown(deed, elsewhere)}"
        )
    seen = _observations(recording, kind)
    if seen is not None and (found := _most_telling(seen[step, own - slots.start], inside)):
        cells[1] = Cell(f"input {found[0]}", f"{found[1]:.2f} against {found[2]:.2f}")
    return cells


def _most_telling(
    values: np.ndarray, inside: np.ndarray, only_more: np.ndarray | bool = False
) -> tuple[int, float, float] | None:
    """The column of [R, D] that goes best with `inside`, and its means inside and outside."""
    if inside.all() or not inside.any() or not values.size:
        return None
    here, elsewhere = values[inside].mean(0), values[~inside].mean(0)
    r = np.nan_to_num(ratio(here - elsewhere, values.std(0))) * inside.std()
    strength = np.where(only_more, r, np.abs(r))
    best = int(strength.argmax())
    return (best, here[best], elsewhere[best]) if strength[best] >= TELLING_R else None


def _series(label: int) -> int | None:
    """The swatch of a cluster's colour, if the page has one."""
    return page.SERIES if label < 0 else label if label < len(page.COLOURS) else None


def _accuracy(link: Prediction) -> str:
    return f"{share(link.accuracy)} of the time in unseen episodes, where guessing gets {share(link.chance)}"


def _describe(observation: np.ndarray, number: int) -> str:
    if len(observation) <= 12:
        return "[" + ", ".join(f"{value:.3g}" for value in observation) + "]"
    marked = np.flatnonzero(observation)
    is_sparse = 0 < len(marked) <= 6 and (observation[marked] == 1).all()
    return f"1 at {', '.join(map(str, marked))}" if is_sparse else f"number {number + 1}"
