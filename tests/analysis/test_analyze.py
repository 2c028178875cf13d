"""`huddle analyze` on small trained runs, and its chapters on recordings whose truth is known."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from browser import Page, needs_browser, open_page
from gymnasium.spaces import Discrete
from made_up_runs import write_folder
from typer.testing import CliRunner

from huddle.analysis import analyze
from huddle.analysis.inspection.behaviour import Deeds, Places
from huddle.analysis.inspection.calls import study_tasks
from huddle.analysis.inspection.chapter import Chapter
from huddle.analysis.inspection.goals import study_goals
from huddle.analysis.inspection.meaning import study_places
from huddle.analysis.inspection.messages import study_messages
from huddle.analysis.inspection.reactions import study_reactions
from huddle.analysis.inspection.recording import Recording, Size, record, score
from huddle.analysis.run_record import RunRecord
from huddle.cli.main import app
from huddle.models.config import ModelConfig
from huddle.pettingzoo_envs.spec import GameSpec, Kind
from huddle.rl import train
from huddle.rl.playback import Playback
from huddle.rl.teams import Team

TOYS = Path(__file__).parents[1] / "toy_games.py"
QUICK = [
    "algo.games=32",
    "algo.rollout=8",
    "resources.runners=0",
    "resources.cpus=1",
    "evaluation.episodes=0",
]
NAME = r"<img src=x onerror=alert(1)> $\frac{$"
RANDOM = np.random.default_rng


def learn(out, *overrides, steps=256):
    return train(None, [*QUICK, f"steps={steps}", "speed.compile=false", *overrides], out=out)


def by_topic(findings):
    return {found.topic: found for found in findings}


def made_up(columns, length, tasks=(), **model):
    """A recording of episodes of one length, in which all agents always act."""
    steps, agents = next(iter(columns.values())).shape[:2]
    names = tuple(map(str, range(agents)))
    spec = GameSpec(names, (Kind("car", tuple(range(agents)), Discrete(2), Discrete(2)),), tasks=tasks)
    always = np.ones((steps, agents), bool)
    usual = {"acts": always, "talks": always, "first": always & (np.arange(steps) % length == 0)[:, None]}
    return Recording(
        Team("team", names, ModelConfig(**model)), spec, usual | columns, np.arange(steps) // length, {}
    )


@pytest.fixture(scope="module")
def tell(tmp_path_factory):
    """Only `a` sees the target. The run has a name that a page must not take for markup."""
    folder = tmp_path_factory.mktemp("tell")
    run = learn(folder / NAME, f"env.name={TOYS}:Tell", steps=5000)
    result = CliRunner().invoke(app, ["analyze", run.path, "-o", str(folder / "a.html"), "--episodes", "300"])
    assert result.exit_code == 0, result.output
    return run, folder / "a.html", result.stdout


def test_the_clusters_recover_the_target_and_the_channel_is_what_carries_it(tell):
    run, _, printed = tell
    found = by_topic(analyze(run, episodes=300, exchange=1).findings["team"])
    assert found["clusters"].figures["clusters"] == 5  # one for each target, and what b always says
    assert (found["sights"].holds, found["sights"].figures["accuracy"]) == (True, 1)
    assert found["reactions"].figures["after"] > 0.9
    for control in ("muted", "shuffled"):
        assert found[control].figures["normal"] > 0.95
        assert found[control].figures["changed"] == pytest.approx(0.25, abs=0.08)
    assert "The clusters recover what “a” sees." in printed


@needs_browser
def test_the_page_opens_offline_and_shows_the_runs_name_as_text(tell, tmp_path):
    page, console = open_page(tell[1], tmp_path)
    assert not console
    assert not page.outside_links
    assert not page.tags & {"img", "script"}
    assert all(text in page.text for text in (NAME, "Hidden vectors", "[0, 0, 1, 0]", "Shuffled"))


def test_bad_input_is_named_and_nothing_is_written(tell, tmp_path):
    run, existing, _ = tell
    supervised = write_folder(tmp_path / "words", {"task": "words", "seed": 0}, [], None)
    shutil.copytree(run, tmp_path / "early", ignore=shutil.ignore_patterns("checkpoints"))
    before, out = existing.read_bytes(), tmp_path / "a.html"
    for arguments, message in [
        ([run, "-o", existing], "--force"),
        ([run, "-o", tmp_path / "a.pdf"], "a.html"),
        ([run, "-o", out, "--exchange", 3, "--episodes", 20], "the model has 2"),
        ([run, "-o", out, "--episodes", 5], "20"),
        ([run, "-o", out, "algo.lr=1"], "no effect"),
        ([supervised, "-o", out], "huddle report"),
        ([tmp_path / "early", "-o", out], "no checkpoint yet"),
    ]:
        result = CliRunner().invoke(app, ["analyze", *map(str, arguments)], catch_exceptions=False)
        assert (result.exit_code, message in result.stderr) == (2, True), result.stderr
    assert (existing.read_bytes(), out.exists()) == (before, False)


def test_each_team_gets_the_analyses_of_its_own_model(tmp_path):
    red, blue = "{name: discrete, symbols: 3}", "{name: variational, logit_scale: 3, latent_size: 2}"
    run = learn(
        tmp_path, f"env.name={TOYS}:TwoTeams", f"teams={{red: {{model: {red}}}, blue: {{model: {blue}}}}}"
    )
    analysis = analyze(run, episodes=300)
    red, blue = (by_topic(analysis.findings[team]) for team in ("red", "blue"))
    assert red["clusters"].figures["clusters"] == 3
    assert "red/return_per_agent" in red["muted"].grounds
    assert not red["shuffled"].holds  # it is untrained
    assert blue.keys() == {"latents", "latent_noise", "solutions"}
    assert blue["latent_noise"].holds
    assert all(title in Page(analysis.html()).text for title in ("Messages of red", "Latents of blue"))


def test_a_recording_holds_whole_episodes_and_agrees_with_the_modules_own_tallies(tmp_path, monkeypatch):
    playback = Playback.open(
        learn(tmp_path, "env.name=two_goals", "model.name=recursive", "model.call_depth=2")
    )
    monkeypatch.setattr("huddle.rl.evaluation.BLOCK_AGENTS", 7)  # so that each game plays several episodes
    size, modules = Size(30, 20), playback.modules()
    (recording,), figures = record(playback, modules, size), score(playback, modules, size)
    lengths = np.bincount(recording.episode)
    assert sorted(lengths) == sorted(figures["episode_length"])
    assert np.flatnonzero(recording.columns["first"]).tolist() == recording.starts.tolist()
    returns = recording.over_episodes(recording.columns["reward"][:, 0])
    assert returns == pytest.approx(recording.metrics["success_rate"] - 0.1 * lengths, abs=1e-5)
    chapter = study_tasks(recording, RunRecord.read(tmp_path, "run"), figures, "")
    expected = np.average(figures["call_rate"], weights=figures["episode_length"])
    assert by_topic(chapter.findings)["calls"].figures["rate"] == pytest.approx(expected)


@pytest.mark.parametrize("constant", [0, 3])
def test_silence_and_clusters_tied_to_places_are_found_where_they_are(constant):
    """Cars speak in two of ten cells, and all brake when one speaks in the first."""
    random = RANDOM(0)
    cell = random.integers(10, size=(600, 3))
    message = np.eye(10)[cell][..., :4] * [1, 1, 0, 0] + random.normal(0, 0.02, (600, 3, 4)) + constant
    brakes = (cell == 0).sum(1, keepdims=True) > (cell == 0)
    columns = {
        "probe/message": message,
        "probe/hidden": message,
        "choice/car/discrete": brakes[..., None] * 1,
    }
    recording = made_up(columns | {"position": np.stack(divmod(cell, 5), -1) * 1.0}, 10, exchanges=1)
    chapter, places = Chapter(""), Places.of(recording)
    sent = study_messages(chapter, recording, None, None)
    study_places(chapter, recording, sent, places)
    study_reactions(chapter, recording, sent, Deeds.of(recording, "traffic_junction"), places)
    found = by_topic(chapter.findings)
    assert found["silence"].holds == (constant == 0)
    assert found["silence"].figures["near_usual"] == pytest.approx(np.mean(cell > 1))
    assert ("does not hold" in found["silence"].grounds) == (constant != 0)
    assert (found["clusters"].holds, found["clusters"].figures["clusters"]) == (True, 2)
    assert (found["places"].holds, found["places"].figures["accuracy"]) == (True, 1)
    assert "“brake” is at 100.0%" in found["reactions"].grounds


@pytest.mark.parametrize("obeys", [True, False])
def test_goals_are_seen_to_lead_somewhere_only_if_they_do(obeys):
    """On a ring of 9 cells, goal 0 means left and goal 1 right."""
    goal = RANDOM(0).integers(2, size=(300, 2)).repeat(2, 0)
    action = goal if obeys else RANDOM(1).integers(2, size=goal.shape)
    column = ((2 * action - 1).cumsum(0) - (2 * action - 1)) % 9
    columns = {
        "memory/goal": goal[..., None],
        "memory/goal_left": np.tile([[1], [0]], (300, 2)),
        "choice/car/discrete": action[..., None],
        "position": np.stack([0 * column, column], -1) * 1.0,
    }
    recording = made_up(columns, 10, goals=4, goal_steps=2)
    found = by_topic(study_goals(recording, Deeds.of(recording, ""), Places.of(recording)).findings)
    assert found["goals"].figures["used"] == 2
    assert found["goal_actions"].holds == found["goal_directions"].holds == obeys
    assert found["goal_directions"].figures["explained"] == pytest.approx(float(obeys), abs=0.02)


def test_who_calls_whom():
    """The task "both" calls "left" for two steps, then "right" for two. Those two last two steps each."""
    both = [[2, 0, 1], [2, 0, 2], [2, 1, 1], [2, 1, 2]]
    stack = np.array((both + [[0, -1, 0]] * 2 + [[1, -1, 0]] * 2) * 10)[:, None]
    recording = made_up({"memory/stack": stack}, 8, tasks=("left", "right", "both"))
    chapter = study_tasks(recording, RunRecord("run", {}, {}, {}, None, {}), {}, "")
    found = by_topic(chapter.findings)
    assert (found["calls"].figures["rate"], found["hierarchy"].figures["downwards"]) == (0.5, 1)
    assert "left → right (100%)" in Page("".join(chapter.parts)).text
