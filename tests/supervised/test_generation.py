"""The task `generate`: what it learns, what it may not see, and its commands."""

import re
import shutil

import numpy as np
import pyarrow.csv
import pytest
from PIL import Image
from typer.testing import CliRunner

from huddle.cli.main import app
from huddle.experiment.errors import InputError
from huddle.supervised import evaluate, load_run, train
from huddle.supervised.generation import load_forecaster
from huddle.supervised.trajectories.synthetic import formations

SEEN, WINDOW = 4, 16
SMALL = {
    "model": {"width": 32, "memory": 16, "goal_width": 32},
    "resources.cpus": 1,
    "speed.precision": "float32",
    "forecast.rollouts": 4,
    "evaluation.batch": 64,
}
SHORT = {"dataset.window": WINDOW, "forecast.seen": SEEN}
UNTRAINED = SMALL | {"samples": 16, "optim.batch": 8}


def means(evaluation):
    return {name: figure["mean"] for name, figure in evaluation["metrics"].items()}


def huddle(*arguments):
    return CliRunner().invoke(app, [str(argument) for argument in arguments])


@pytest.fixture(scope="module")
def court(tmp_path_factory):
    """Plays [S, T, 11, 2] in which the offence runs to a formation's spots, and their file."""
    offence = formations(400, WINDOW).xy
    xy = np.concatenate([offence[:, :, :1] + 1, offence, 0.8 * offence + (1, 5)], 2)
    file = tmp_path_factory.mktemp("court") / "plays.npz"
    np.savez(file, data=xy.reshape(400, WINDOW, 22), groups=np.arange(400))
    return xy, file


@pytest.fixture(scope="module")
def run(court):
    settings = {
        "data": str(court[1]),
        "samples": 5000,
        "optim.batch": 24,
        "optim.lr": 1e-2,
        "augment": "none",
    }
    return train("basketball", SMALL | SHORT | settings, out=court[1].with_name("run"))


@pytest.fixture(scope="module")
def forecaster(run):
    return load_forecaster(run.path)


def test_a_short_run_beats_the_baselines_at_a_real_pace(run):
    found = means(run.evaluation)
    assert found["fde"] < min(found["standing_fde"], found["constant_velocity_fde"])
    assert found["agent_best_fde"] <= found["best_fde"]
    assert found["speed"] == pytest.approx(found["real_speed"], rel=0.2)
    assert found["log_likelihood"] < found["log_likelihood_given_goals"]
    assert found["goal_reached"] > 1.3 * found["goal_reached_unset"]


def test_an_agent_goes_to_the_goal_that_is_set(forecaster, court):
    burn_in = court[0][:50, :SEEN]
    ends = [forecaster.generate(burn_in, goals={2: (22, y)}).xy[:, :, -1, 2] for y in (12, 37)]
    assert (ends[1][..., 1] > ends[0][..., 1]).mean() > 0.95
    assert (forecaster.generate(burn_in, goals={2: (22, 12)}).goals[..., 2, :] == (22.5, 12.5)).all()


@pytest.mark.parametrize("design", ["relative", "talk"])
def test_changing_the_future_changes_no_forecast(court, tmp_path, design):
    """Stationary labels look ahead from within the burn-in, and the talk's design has goals there."""
    xy, file = court
    other = xy.copy()
    other[:, SEEN:] = other[::-1, SEEN:]
    np.savez(tmp_path / "other.npz", data=other.reshape(400, WINDOW, 22), groups=np.arange(400))
    settings = {
        "data": str(file),
        "model.design": design,
        "goals.labels": "stationary",
        "evaluation.samples": 0,
    }
    path = train("basketball", UNTRAINED | SHORT | settings, out=tmp_path / "run").path
    forecasts, scores = [], []
    for data in ({"data": str(file)}, {"data": str(tmp_path / "other.npz")}):
        loaded = load_forecaster(path, data)
        forecasts.append(loaded.generate(loaded.burn_ins()))
        scores.append(means(evaluate(path, data | {"evaluation.samples": 8})))
    np.testing.assert_array_equal(forecasts[0].xy, forecasts[1].xy)
    np.testing.assert_array_equal(forecasts[0].goals, forecasts[1].goals)
    assert scores[0]["fde"] != scores[1]["fde"]
    for name in ("speed", "spacing", "path_length", "goal_reached"):  # of the test's own rollouts
        assert scores[0][name] == scores[1][name]


