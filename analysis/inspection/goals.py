"""Macro-goals: which are used, what agents do under each, and where each leads. G counts goals."""

import numpy as np

from .. import charts, page
from ..tables import Cell, Table
from ..text import plural, share
from . import plots
from .associations import correlate, predict, ratio
from .behaviour import Deeds, Places
from .chapter import Chapter
from .recording import Recording

MOST_SHOWN = 18
FEWEST_IN_A_CELL = 10
IN_USE = 0.02  # of the steps
NOTABLE = 0.1  # the share of uncertainty or variance that goals must explain


def study_goals(recording: Recording, deeds: Deeds, places: Places | None) -> Chapter:
    chapter, acts, model = Chapter("Macro-goals"), recording.columns["acts"], recording.team.model
    goal = recording.columns["memory/goal"][..., 0].astype(int)  # [S, N]
    episode = np.broadcast_to(recording.episode[:, None], acts.shape)
    shares = np.bincount(goal[acts], minlength=model.goals) / acts.sum()
    used = int(np.count_nonzero(shares >= min(IN_USE, 0.2 / model.goals)))
    shown = np.sort(np.argsort(-shares, kind="stable")[: min(used, MOST_SHOWN)])
    grounds = f"The commonest is held for {share(shares.max())} of the steps. "
    grounds += f"A goal lasts {plural(model.goal_steps, 'step')}."
    chapter.find(
        "goals", used > 1, f"The agents use {used} of their {model.goals} goals.", grounds, used=used
    )

    chose = deeds.choice >= 0
    if chose.any() and used > 1:
        link = predict(goal[chose], deeds.choice[chose], episode[chose])
        matters = link.significant and link.explained >= NOTABLE
        claim = (
            "The goal says much about the action." if matters else "The goal says little about the action."
        )
        grounds = f"In unseen episodes it explains {share(link.explained)} of the uncertainty about it."
        chapter.find("goal_actions", matters, claim, grounds, explained=link.explained)
    rows = []
    for number in shown:
        held = acts & (goal == number)
        means = ratio(deeds.done[held].sum(0), deeds.applies[held].sum(0))
        cells = [Cell(deeds.shown(deed, x), shade=np.nan_to_num(x)) for deed, x in enumerate(means)]
        rows.append([f"goal {number}", share(shares[number]), *cells])
    chapter.show(
        page.heading("What agents do under each goal", 3),
        page.table(Table(["Goal", "Share", *deeds.names], rows)),
    )
    chapter.show(page.heading("Where each goal leads", 3))
    if places:
        _study_journeys(chapter, recording, goal, shown, places)
    else:
        chapter.show(page.paragraph("The game gives no positions, so there is no map.", quiet=True))
    return chapter


def _study_journeys(
    chapter: Chapter, recording: Recording, goal: np.ndarray, shown: np.ndarray, places: Places
) -> None:
    step, slot, moves = _journeys(recording, places)
    if len(np.unique(recording.episode[step])) < 2:
        chapter.show(page.paragraph("Too few goals were held to their end.", quiet=True))
        return
    held, period = goal[step, slot], recording.team.model.goal_steps
    members = held[:, None] == shown  # [R, G]
    means = np.nan_to_num(ratio(members.T @ moves, members.sum(0)[:, None]))  # [G, 2]
    spread = np.square(moves - moves.mean(0)).sum()
    explained = members.sum(0) @ np.square(means - moves.mean(0)).sum(1) / spread if spread else 0.0
    differ = correlate(members, moves, recording.episode[step]).significant.any()
    leads = bool(differ and explained >= NOTABLE)
    how = "different" if leads else "only slightly different" if differ else "no distinct"
    claim = f"The goals lead in {how} directions."
    grounds = f"The goal explains {share(explained)} of the variance of an agent's move while it lasts."
    chapter.find("goal_directions", leads, claim, grounds, explained=explained)

    figure, (axes,) = charts.panels(1, 3.8, width=5.4)
    for place, (across, down) in enumerate(means):
        arrow = {"arrowstyle": "-|>", "color": plots.shade(place), "linewidth": 2, "shrinkA": 0, "shrinkB": 0}
        axes.annotate("", (across, -down), (0, 0), arrowprops=arrow)
    reach = 1.15 * (np.abs(means).max() or 1)
    labels = ("columns to the right", "rows up") if places.is_grid else ("x", "y")
    axes.set(xlim=(-reach, reach), ylim=(-reach, reach), aspect="equal", xlabel=labels[0], ylabel=labels[1])
    axes.locator_params(nbins=5)
    axes.grid()
    titles = [f"goal {number}" for number in shown]
    plots.key(axes, titles, range(len(shown)))
    caption = "The mean move from taking a goal to its end."
    chapter.show(page.figure(charts.as_svg(figure, "The mean move under each goal"), caption))

    ends = np.zeros((len(shown), *goal.shape), bool)
    for place, chosen in enumerate(members.T):
        ends[place, step[chosen] + period, slot[chosen]] = True
    everywhere = places.total(ends.max(0))
    shares = [ratio(places.total(end), everywhere * (everywhere >= FEWEST_IN_A_CELL)) for end in ends]
    caption = (
        "Of the goals that end in each cell, the share of each. White cells have under "
        f"{FEWEST_IN_A_CELL}. {places.reading}"
    )
    chapter.show(page.figure(plots.maps(shares, titles, "share of the cell's goals"), caption))


def _journeys(recording: Recording, places: Places) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The steps and slots at which a goal was taken and then held to its end, and the moves [R, 2]."""
    columns, period = recording.columns, recording.team.model.goal_steps
    acts, spots = columns["acts"], places.across_down
    goes_on = (acts[:-1] & columns["talks"][1:] & ~columns["first"][1:]) & (np.diff(recording.episode) == 0)[
        :, None
    ]
    hops, extent = np.diff(spots, axis=0), np.ptp(spots[columns["talks"]], axis=0) + places.is_grid
    wraps = (np.abs(hops) > 0.75 * extent) & (
        np.abs(hops) > 1
    )  # off one edge of a torus, and in at the other
    hops = (hops - wraps * np.sign(hops) * extent) * goes_on[..., None]
    travelled, lasted = (np.cumsum(np.insert(x, 0, 0, axis=0), axis=0, dtype=float) for x in (hops, goes_on))
    step, slot = np.nonzero((acts & (columns["memory/goal_left"] == period - 1))[:-period])
    whole = lasted[step + period, slot] - lasted[step, slot] == period
    step, slot = step[whole], slot[whole]
    return step, slot, travelled[step + period, slot] - travelled[step, slot]
