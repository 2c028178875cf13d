"""What the channel is worth: the score when a team hears nothing, and when it hears the wrong messages."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor

from ...experiment.statistics import mean_interval
from ...models.channel_layers import Links
from ...models.streams import Streams
from ...models.team_module import TeamModule
from ...pettingzoo_envs.team_env import Arrays
from ...rl.evaluation import games_at_once
from ...rl.placement import usable_cores
from ...rl.playback import Playback
from ...rl.threads import Threads
from .. import page
from ..comparison.scores import Metric
from ..tables import Cell, Table
from ..text import Scale, is_rate, p_value, plural, printable
from .associations import SIGNIFICANCE, difference_p
from .chapter import Chapter
from .recording import Size, score

MOST_METRICS = 12
# "About as well" is within 5% of a score. For a rate it is half of the rarer outcome's share, in bounds.
SCORE_MARGIN, LEAST_RATE_MARGIN, RATE_MARGIN = 0.05, 0.005, 0.02
HEARS_ITSELF = ("attention", "dense")  # these channels also carry an agent's own vector back to it
MOST_SELF_HEARERS = 64  # in a team that is shuffled, since the channel then runs once for each


def study_worth(chapter: Chapter, playback: Playback, team: str, size: Size, normal: Arrays) -> None:
    """Only this team's channel is touched. `normal`: the same episodes' figures with no change."""
    changed = {"Muted": playback.modules(), "Shuffled": playback.modules()}
    changed["Muted"][team].mute()
    if games_at_once(playback) < 2 or not shuffle(changed["Shuffled"][team]):
        del changed["Shuffled"]
    threads = Threads(1 if playback.python_game else min(playback.config.resources.cpus or 2, usable_cores()))
    try:
        scores = threads.map(lambda modules: score(playback, modules, size), list(changed.values()))
    finally:
        threads.close()
    figures = {"As trained": normal} | dict(zip(changed, scores, strict=True))

    spec = playback.spec
    own_return = f"{team}/return_per_agent" if len(playback.teams) > 1 else "return_per_agent"
    has_main = len(playback.teams) == 1 and all(spec.main_metric in found for found in figures.values())
    goals = {spec.main_metric: "min"} if spec.lower_is_better else {}
    names = dict.fromkeys([spec.main_metric] * has_main + [own_return])
    metrics = {name: Metric.parse(name, goals).sign for name in names}
    for condition in changed:
        _judge(chapter, condition.lower(), normal, figures[condition], metrics)
    note = (
        "Means with 95% intervals. Muted agents hear zeros, which they may never have heard in training. "
        "Shuffled agents hear messages sent in other games, which sound right but say nothing of their own."
    )
    if _hears_itself(changed["Muted"][team]):
        note += " In this channel an agent also hears itself. Muting cuts that too, and shuffling does not."
    table = page.table(score_table(figures, next(iter(names))))
    chapter.show(page.heading("What the channel is worth", 3), table, page.paragraph(note, quiet=True))


def _judge(chapter: Chapter, topic: str, normal: Arrays, changed: Arrays, signs: dict[str, int]) -> None:
    """By the first metric that differs. The main one may not, as when a team never wins at all."""
    tests = {name: min(1.0, len(signs) * difference_p(normal[name], changed[name])) for name in signs}
    name = next((name for name, p in tests.items() if p < SIGNIFICANCE), next(iter(tests)))
    if tests[name] < SIGNIFICANCE:
        effect = "worse" if signs[name] * (changed[name].mean() - normal[name].mean()) < 0 else "better"
    else:
        in_doubt = [each for each in signs if not _is_alike(each, signs[each], normal[each], changed[each])]
        effect, name = ("unknown", in_doubt[0]) if in_doubt else ("same", name)
    before, after, p = normal[name].mean(), changed[name].mean(), tests[name]
    scale, episodes = Scale(name, [before, after]), plural(len(normal["cut"]), "episode")
    grounds = f"{printable(name)} is {scale(after)}, against {scale(before)} as trained"
    grounds += f" ({episodes} each, {p_value(p)})."
    low, high = _difference(name, normal[name], changed[name])
    if p >= SIGNIFICANCE and _is_at_worst(name, signs[name], before):
        grounds += " That leaves no room to play worse."
    elif p >= SIGNIFICANCE and math.isfinite(low):
        unit = " points" * scale.percent
        grounds += f" The change is between {scale.bare(low)} and {scale.bare(high)}{unit} (95% interval)."
    holds = None if effect == "unknown" else effect == "worse"
    chapter.find(topic, holds, CLAIMS[topic][effect], grounds, normal=before, changed=after, p=p)


def _difference(name: str, normal: np.ndarray, changed: np.ndarray) -> tuple[float, float]:
    """The 95% interval of the change, joined from those of the two means by Newcombe's method."""
    old, new = (mean_interval(values, rate=is_rate(name)) for values in (normal, changed))
    if old["low"] is None or old["high"] is None or new["low"] is None or new["high"] is None:
        return -math.inf, math.inf
    change = new["mean"] - old["mean"]
    return (
        change - math.hypot(new["mean"] - new["low"], old["high"] - old["mean"]),
        change + math.hypot(new["high"] - new["mean"], old["mean"] - old["low"]),
    )


