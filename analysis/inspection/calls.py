"""Tasks: how each was learned, and which calls which. K counts tasks, and D the levels of calls."""

from collections import Counter
from itertools import groupby

import numpy as np
from matplotlib.axes import Axes

from ...pettingzoo_envs.tasks import metric_name
from ...pettingzoo_envs.team_env import Arrays
from .. import charts, page
from ..comparison.curves import pool
from ..page import SERIES
from ..run_record import RunRecord
from ..tables import Cell, Table
from ..text import amount, listing, printable, share
from .associations import count_pairs, ratio
from .chapter import Chapter
from .recording import Recording

SOLVED = 0.9
RARELY = 0.05  # of steps inside a call
MOSTLY = 0.8  # of calls, to simpler tasks
MOST_IN_A_CHAIN = 4


def study_tasks(recording: Recording, run: RunRecord, figures: Arrays, prefix: str) -> Chapter:
    """`figures`: of the episodes that were scored. `prefix`: of this team's own metrics."""
    stack = recording.columns.get("memory/stack")
    chapter = Chapter("Tasks" if stack is None else "Tasks and calls")
    tasks = [printable(task) for task in recording.spec.tasks]
    keys = [metric_name(task) for task in recording.spec.tasks]
    found = {
        task: figures.get(f"success_rate/{key}", np.zeros(0)) for task, key in zip(tasks, keys, strict=True)
    }
    success = {task: float(values.mean()) for task, values in found.items() if len(values)}
    if success:
        worst = min(success, key=success.__getitem__)
        solved = sum(rate >= SOLVED for rate in success.values())
        claim = (
            f"{solved} of the {len(success)} tasks that were set succeed at least {SOLVED:.0%} of the time."
        )
        grounds = f"The lowest is “{worst}”, at {share(success[worst])}.{_order_learned(run, tasks, keys)}"
        chapter.find("tasks", None, claim, grounds, lowest=success[worst])
    _draw_training(chapter, run, tasks[:SERIES], keys[:SERIES], prefix)
    if stack is not None:
        _study_calls(chapter, recording, stack.astype(int), tasks, success)
    return chapter


def _order_learned(run: RunRecord, tasks: list[str], keys: list[str]) -> str:
    reached = {}
    for task, key in zip(tasks, keys, strict=True):
        curve = pool([run], f"success_rate/{key}", run.counts)
        if curve and (solved := curve.seeds[0] >= SOLVED).any():
            reached[task] = curve.x[solved.argmax()]
    if len(set(reached.values())) < 2:
        return ""
    first, *_, last = sorted(reached, key=reached.__getitem__)
    return (
        f" In training, “{first}” got there first, after {amount(reached[first])} env steps, and “{last}” "
        f"last, after {amount(reached[last])}."
    )


def _draw_training(chapter: Chapter, run: RunRecord, tasks: list[str], keys: list[str], prefix: str) -> None:
    titles = {"success_rate": "Success", f"{prefix}call_rate": "Steps inside a call"}
    logged = [metric for metric in titles if any(f"{metric}/{key}" in run.rows for key in keys)]
    if not logged:
        return
    figure, panels = charts.panels(len(logged), 3.3, width=charts.PAGE_WIDTH if len(logged) > 1 else 6.4)
    for axes, metric in zip(panels, logged, strict=True):
        _draw_rates(axes, run, [f"{metric}/{key}" for key in keys])
        axes.set_title(titles[metric])
    legend = [(n, task) for n, task in enumerate(tasks) if any(f"{m}/{keys[n]}" in run.rows for m in logged)]
    caption = "For each task that the game sets, as logged during training."
    chapter.show(page.figure(charts.as_svg(figure, "Success and call rate over training"), caption, legend))


def _draw_rates(axes: Axes, run: RunRecord, metrics: list[str]) -> None:
    for series, metric in enumerate(metrics):
        if curve := pool([run], metric, run.counts):
            style = charts.line_style(series) | {"marker": "o" * (len(curve.x) == 1), "markersize": 4}
            axes.plot(curve.x, curve.seeds[0], gid=charts.group_of(series), **style)
    axes.update_datalim([(0, 0)])  # so that a lone point gets a margin
    axes.autoscale_view()
    axes.set(xlim=(0, None), ylim=(-0.02, 1.02))
    axes.locator_params("x", nbins=6)
    axes.grid()
    charts.count_along(axes, "env steps")
    charts.percent_up(axes)