def test_the_label_that_is_set_decides_whether_boids_flock(tmp_path):
    settings = {"dataset.window": 20, "dataset.sequences": 400, "samples": 2400, "optim.batch": 16}
    run = train("boids", SMALL | settings | {"optim.lr": 1e-2}, out=tmp_path / "run")
    assert means(run.evaluation)["label_auc"] > 0.75  # 0.5 if the label is ignored
    forecaster = load_forecaster(run.path)
    assert (forecaster.generate(forecaster.burn_ins(), label=1).labels == 1).all()
    with pytest.raises(InputError, match="one of 0 to 1"):
        forecaster.generate(forecaster.burn_ins(), label=2)


@pytest.fixture(scope="module")
def crowd(tmp_path_factory):
    """Walkers who come and go, as a table."""
    random, rows = np.random.default_rng(0), []
    for walker in range(120):
        first, frames = random.integers(400), random.integers(15, 50)
        track = random.uniform(0, 10, 2) + (
            random.normal(0, 0.3, 2) + random.normal(0, 0.03, (frames, 2))
        ).cumsum(0)
        rows += [(first + frame, walker, *xy) for frame, xy in enumerate(track)]
    file = tmp_path_factory.mktemp("crowd") / "square.txt"
    np.savetxt(file, rows, ["%d", "%d", "%.3f", "%.3f"])
    return file


@pytest.mark.parametrize("name", ["macro_vrnn", "rnn_gauss"])
def test_crowds_of_any_size_run_anywhere(crowd, tmp_path, name):
    settings = {"data": str(crowd), "crowd": 4, "dataset.partial": True, "model.name": name}
    run = train("pedestrians", UNTRAINED | settings | {"evaluation.samples": 16}, out=tmp_path / "run")
    assert np.isfinite(list(means(run.evaluation).values())).all()
    assert run.config.crowd == load_run(run.path)[0].splits.train[np.arange(5)]["xy"].shape[2]

    forecaster = load_forecaster(run.path)
    burn_in = np.random.default_rng(0).normal(0, 0.2, (2, 8, 30, 2)).cumsum(1)
    burn_in[0, :, 5:], burn_in[1, :3, 0], burn_in[1, -1, 29] = np.nan, np.nan, np.nan
    here, there = (forecaster.generate(burn_in + shift, frames=3).xy for shift in (0, 50))
    assert (np.isnan(here[..., 0]) == np.isnan(burn_in[:, None, -1, :, 0])).all()
    np.testing.assert_allclose(there - 50, here, atol=1e-2)
    assert huddle("render", run.path, "-o", tmp_path / "crowd.png").exit_code == 0


