"""What a team says: how loudly, and in which clusters. After Sukhbaatar, Szlam and Fergus (2016)."""

from typing import NamedTuple

import numpy as np

from ...experiment.errors import InputError
from ...models.config import OWN_CHANNELS
from .. import charts, page
from ..text import listing, plural, share
from . import geometry, plots
from .chapter import Chapter
from .geometry import QUIET, Clusters, Projection
from .recording import Recording

FEWEST_MESSAGES = 40  # that are worth clustering


class Sent(NamedTuple):
    """R messages, each with its cluster. The quiet ones have the label -1."""

    step: np.ndarray
    slot: np.ndarray
    episode: np.ndarray
    label: np.ndarray
    names: dict[int, str]  # of the labels in use
    lag: int  # 1 if a message was made a step before it is heard, as a recurrent cell's first is

    def senders(self, recording: Recording, label: int) -> np.ndarray:
        """bool [S, N]: where a cluster is sent."""
        senders, rows = np.zeros_like(recording.columns["talks"]), self.label == label
        senders[self.step[rows], self.slot[rows]] = True
        return senders

    def informed(self, recording: Recording, slots: slice) -> np.ndarray:
        """bool [R]: the messages from these slots, but for those made before the sender saw anything."""
        is_new = recording.columns["first"][self.step, self.slot] | (self.step == 0)
        return (self.slot >= slots.start) & (self.slot < slots.stop) & ~(is_new & bool(self.lag))


def study_messages(
    chapter: Chapter, recording: Recording, exchange: int | None, clusters: int | None
) -> Sent | None:
    """None if the messages do not vary, or are too few."""
    step, slot = np.nonzero(recording.columns["talks"])
    if len(step) < FEWEST_MESSAGES:
        chapter.find(
            "silence", None, "The team hardly ever talks.", f"It sent {plural(len(step), 'message')}."
        )
        return None
    model = recording.team.model
    if exchange is None and OWN_CHANNELS.get(model.name, model.channel) == "discrete":
        exchange = 1  # pairs of symbols have no geometry worth clustering
    exchanges, vectors, which = _vectors(
        recording.columns["probe/message"][step, slot], model.passes, exchange
    )
    loudness = geometry.loudness(vectors)
    offset = geometry.loudness(vectors - geometry.resting_point(vectors))
    quiet = _judge_silence(chapter, loudness, offset, exchanges)

    projection = geometry.project(vectors)
    found = geometry.find_clusters(projection.points[~quiet], clusters)
    _judge_clusters(chapter, found, projection, vectors.shape[1], bool(quiet.any()))
    labels = np.full(len(step), -1)
    labels[~quiet] = found.labels

    hidden = geometry.project(recording.columns["probe/hidden"][step, slot])
    caption = (
        f"{len(step):,} messages ({which}) and their senders' last hidden vectors, on their first two "
        "principal components. Colours and numbers are the messages' clusters, grey points are quiet, and + "
        "is the vector of zeros. On the right, the grey band counts as near."
    )
    chapter.show(page.figure(_draw(projection, hidden, labels, loudness, offset), caption))
    names = {int(label): f"cluster {label + 1}" if label >= 0 else "quiet" for label in np.unique(labels)}
    lag = int(not model.has_mlp_exchanges and (exchange or model.passes) == 1)
    return Sent(step, slot, recording.episode[step], labels, names, lag) if len(names) > 1 else None


def _draw(
    messages: Projection, hidden: Projection, labels: np.ndarray, loudness: np.ndarray, offset: np.ndarray
) -> page.Html:
    figure, (left, middle, right) = charts.panels(3, 3.3)
    for axes, cloud, title in ((left, messages, "Messages"), (middle, hidden, "Hidden vectors")):
        plots.components(axes, cloud, labels, title)
        plots.name_clusters(axes, cloud.points, labels)
    left.plot(*messages.zero[:2], "+", color="black", markersize=11)
    bins, weights = np.linspace(0, 1.2, 49).tolist(), np.full(len(labels), 1 / len(labels))
    style = {"weights": weights, "histtype": "step", "linewidth": 1.4}
    right.hist(loudness.clip(max=1.2), bins, color=charts.INK, label="from zero", **style)
    right.hist(offset.clip(max=1.2), bins, color=page.colour(1), label="from the usual message", **style)
    right.axvspan(0, QUIET, color=page.GREY, alpha=0.3, lw=0)
    right.set(title="Loudness", xlabel="distance (1 = a loud message's)", ylabel="share of messages")
    right.set(xlim=(-0.01, 1.21), ylim=(0, 1.3 * right.get_ylim()[1]))
    right.locator_params("y", nbins=5)
    charts.percent_up(right)
    right.legend(loc="upper right", fontsize=8.5)
    return charts.as_svg(figure, "Principal components and loudness of messages")


