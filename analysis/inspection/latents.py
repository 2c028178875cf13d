"""Which dimensions of a team's latent go with which joint behaviour. Z counts dimensions, Q behaviours."""

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from .. import charts, page
from ..tables import Cell, Table
from ..text import correlation, listing, p_value, plural, printable, share, signed
from . import geometry, plots
from .associations import NOTABLE_R, SIGNIFICANCE, Correlations, correlate, ratio
from .behaviour import Deeds, Places
from .chapter import Chapter
from .recording import Recording

MOST_SHOWN = 12  # dimensions
MOST_METRICS = 6
FEWEST_STEPS = 20  # of one joint action, for it to be drawn
TEST = (
    "Correlations. Bold: significant at 5% over all {pairs:,} pairs (Holm), in a two-sided t-test that "
    "counts each of the {episodes:,} episodes once."
)
BEHAVIOURS = (
    " An action's row is the share of agents that take it, agreement the share of pairs that take the same, "
    "and spread their mean distance from their middle."
)
CLAIMS = {  # for a notable link, a slight one, and none
    "latents": (
        "Latent dimensions go with the team's joint behaviour.",
        "Latent dimensions go only weakly with the team's joint behaviour.",
        "No latent dimension goes with any joint behaviour: the published finding does not hold here.",
    ),
    "latent_noise": (
        "The latent's random part steers the team.",
        "The latent's random part steers the team only a little.",
        "There is no sign that the latent's random part steers the team.",
    ),
}


def study_latents(recording: Recording, deeds: Deeds, places: Places | None) -> Chapter:
    chapter, latent = Chapter("Latents"), recording.columns["team/probe/latent"]  # [S, Z]
    names, behaviour = _joint_behaviour(recording, deeds, places)
    links = correlate(latent, behaviour, recording.episode)
    _judge(chapter, "latents", links, names)
    _show(chapter, "The latent and the same step's joint behaviour", links, names, recording, BEHAVIOURS)

    noise = recording.columns.get("team/memory/latent", recording.columns.get("team/noise/latent"))
    if noise is not None:
        effects = correlate(noise, behaviour, recording.episode)
        _judge(chapter, "latent_noise", effects, names)
        note = " The latent also follows the state. Its noise is drawn at random, so these links are causes."
        _show(chapter, "The latent's noise alone", effects, names, recording, note)
    _draw(chapter, latent, recording.episode, deeds)
    _study_episodes(chapter, recording, latent, deeds)
    return chapter


def _joint_behaviour(
    recording: Recording, deeds: Deeds, places: Places | None
) -> tuple[list[str], np.ndarray]:
    """[S, Q]"""
    acts = recording.columns["acts"]
    of_team, acting = deeds.of_team(), acts.sum(1)
    behaviour = dict(zip(deeds.names, of_team.T, strict=True))
    if (first := np.unique(deeds.choice[deeds.choice >= 0])).size:
        pairs = sum(count * (count - 1) for count in deeds.done[..., first].sum(1).T)
        behaviour["agreement"] = ratio(np.asarray(pairs), acting * (acting - 1))
    if places:
        spots = places.across_down * acts[..., None]
        middle = ratio(spots.sum(1), acting[:, None])
        distances = np.linalg.norm(spots - middle[:, None], axis=-1)
        behaviour["spread"] = ratio((distances * acts).sum(1), acting * (acting > 1))
    behaviour["reward"] = recording.columns["reward"].mean(1)
    return list(behaviour), np.stack(list(behaviour.values()), 1)


def _study_episodes(chapter: Chapter, recording: Recording, latent: np.ndarray, deeds: Deeds) -> None:
    """Whole episodes: their outcome, and which of two ways of sharing the work they show."""
    lengths = recording.over_episodes(np.ones(len(latent)))
    outcomes = {"return": recording.over_episodes(recording.columns["reward"].mean(1)), "length": lengths}
    outcomes |= {printable(name): values for name, values in list(recording.metrics.items())[:MOST_METRICS]}
    habits = recording.over_episodes(deeds.done.reshape(len(latent), -1)) / lengths[:, None]
    types = geometry.find_clusters(geometry.project(habits).points, 2) if habits.size else None
    if types and types.strength != "none":
        outcomes["solution type"] = types.labels
    means = recording.over_episodes(latent) / lengths[:, None]
    links = correlate(means, np.stack(list(outcomes.values()), 1), np.arange(recording.episodes))
    note = " Each episode's mean latent is set against its outcome."
    _show(chapter, "Whole episodes", links, list(outcomes), recording, note)
    if types is None:
        return
    split = "Split in two by how often each agent takes each action, "
    split += f"they have a silhouette of {types.silhouette:.2f}"
    if types.strength == "none":
        grounds = (
            f"{split}; a single cloud gets {types.baseline:.2f}." if types.count > 1 else "All are alike."
        )
        chapter.find("solutions", False, "The episodes do not fall into two types of solution.", grounds)
        return
    telling = [str(dimension) for dimension in np.flatnonzero(links.significant[:, -1])]
    claim = (
        f"The episodes fall into two types, which the latent {'tells' if telling else 'does not tell'} apart."
    )
    grounds = f"{split}, and {share(types.labels.mean())} are of the rarer type."
    grounds += f" The type goes with dimension {listing(telling)}." * bool(telling)
    chapter.find("solutions", bool(telling), claim, grounds, dimensions=len(telling))