def _is_at_worst(name: str, sign: int, mean: float) -> bool:
    return is_rate(name) and abs(mean - (sign < 0)) < RATE_MARGIN


def _is_alike(name: str, sign: int, normal: np.ndarray, changed: np.ndarray) -> bool:
    """A difference that is not significant may still be large. Only a tight interval rules that out."""
    mean = float(normal.mean())
    rate_margin = min(RATE_MARGIN, max(LEAST_RATE_MARGIN, min(mean, 1 - mean) / 2))
    margin = rate_margin if is_rate(name) else SCORE_MARGIN * abs(mean)
    is_tight = max(map(abs, _difference(name, normal, changed))) < margin
    return is_tight and not _is_at_worst(name, sign, mean)


CLAIMS = {
    "muted": {
        "worse": "The team plays worse when muted.",
        "same": "The team plays about as well when muted.",
        "unknown": "These episodes cannot tell whether muting hurts the team.",
        "better": "The team plays better when muted.",
    },
    "shuffled": {
        "worse": "What is said matters: the team plays worse on messages from other games.",
        "same": "What is said matters little, if at all: other games' messages serve about as well.",
        "unknown": "These episodes cannot tell whether what is said matters.",
        "better": "The team plays better on messages from other games than on its own.",
    },
}


def score_table(figures: dict[str, Arrays], first: str) -> Table:
    """A row for each metric, and a column for each way of playing."""
    names = [
        name for name in next(iter(figures.values())) if name != "cut" and not name.endswith("team_return")
    ]
    rows = []
    for name in sorted(names, key=lambda name: (name != first, name.count("/"), name))[:MOST_METRICS]:
        estimates = [
            mean_interval(found[name], rate=is_rate(name)) if name in found else None
            for found in figures.values()
        ]
        scale = Scale(name, [estimate["mean"] for estimate in estimates if estimate])
        cells = [
            Cell(scale(e["mean"]), scale.interval(e["low"], e["high"]) * (e["low"] != e["high"])) if e else ""
            for e in estimates
        ]
        rows.append([printable(name), *cells])
    return Table(["Metric", *figures], rows)


def shuffle(module: TeamModule) -> bool:
    """Let each agent hear the others' messages of another game. False if that cannot be done."""
    keep_own = _hears_itself(module)
    if keep_own and module.team.size > MOST_SELF_HEARERS:
        return False
    layers = [layer for part in module.modules() if isinstance(part, Streams) for layer in part.layers]
    for layer in layers:
        layer.deliver = partial(_deliver_shuffled, layer.deliver, keep_own)  # pyright: ignore[reportArgumentType]
    return bool(layers)


def _hears_itself(module: TeamModule) -> bool:
    return any(isinstance(part, Streams) and part.channel in HEARS_ITSELF for part in module.modules())


def _deliver_shuffled(
    deliver: Callable[..., Tensor], keep_own: bool, messages: Tensor, hidden: Tensor, links: Links
) -> Tensor:
    """Slots keep their roles: each takes the message of the same slot in another game where that talks."""
    swapped = messages.flatten(0, -3).clone()  # [games, N, size]
    for slot, talks in enumerate(links.talks.flatten(0, -2).unbind(1)):
        games = torch.nonzero(talks)[:, 0]
        swapped[games, slot] = swapped[games.roll(1), slot]
    swapped = swapped.view_as(messages)
    if not keep_own:
        return deliver(swapped, hidden, links)
    heard = [
        deliver(torch.where(is_own[:, None], messages, swapped), hidden, links)[..., slot, :]
        for slot, is_own in enumerate(torch.eye(messages.shape[-2], dtype=torch.bool))
    ]
    return torch.stack(heard, -2)