def test_mirrored_windows_get_the_labels_of_their_own_tracks(run):
    task, _ = load_run(run.path, {"augment": "mirror"})
    windows = task.splits.train
    batch = windows[np.array([7, 7 + len(windows) // 2])]
    for name in ("xy", "others"):
        np.testing.assert_allclose(batch[name][1], batch[name][0] * (1, -1) + (0, 50), atol=1e-5)
    np.testing.assert_array_equal(batch["goals"][:, 0], task.survey.labeller.grid.index(batch["xy"][:, -1]))


def test_the_command_writes_what_python_gives(run, forecaster, court, tmp_path):
    burn_in = court[0][:3, :SEEN]
    np.save(tmp_path / "start.npy", burn_in.reshape(3, SEEN, 22))
    expected = forecaster.generate(burn_in, goals={0: (5, 25)}, frames=30)
    options = ["--from", tmp_path / "start.npy", "forecast.goals={0: [5, 25]}", "forecast.frames=30"]
    for name in ("out.npz", "out.csv"):
        result = huddle("generate", run.path, "-o", tmp_path / name, *options)
        assert result.exit_code == 0, result.output
    saved = np.load(tmp_path / "out.npz")["xy"].reshape(3, 4, SEEN + 30, 5, 2)
    np.testing.assert_array_equal(saved[:, :, SEEN:], expected.xy.swapaxes(0, 1))
    np.testing.assert_array_equal(saved[:, 0, :SEEN], burn_in[:, :, 1:6])
    table = pyarrow.csv.read_csv(tmp_path / "out.csv").to_pydict()
    np.testing.assert_allclose(np.transpose([table["x"], table["y"]]), saved.reshape(-1, 2), atol=1e-5)
    assert {x for x, agent in zip(table["goal_x"], table["agent"], strict=True) if agent == 0} == {None, 7.5}
    assert "exists already" in huddle("generate", run.path, "-o", tmp_path / "out.csv").output


def test_a_picture_shows_the_goal_that_is_set_beside_the_same_real_play(run, tmp_path):
    for name, goal in (("low.png", "[20, 5]"), ("high.png", "[20, 45]"), ("clip.gif", "[20, 5]")):
        options = ["forecast.play=1", f"forecast.goals.0={goal}"]
        assert huddle("render", run.path, "-o", tmp_path / name, *options).exit_code == 0
    low, high = (np.asarray(Image.open(tmp_path / name)) for name in ("low.png", "high.png"))
    assert [(part[0] == part[1]).all() for part in np.split(np.stack([low, high]), 3, 2)] == [
        True,
        False,
        False,
    ]
    assert Image.open(tmp_path / "clip.gif").n_frames == WINDOW


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["generate", "-o", "x.txt"], "saved as .csv"),
        (["render", "-o", "x.mp4"], "NAME.png or NAME.gif"),
        (["generate", "-o", "x.csv", "forecast.goals={5: [5, 5]}"], "agents are 0 to 4"),
        (["generate", "-o", "x.csv", "forecast.goals={0: [70, 5]}"], "off the field"),
        (["generate", "-o", "x.csv", "forecast.label=1"], "goals are places"),
        (["generate", "-o", "x.csv", "forecast.play=80"], "0 to 79"),
        (["generate", "-o", "x.csv", "forecast.seen=5"], "trained with forecast.seen=4"),
        (["generate", "-o", "x.csv", "forecast.frames=1e5"], "the limit is 50,000,000"),
        (["eval", "forecast.goals={0: [5, 5]}"], "A test predicts its own"),
    ],
)
def test_a_bad_request_is_refused_and_leaves_no_file(run, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    result = huddle(arguments[0], run.path, *arguments[1:])
    assert (result.exit_code, message in result.output) == (2, True), result.output
    assert not list(tmp_path.iterdir())


def test_a_bad_burn_in_is_refused(forecaster, court):
    burn_in = court[0][:2, :SEEN]
    cases = {
        "continues from 4 frames": court[0][:2],
        "must have the shape": burn_in[0],
        "off the field": 100 * burn_in,
        "Play 1 has no agent": burn_in * np.array([1, np.nan])[:, None, None, None],
    }
    for message, bad in cases.items():
        with pytest.raises(InputError, match=message):
            forecaster.generate(bad)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["forecast.seen=50"], "leaves nothing"),
        (["goals.window=20"], "no multiple"),
        (["augment=rotate"], "model.places=false"),
        (["model.name=vrnn"], "Did you mean"),
    ],
)
def test_settings_that_cannot_work_are_refused(tmp_path, overrides, message):
    with pytest.raises(InputError, match=re.escape(message)):
        train("basketball", overrides, out=tmp_path / "run")


def test_a_crowd_too_large_for_its_batch_is_refused_with_the_size_that_fits(tmp_path):
    xy = np.random.default_rng(0).normal(size=(80, 20, 1000, 2)).astype(np.float32)
    np.savez(tmp_path / "throng.npz", xy=xy, groups=np.arange(80))
    with pytest.raises(InputError, match=r"evaluation\.batch=5\."):
        train("pedestrians", {"data": str(tmp_path / "throng.npz")}, out=tmp_path / "run")


