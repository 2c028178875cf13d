"""What a sender's team mates do next, for each cluster of messages. K counts clusters, and Q deeds."""

import numpy as np

from .. import page
from ..tables import Cell, Table
from ..text import correlation, p_value
from . import plots
from .associations import NOTABLE_R, correlate, ratio
from .behaviour import Deeds, Places
from .chapter import Chapter
from .messages import Sent
from .recording import Recording

FEWEST_IN_A_CELL = 20


def study_reactions(
    chapter: Chapter, recording: Recording, sent: Sent, deeds: Deeds, places: Places | None
) -> None:
    others = deeds.of_others(sent.step, sent.slot)  # [R, Q]
    members = sent.label[:, None] == np.array(list(sent.names))  # [R, K]
    applies, names = np.isfinite(others), list(sent.names.values())
    if not applies.any():
        return
    links = correlate(members, others, sent.episode)
    means = ratio(members.T @ np.nan_to_num(others), members.T @ applies.astype(float))
    usual = ratio(np.nansum(others, 0), applies.sum(0))

    def cell(cluster: int, deed: int) -> Cell:
        text, is_sure = deeds.shown(deed, means[cluster, deed]), bool(links.significant[cluster, deed])
        return Cell(text, bold=is_sure, shade=is_sure * float(np.clip(2.5 * links.r[cluster, deed], -1, 1)))

    every_deed = range(len(usual))
    rows: list[list[Cell | str]] = [[name, *(cell(k, q) for q in every_deed)] for k, name in enumerate(names)]
    rows.append(["any message", *(deeds.shown(deed, usual[deed]) for deed in every_deed)])
    note = (
        "The action that the sender's team mates choose on hearing it. Bold: significantly more (blue) or "
        f"less (orange) than after other messages, at 5% over all {links.p.size} cells."
    )
    table = page.table(Table(["After", *deeds.names], rows))
    chapter.show(page.heading("What the others do next", 3), table, page.paragraph(note, quiet=True))

    if not (pairs := links.strongest()):
        grounds = "No cluster goes with a significant change in any of their actions."
        chapter.find("reactions", False, "The others are not seen to react to any cluster.", grounds)
        return
    # Of two complementary actions, the rarer is the more telling.
    close = [pair for pair in pairs if abs(links.r[pair]) > 0.999 * abs(links.r[pairs[0]])]
    pair = cluster, deed = min(close, key=lambda pair: abs(usual[pair[1]]))
    is_notable = abs(links.r[pair]) >= NOTABLE_R
    how = "differently" if is_notable else "only a little differently"
    grounds = (
        f"The strongest link: after {names[cluster]} messages, their “{deeds.names[deed]}” is at "
        f"{deeds.shown(deed, means[pair])}, against {deeds.shown(deed, usual[deed])} overall "
        f"({correlation(links.r[pair])}, {p_value(links.p[pair])}). That alone does not show that the "
        "message is the cause."
    )
    figures = {"r": links.r[pair], "after": means[pair], "overall": usual[deed]}
    chapter.find("reactions", is_notable, f"The others act {how} after some clusters.", grounds, **figures)
    if places and deeds.is_share[deed]:
        chapter.show(_maps(recording, sent, deeds, deed, places))


def _maps(recording: Recording, sent: Sent, deeds: Deeds, deed: int, places: Places) -> page.Html:
    def rate(senders: np.ndarray) -> np.ndarray:
        heard = (senders.sum(1, keepdims=True) - senders) * deeds.applies[..., deed]
        count = places.total(heard)
        return ratio(places.total(heard * deeds.done[..., deed]), count * (count >= FEWEST_IN_A_CELL))

    usual = rate(recording.columns["talks"])
    changes = [rate(sent.senders(recording, label)) - usual for label in sent.names]
    caption = (
        f"Where the others choose “{deeds.names[deed]}” more often (blue) or less often (orange) than they "
        "usually do in that cell, while a team mate sends each cluster. White cells have under "
        f"{FEWEST_IN_A_CELL} cases. Single cells are not tested."
    )
    titles = [f"after {title}" for title in sent.names.values()]
    return page.figure(plots.maps(changes, titles, "change in its share", signed=True), caption)