def _judge(chapter: Chapter, topic: str, links: Correlations, names: list[str]) -> None:
    notable, slight, none = CLAIMS[topic]
    pairs, dimensions = links.strongest(), int(links.significant.any(1).sum())
    if not pairs:
        grounds = f"No pair of a dimension and a behaviour is significant at {SIGNIFICANCE:.0%}."
        chapter.find(topic, False, none, grounds, dimensions=0)
        return
    (dimension, behaviour), r, p = pairs[0], links.r[pairs[0]], links.p[pairs[0]]
    grounds = (
        f"There are significant links for {dimensions} of {plural(len(links.r), 'dimension')}. The strongest "
        f"is dimension {dimension} with “{names[behaviour]}” ({correlation(r)}, corrected {p_value(p)})."
    )
    is_notable = abs(r) >= NOTABLE_R
    chapter.find(topic, is_notable, notable if is_notable else slight, grounds, dimensions=dimensions, r=r)


def _show(
    chapter: Chapter, title: str, links: Correlations, names: list[str], recording: Recording, note: str
) -> None:
    strength = np.abs(links.r).max(1) + links.significant.any(1)
    shown, varies = sorted(np.argsort(-strength)[:MOST_SHOWN]), np.flatnonzero(links.r.any(0))
    if not len(varies):
        return

    def cell(r: float, significant: bool) -> Cell:
        return Cell(signed(r), bold=significant, shade=significant * float(np.clip(2.5 * r, -1, 1)))

    rows = [[names[q], *(cell(links.r[z, q], bool(links.significant[z, q])) for z in shown)] for q in varies]
    text = TEST.format(pairs=len(links.r) * len(varies), episodes=recording.episodes) + note
    if len(shown) < len(links.r):
        text += f" The {len(shown)} strongest of {len(links.r)} dimensions are shown."
    table = Table(["Dimension", *map(str, shown)], rows)
    chapter.show(page.heading(title, 3), page.table(table), page.paragraph(text, quiet=True))


def _draw(chapter: Chapter, latent: np.ndarray, episode: np.ndarray, deeds: Deeds) -> None:
    """The latent, coloured by what most agents do, from the angle that shows that best."""
    options = np.unique(deeds.choice[deeds.choice >= 0])
    if len(options) < 2:
        return
    votes = deeds.done[..., options].sum(1)
    # Ties are broken at random, or the first action would seem to lead.
    leading = options[(votes + np.random.default_rng(0).random(votes.shape) / 2).argmax(1)]
    fitted = (episode % 2 == 0) & votes.any(1)
    common = np.flatnonzero(np.bincount(leading[fitted]) >= FEWEST_STEPS)
    fitted, drawn = (
        fitted & np.isin(leading, common),
        (episode % 2 == 1) & votes.any(1) & np.isin(leading, common),
    )
    projection = geometry.project(latent[drawn]) if drawn.any() else None
    if len(common) < 2 or projection is None or projection.dimensions == 0:
        return
    figure, (left, right) = charts.panels(2, 3.6, width=9.4)
    labels = np.searchsorted(common, leading[drawn])
    plots.components(left, projection, labels, "Principal components")
    points = LinearDiscriminantAnalysis().fit(latent[fitted], leading[fitted]).transform(latent[drawn])
    plots.scatter(
        right,
        np.column_stack([points, projection.points]),
        labels,
        "The directions that part the actions best",
    )
    right.set(xlabel="direction 1", ylabel="direction 2" if points.shape[1] > 1 else "component 1")
    plots.key(right, [deeds.names[deed] for deed in common], range(len(common)))
    caption = (
        "The latent at each step, coloured by the action that most agents then take. The directions on the "
        "right were fitted to other episodes than those drawn."
    )
    chapter.parts.insert(0, page.figure(charts.as_svg(figure, "The latent by joint action"), caption))