def test_a_table_of_first_frames_gives_what_its_array_gives(run, court, tmp_path):
    burn_in, roles = court[0][:1, :SEEN], ["ball"] + ["offence"] * 5 + ["defence"] * 5
    rows = [
        f"{y!r};{x!r};{roles[agent]};{agent};{frame / 6}".replace(".", ",")
        for frame in reversed(range(SEEN))
        for agent, (x, y) in enumerate(burn_in[0, frame].tolist())
    ]
    (tmp_path / "start.csv").write_text("\n".join(["Y;X;Role;Agent;Seconds", *rows]))
    forecaster = load_forecaster(run.path, {"dataset.clock": "up"})  # the newest rows come first
    from_table = forecaster.generate(forecaster.burn_ins(tmp_path / "start.csv"))
    np.testing.assert_allclose(from_table.xy, forecaster.generate(burn_in).xy, atol=1e-4)


def test_generated_tracks_keep_their_names_and_can_be_continued(run, court, tmp_path):
    names, start, out = ["Zoe", "=Al", "Mia", "Bo", "Kim"], tmp_path / "start.csv", tmp_path / "out.csv"
    xy = court[0][:2, :SEEN, 1:6]
    rows = [f"p{s},{t},{names[n]},{xy[s, t, n, 0]},{xy[s, t, n, 1]}" for s, t, n in np.ndindex(xy.shape[:3])]
    start.write_text(text := "\n".join(["play_id,frame,name,x,y", *rows]))  # it has no clock
    assert "0 is '=Al', 1 is 'Bo'" in huddle("generate", run.path, "-o", out, "--from", start).output
    seen = [row for row in pyarrow.csv.read_csv(out).to_pylist() if not row["generated"]]
    assert {row["agent_name"] for row in seen} == {"Zoe", "'=Al", "Mia", "Bo", "Kim"}
    for row in seen:
        play, agent = int(row["source_sequence"][1]), names.index(row["agent_name"].lstrip("'"))
        assert row["x"] == pytest.approx(xy[play, row["frame"], agent, 0], abs=1e-4)
    assert huddle("generate", run.path, "-o", tmp_path / "more.npz", "--from", out).exit_code == 0
    assert np.load(tmp_path / "more.npz")["agent_name"][0].tolist() == list("01234")
    for source in (start, tmp_path):
        refused = huddle("generate", run.path, "-o", start, "--from", source, "--force")
        assert "would be lost" in refused.output and start.read_text() == text


def test_numeric_ids_keep_their_leading_zeros(run, court, tmp_path):
    names, xy = ["00", "007", "08", "9", "010"], court[0][:2, :SEEN, 1:6]
    rows = [
        f"0021,0{s},{t},{names[n]},{xy[s, t, n, 0]},{xy[s, t, n, 1]}" for s, t, n in np.ndindex(2, SEEN, 5)
    ]
    (tmp_path / "start.csv").write_text("\n".join(["game_id,play_id,frame,id,x,y", *rows]))
    huddle("generate", run.path, "-o", tmp_path / "out.npz", "--from", tmp_path / "start.csv")
    out = np.load(tmp_path / "out.npz")
    assert out["agent_name"][0].tolist() == names
    assert set(out["source_sequence"]) == {"00", "01"} and set(out["source_group"]) == {"0021"}


def test_moved_data_and_an_unfinished_run_are_named(run, tmp_path, caplog):
    copy = shutil.copytree(run.path, tmp_path / "run")
    for name in ("evaluation.json", "metrics.jsonl"):
        (copy / name).unlink()
    (copy / "config.yaml").write_text((copy / "config.yaml").read_text().replace("plays.npz", "plays2.npz"))
    output = huddle("generate", copy, "-o", tmp_path / "out.csv").output
    assert "Add data=PATH" in output and "unfinished" in output + caplog.text