def _study_calls(
    chapter: Chapter, recording: Recording, stack: np.ndarray, tasks: list[str], success: dict[str, float]
) -> None:
    """`stack` [S, N, 2 D + 1]: each level's task or -1, then the steps that each call has lasted."""
    depth, count, acts = stack.shape[-1] // 2, len(tasks), recording.columns["acts"]
    frames, ages = stack[..., : depth + 1], stack[..., depth + 1 :]
    root, inside = frames[..., 0], (frames[..., 1] >= 0) & acts
    begins = (frames[..., 1:] >= 0) & (ages == 1) & acts[..., None]  # [S, N, D]
    calls = count_pairs(frames[..., :-1][begins], frames[..., 1:][begins], (count, count))  # [caller, called]
    is_set = (recording.columns["first"] | (root != np.roll(root, 1, axis=0))) & acts
    times_set, steps = (np.bincount(root[where], minlength=count) for where in (is_set, acts))
    length = ratio(steps, times_set)
    rate = ratio(np.bincount(root[inside], minlength=count), steps)

    overall = inside.sum() / max(1, acts.sum())
    grounds = f"{share(overall)} of its steps are taken inside a call."
    if overall < RARELY:
        chapter.find(
            "calls",
            False,
            "The policy hardly calls itself: the published finding does not hold here.",
            grounds,
            rate=overall,
        )
    else:
        chapter.find("calls", True, "The policy calls itself.", grounds, rate=overall)
        _judge_direction(chapter, calls, length, tasks)

    chains = _chains(root, frames[..., 1], begins[..., 0], is_set, acts)
    shown = sorted(np.argsort(-steps, kind="stable")[: min(SERIES, np.count_nonzero(steps))])
    rows = [
        [
            *(Cell(tasks[task], swatch=int(task)), _commonest(chains[task], tasks)),
            *(
                share(success[tasks[task]]) if tasks[task] in success else "",
                f"{length[task]:.1f}",
                share(float(rate[task])),
            ),
        ]
        for task in shown
    ]
    header = ["Task", "Commonest calls, in order", "Success", "Steps", "Inside a call"]
    chapter.show(page.heading("Who calls whom", 3), page.table(Table(header, rows, labels=2)))
    if calls.any():
        chances = times_set + np.bincount(frames[..., 1:-1][begins[..., :-1]], minlength=count)
        each = np.nan_to_num(ratio(calls, chances[:, None]))
        callers, called = (
            sorted(np.argsort(-n, kind="stable")[: min(SERIES, np.count_nonzero(n))])
            for n in (chances, calls.sum(0))
        )
        rows = [
            [
                tasks[a],
                *(
                    Cell(f"{each[a, b]:.2f}" if calls[a, b] else "", shade=min(1, float(each[a, b])))
                    for b in called
                ),
            ]
            for a in callers
        ]
        note = "How often the row's task calls the column's, each time that it runs and may call."
        chapter.show(
            page.table(Table(["Caller", *(tasks[b] for b in called)], rows)), page.paragraph(note, quiet=True)
        )


def _judge_direction(chapter: Chapter, calls: np.ndarray, length: np.ndarray, tasks: list[str]) -> None:
    """A task counts as simpler if the agent needs clearly fewer steps when the game sets it."""
    simpler = length[None, :] < 0.8 * length[:, None]  # [caller, called]
    downwards = calls[simpler].sum() / calls.sum() if calls.any() else 0.0
    order = np.argsort(-calls, axis=None)[:3]
    pairs = [
        f"“{tasks[a]}” calls “{tasks[b]}”"
        for a, b in zip(*np.unravel_index(order, calls.shape), strict=True)
        if calls[a, b]
    ]
    if downwards >= MOSTLY:
        claim = "Longer tasks call shorter ones, as the recursive policy's authors found."
    elif downwards > 0.5:
        claim = "Most calls go from longer tasks to shorter ones, but many do not."
    else:
        claim = "Longer tasks do not mainly call shorter ones: the published finding does not hold here."
    grounds = f"{share(downwards)} of calls go to a task that takes under 80% of the caller's steps."
    grounds += f" Most often, {listing(pairs)}." * bool(pairs)
    chapter.find("hierarchy", downwards >= MOSTLY, claim, grounds, downwards=downwards)


def _chains(
    root: np.ndarray, called: np.ndarray, begins: np.ndarray, is_set: np.ndarray, acts: np.ndarray
) -> dict[int, Counter]:
    """Task -> how often it made each sequence of calls. A call that is repeated at once counts once."""
    turn = is_set.T.cumsum() - 1  # slot by slot: which setting of a task each step belongs to
    sequences: list[list[int]] = [[] for _ in range(is_set.sum())]
    for number, task in zip(turn[begins.T.ravel()], called.T[begins.T], strict=True):
        sequences[number].append(int(task))
    chains: dict[int, Counter] = {int(task): Counter() for task in np.unique(root[acts])}
    for task, sequence in zip(root.T[is_set.T], sequences, strict=True):
        chains[task][tuple(task for task, _ in groupby(sequence))] += 1
    return chains


def _commonest(chains: Counter, tasks: list[str]) -> str:
    def spelt(chain: tuple[int, ...]) -> str:
        names = [tasks[task] for task in chain[:MOST_IN_A_CHAIN]] + ["…"] * (len(chain) > MOST_IN_A_CHAIN)
        return " → ".join(names) or "none"

    common = [(chain, count / chains.total()) for chain, count in chains.most_common(2)]
    return "; ".join(
        f"{spelt(chain)} ({share(part)})" for n, (chain, part) in enumerate(common) if n == 0 or part >= 0.1
    )
