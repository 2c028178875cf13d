"""Plays a run, and writes a chapter for each analysis that applies to each team."""

from collections.abc import Iterator

import numpy as np

from ...experiment.errors import InputError
from ...models.streams import Streams
from ...pettingzoo_envs.team_env import Arrays
from ...rl.playback import Playback
from ...rl.threads import keep_freed_memory, single_threaded_torch
from .. import charts, page
from ..comparison import curves
from ..run_record import UNFINISHED, RunRecord
from ..text import listing, plural, printable
from . import geometry, plots
from .behaviour import Deeds, Places
from .calls import study_tasks
from .chapter import Chapter
from .goals import study_goals
from .latents import study_latents
from .meaning import describe_clusters, study_places, study_sights
from .messages import check_exchange, study_messages
from .reactions import study_reactions
from .recording import Recording, Size, choose_size, record, score
from .settings import AnalysisSettings
from .worth import score_table, study_worth

SCORED_EPISODES = 2000  # at most, by default. They take no memory, and a rare failure needs many.


def study(
    playback: Playback, run: RunRecord, settings: AnalysisSettings
) -> tuple[dict[str, list[Chapter]], list[str], Size]:
    """Each team's chapters, with the run's own under "", then warnings, and how much was recorded."""
    keep_freed_memory()
    modules = playback.modules()
    for team in playback.teams:
        has_channel = any(isinstance(part, Streams) and part.channel for part in modules[team.name].modules())
        if has_channel and len(team.agents) > 1:
            check_exchange(settings.exchange, team.model.passes)
    with single_threaded_torch(), charts.chart_style():
        size = choose_size(playback, modules, settings.episodes)
        more = size.episodes if playback.python_game else min(8 * size.episodes, SCORED_EPISODES)
        scored = size._replace(episodes=max(size.episodes, more))
        figures = score(playback, modules, scored)
        recordings = record(playback, modules, size)
        _check(recordings, settings)
        chapters = {
            recording.team.name: list(_study_team(playback, recording, run, settings, figures, scored))
            for recording in recordings
        }
        chapters[""] = [_training(playback, run, figures, scored)]
    warnings = [] if run.finished else [UNFINISHED]
    if cut := int(figures["cut"].sum()):
        warnings.append(
            f"{cut:,} of {scored.episodes:,} episodes were cut short, after {plural(size.limit, 'step')}."
        )
    return chapters, warnings, size


def _check(recordings: list[Recording], settings: AnalysisSettings) -> None:
    if not any("probe/message" in recording.columns for recording in recordings):
        for option in ("clusters", "exchange"):
            if getattr(settings, option):
                raise InputError(f"--{option} is for messages, and this run's model sends none.")
    for recording in recordings:
        if not np.isfinite(recording.columns["probe/hidden"][recording.columns["talks"]]).all():
            raise InputError(f"The model of {recording.team.name} gives numbers that are not finite.")


def _study_team(
    playback: Playback,
    recording: Recording,
    run: RunRecord,
    settings: AnalysisSettings,
    figures: Arrays,
    scored: Size,
) -> Iterator[Chapter]:
    columns, team = recording.columns, recording.team.name
    if not columns["acts"].any():
        chapter = Chapter("Actions")
        chapter.find(
            "none", None, "The team never acted.", "None of its agents was active in these episodes."
        )
        yield chapter
        return
    deeds, places = Deeds.of(recording, playback.config.env.name), Places.of(recording)
    talks = "probe/message" in columns and len(recording.agents) > 1
    if talks:
        chapter = Chapter("Messages")
        if sent := study_messages(chapter, recording, settings.exchange, settings.clusters):
            describe_clusters(chapter, recording, sent, deeds)
            if places:
                study_places(chapter, recording, sent, places)
            study_sights(chapter, recording, sent)
            study_reactions(chapter, recording, sent, deeds, places)
        study_worth(chapter, playback, team, scored, figures)
        yield chapter
    if "team/probe/latent" in columns:
        yield study_latents(recording, deeds, places)
    if "memory/goal" in columns and "memory/goal_left" in columns:
        yield study_goals(recording, deeds, places)
    if recording.spec.tasks:
        yield study_tasks(recording, run, figures, f"{team}/" * (len(playback.teams) > 1))
    if not talks and not {"team/probe/latent", "memory/goal", "memory/stack"} & set(columns):
        yield _study_hidden(recording, deeds)


def _study_hidden(recording: Recording, deeds: Deeds) -> Chapter:
    chapter, acts = Chapter("Hidden vectors"), recording.columns["acts"]
    projection = geometry.project(recording.columns["probe/hidden"][acts])
    has_channel = "probe/message" in recording.columns
    claim = (
        "A team of one has nobody to talk to."
        if has_channel
        else "This model shows no messages, latent, goals or calls."
    )
    width = recording.columns["probe/hidden"].shape[-1]
    grounds = f"Of its {width} hidden dimensions, {projection.dimensions} hold 90% of the variance."
    chapter.find("none", None, claim, grounds, dimensions=projection.dimensions)
    figure, (axes,) = charts.panels(1, 3.6, width=6.2)
    plots.components(axes, projection, deeds.choice[acts], "")
    if used := [int(deed) for deed in np.unique(deeds.choice[deeds.choice >= 0])]:
        plots.key(axes, [deeds.names[deed] for deed in used], used)
    caption = (
        "Each agent's last hidden vector" + ", coloured by the action that it then takes" * bool(used) + "."
    )
    chapter.show(page.figure(charts.as_svg(figure, "Principal components of hidden vectors"), caption))
    return chapter


def _training(playback: Playback, run: RunRecord, figures: Arrays, scored: Size) -> Chapter:
    chapter = Chapter("Score and training")
    metric = run.main_metric or playback.spec.main_metric
    chapter.show(page.table(score_table({f"On {plural(scored.episodes, 'fresh episode')}": figures}, metric)))
    if chart := curves.page_chart([curves.Line(0, run.name, [run])], metric, run.counts):
        caption = f"{printable(metric)} as logged during training, where the game may have begun easier."
        chapter.show(page.figure(chart, caption))
    if frozen := [team.name for team in playback.teams if team.frozen]:
        chapter.show(page.paragraph(f"Frozen in training: {listing(frozen)}.", quiet=True))
    return chapter