def check_exchange(exchange: int | None, count: int) -> None:
    if exchange and exchange > count:
        raise InputError(f"There is no exchange {exchange}: the model has {count} in each step.")


def _vectors(
    vectors: np.ndarray, passes: int, exchange: int | None
) -> tuple[list[np.ndarray], np.ndarray, str]:
    """Each exchange's messages if they are joined, the vectors to be studied, and what those are."""
    count = passes if passes and vectors.shape[1] % passes == 0 else 1  # a user's model may differ
    check_exchange(exchange, count)
    parts = np.split(vectors, count, axis=1)
    if count == 1:
        return [], vectors, "one from each agent at each step"
    if exchange:
        return [], parts[exchange - 1], f"exchange {exchange} of {count}"
    return parts, vectors, f"the {count} exchanges of a step, joined"


def _judge_silence(
    chapter: Chapter, loudness: np.ndarray, offset: np.ndarray, exchanges: list[np.ndarray]
) -> np.ndarray:
    """Returns the messages that count as quiet."""
    silent, resting = loudness < QUIET, offset < QUIET
    figures = {"near_zero": silent.mean(), "near_usual": resting.mean()}
    near_zero = f"{share(silent.mean()) if silent.any() else 'None'} are shorter than a fifth of a loud one"
    shares = [share((geometry.loudness(part) < QUIET).mean()) for part in exchanges]
    if set(shares) - {share(silent.mean())}:
        near_zero += f" ({listing(shares, 16)} in the {len(exchanges)} exchanges alone)"
    quiet = silent
    if silent.mean() > 0.5:
        claim, grounds = "Most messages are near-silent, as CommNet's authors found.", f"{near_zero}."
    elif resting.mean() > 0.5:
        claim, quiet = "Most messages are not near-silent, but they are nearly the same.", silent | resting
        grounds = (
            f"{near_zero}, so CommNet's finding does not hold as stated. However, {share(resting.mean())} "
            "lie near one usual message, and a constant tells a listener as little as silence."
        )
    else:
        claim = "Most messages are not near-silent: CommNet's finding does not hold here."
        grounds = (
            f"{near_zero}. Nor does a constant stand in for silence: {share(resting.mean())} lie near the "
            "most usual message."
        )
    chapter.find("silence", bool(silent.mean() > 0.5), claim, grounds, **figures)
    return quiet


def _judge_clusters(
    chapter: Chapter, found: Clusters, projection: Projection, size: int, has_quiet: bool
) -> None:
    subject = "The other messages" if has_quiet else "The messages"
    spread = f"Of the {size} dimensions, {projection.dimensions} hold 90% of the variance."
    fit = (
        f"Their silhouette is {found.silhouette:.2f}, where 1 is tight and far apart, and a single "
        f"cloud of the same shape gets {found.baseline:.2f}. "
    )
    if found.count == 0:
        claim, grounds = "There is no other message.", "Nothing is said, so there is nothing to cluster."
    elif found.count == 1:
        claim, grounds = f"{subject} are all the same.", "They form a single cluster."
    elif found.exact:
        claim, grounds = (
            f"{subject} are a vocabulary of exactly {found.count} vectors.",
            f"Each is a cluster. {spread}",
        )
    elif found.strength == "none":
        claim = f"{subject} form no distinct clusters."
        grounds = f"The {found.count} clusters below only cut up a continuum. {fit}{spread}"
    else:
        kind = "clear" if found.strength == "clear" else "loose, overlapping"
        claim, grounds = f"{subject} fall into {found.count} {kind} clusters.", fit + spread
    figures = {"clusters": found.count, "silhouette": found.silhouette, "dimensions": projection.dimensions}
    chapter.find("clusters", found.strength != "none", claim, grounds, **figures)
