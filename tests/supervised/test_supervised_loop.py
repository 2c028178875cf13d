import json
import os
import signal
from pathlib import Path

import numpy as np
import pytest
import torch
from toy_tasks import LINE, LineConfig, LineTask, make_points, register
from typer.testing import CliRunner

from huddle.cli.main import app
from huddle.experiment.config import describe_presets, read_config
from huddle.experiment.errors import InputError, RunError
from huddle.experiment.interrupts import Interrupted
from huddle.experiment.run_folder import RunFolder
from huddle.supervised import evaluate, load_run, resume, train
from huddle.supervised.config import OptimConfig, load_config
from huddle.supervised.data import at_most
from huddle.supervised.figures import Weighted, bootstrap, estimate, per_sample
from huddle.supervised.presets import PRESET_FOLDER
from huddle.supervised.task import Stage


@pytest.fixture(autouse=True)
def line_task(monkeypatch, tmp_path):
    register(monkeypatch)
    monkeypatch.chdir(tmp_path)


def rows_of(run):
    rows = RunFolder.open(run).metrics.read()
    return [{name: value for name, value in row.items() if "second" not in name} for row in rows]


def weights_of(run, group="model/best"):
    return RunFolder.open(run).checkpoints.load().groups[group]


def same(first, second):
    return first.keys() == second.keys() and all(np.array_equal(first[name], second[name]) for name in first)


def test_a_task_learns_and_reports_its_test_split():
    state = torch.get_rng_state()
    run = train(LINE, out="run")
    assert run.finished and run.samples == 6000 and torch.equal(state, torch.get_rng_state())
    assert run.evaluation == evaluate(run) == json.loads(Path("run/evaluation.json").read_text())
    loss, close = (run.evaluation["metrics"][name] for name in ("loss", "close"))
    assert run.evaluation["samples"] == 40
    assert loss["low"] < loss["mean"] < loss["high"] < 0.05
    assert close["mean"] == close["high"] == 1 and 0.9 < close["low"] < 1
    assert evaluate(run, {"evaluation.samples": 7})["samples"] == 7


@pytest.mark.parametrize("optimiser", ["adam", "sgd", "rmsprop", "soap"])
def test_a_run_stopped_in_each_stage_resumes_exactly(optimiser):
    changes = {"staged": True, "dropout": 0.1, "samples": 2400, "optim.name": optimiser, "optim.lr": 0.01}
    whole = train(LINE, changes, out="whole")
    assert not train(LINE, changes, out="cut", on_progress=lambda progress: progress.done >= 450).finished

    def interrupt(progress):
        if progress.done == 1710:
            os.kill(os.getpid(), signal.SIGINT)

    with pytest.raises(Interrupted, match="saved at 1,710 samples"):
        resume("cut", on_progress=interrupt)
    cut = resume("cut")
    assert rows_of(cut) == rows_of(whole) and cut.evaluation == whole.evaluation
    assert same(weights_of(cut, "model/latest"), weights_of(whole, "model/latest"))


def test_the_weights_that_validated_best_are_kept_and_test_data_play_no_part(monkeypatch):
    noisy = {"optim": {"lr": 0.5, "schedule": "constant"}}
    run = train(LINE, noisy, out="run")
    losses = [row["validation/loss"] for row in rows_of(run) if "validation/loss" in row]
    assert run.validation["loss"] == min(losses) < losses[-1]
    task, model = load_run(run)
    measured = task.measure(model, task.splits.validation, task.validate)["loss"]
    assert estimate(measured)["mean"] == pytest.approx(min(losses))

    points = make_points()
    points[task.splits.test.rows] = 1e3
    np.save("spoilt.npy", points)
    assert same(weights_of(train(LINE, noisy | {"data": "spoilt.npy"})), weights_of(run))


def test_a_stage_ends_on_its_criterion_and_the_next_grows_the_model_and_freezes_the_rest():
    changes = {"staged": True, "enough": 1.0}
    first = train(LINE, changes, out="run", on_progress=lambda progress: progress.row["stage"] == 1)
    assert first.samples < 2800  # of its 3,000
    before = weights_of(first, "model/latest")
    after = weights_of(resume(first))
    assert rows_of(first)[-1]["samples"] >= 6000
    assert np.array_equal(before["base.1.weight"], after["base.1.weight"])
    assert not np.array_equal(before["extra.weight"], after["extra.weight"])


def test_a_budget_that_is_spent_already_ends_the_run_without_an_update():
    cut = train(
        LINE, {"validation.every": 6000}, out="cut", on_progress=lambda progress: progress.done >= 300
    )
    before, rows = weights_of(cut, "model/latest"), rows_of(cut)
    ended = resume(cut, {"samples": 100})
    assert ended.finished and ended.samples == cut.samples and ended.evaluation and rows_of(ended) == rows
    assert same(weights_of(ended), before) and same(weights_of(ended, "model/latest"), before)

    staged = train(LINE, {"staged": True}, out="staged", on_progress=lambda progress: progress.done >= 300)
    with pytest.raises(InputError, match="nothing for the stage fine"):
        resume(staged, {"samples": 100})
    assert RunFolder.open(staged).read_config()["samples"] == 6000


def test_a_stage_has_its_own_data_cap_and_calibration(monkeypatch):
    seen, stages = [], [Stage("coarse", most=60), Stage("fine", trains=("extra",))]
    monkeypatch.setattr(LineTask, "stages", lambda _: stages)
    monkeypatch.setattr(LineTask, "stage_data", lambda _, data, stage: at_most(data, stage.most and 20))
    monkeypatch.setattr(LineTask, "calibrate", lambda _, model, data: seen.append(len(data)))
    rows = rows_of(train(LINE, {"samples": 300, "validation.every": 1000}))
    assert [row["samples"] for row in rows if row["stage"] == 0] == [20, 40, 60]
    assert seen == [20, 40] and rows[-1]["samples"] == 300


def test_a_secret_is_private_and_not_passed_on(monkeypatch):
    monkeypatch.setattr(LineConfig, "secrets", ("secret",))
    first = train(LINE, {"samples": 30})
    second = train(LINE, {"samples": 30, "init_from": first}, out="second")
    assert load_run(first)[0].kept["secret"] != load_run(second)[0].kept["secret"]
    assert Path(second).stat().st_mode & 0o077 == 0


def test_patience_finishes_a_run_early_and_a_larger_budget_carries_on():
    run = train(LINE, {"optim": {"lr": 0.5, "schedule": "constant"}, "validation.patience": 1})
    assert run.finished and run.samples < 6000 and run.evaluation
    assert resume(run).samples == run.samples
    longer = resume(run, {"samples": 6600, "validation.patience": None})
    assert longer.samples == 6600 and longer.validation["loss"] <= run.validation["loss"]


def test_kept_values_follow_the_weights_and_stay_out_of_config_and_logs():
    run = train(LINE, {"samples": 300}, out="run")
    secret = load_run(run)[0].kept["secret"]
    assert not any(secret in file.read_text() for file in Path(run).glob("*.*") if file.is_file())
    heir = train(LINE, {"samples": 30, "init_from": "run", "optim.lr": 1e-9, "seed": 5})
    assert load_run(heir)[0].kept["secret"] == secret
    assert heir.validation["loss"] == pytest.approx(run.validation["loss"], rel=1e-4)


def test_a_run_notices_changed_data_and_follows_moved_data(caplog):
    np.save("points.npy", make_points())
    short = {"data": "points.npy", "samples": 600}
    run = train(LINE, short, out="run", on_progress=lambda _: True)
    Path("points.npy").rename("moved.npy")
    with pytest.raises(InputError, match=r"no longer at .* Add data=PATH"):
        resume(run)
    np.save("points.npy", make_points(seed=1))
    with pytest.raises(InputError, match="not the data that this run began with"):
        resume(run)
    with pytest.raises(InputError, match="not the data"):
        train(LINE, short, out="run", carry_on=True)
    with pytest.raises(InputError, match="different run: seed"):
        train(LINE, short | {"seed": 1}, out="run", carry_on=True)
    evaluate(run)
    assert "has changed since training" in caplog.text
    assert train(
        LINE, short | {"data": Path("moved.npy").resolve().as_uri()}, out="run", carry_on=True
    ).finished


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"steps": 1000}, "Write samples=1000"),
        ({"task": "lime"}, "Did you mean 'line'"),
        ({"lr": 0.1}, "Did you mean 'optim.lr'"),
        ({"resources.runners": 2}, "no runners"),
        ({"data": "flap.npy"}, "Did you mean flat.npy"),
        ({"data": "flat.npy"}, "should be a table"),
        ({"data": "two.npy"}, "no samples for the train split"),
        ({"init_from": "nowhere"}, "init_from: There is no run"),
    ],
)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_bad_input_is_refused_and_leaves_no_folder(changes, message):
    np.save("flat.npy", np.zeros(9))
    np.save("two.npy", make_points(2))
    with pytest.raises(InputError, match=message):
        train(LINE, changes, out="run")
    assert not Path("run").exists()


def test_the_split_is_fixed_on_a_runs_own_data_and_free_on_other_data(monkeypatch):
    monkeypatch.setattr(LineConfig, "split_keys", ("enough",))
    for name, seed in {"own.npy": 0, "copy.npy": 0, "other.npy": 1}.items():
        np.save(name, make_points(seed=seed))
    run = train(LINE, {"data": "own.npy", "samples": 30})
    for data in ({}, {"data": "copy.npy"}):
        with pytest.raises(InputError, match="samples that it trained on"):
            evaluate(run, data | {"enough": 1})
    assert evaluate(run, {"data": "other.npy", "enough": 1})["samples"] == 40


def test_one_bad_batch_is_skipped_but_many_stop_the_run(monkeypatch):
    loss, calls, bad = LineTask.loss, [], {3}

    def spoilt(self, model, batch, step):
        calls.append(step)
        return loss(self, model, batch | {"y": batch["y"] / 0} if len(calls) in bad else batch, step)

    monkeypatch.setattr(LineTask, "loss", spoilt)
    run = train(LINE)
    assert sum(row.get("skipped_updates", 0) for row in rows_of(run)) == 1 and run.validation["loss"] < 0.05
    bad = range(10**6)
    with pytest.raises(RunError, match="not finite in 10 updates"):
        train(LINE)


def test_the_commands_take_a_supervised_run():
    def huddle(*words, status=0):
        result = CliRunner().invoke(app, words)
        assert result.exit_code == status, result.output
        return result

    assert "on 40 test samples" in huddle("train", "task=line", "samples=512", "--out", "run").output
    assert "Trained for 1,024 samples" in huddle("resume", "run", "samples=1024").output
    printed = json.loads(huddle("eval", "run", "--json").stdout)
    assert printed == evaluate("run") and set(printed) == {"samples", "metrics"}
    assert "has no game" in huddle("eval", "run", "--greedy", status=2).output
    assert "no effect" in huddle("eval", "run", "optim.lr=1", status=2).output
    assert "cannot change" in huddle("resume", "run", "dropout=0.5", status=2).output
    assert "A noisy line" in huddle("list").output


@pytest.mark.parametrize("preset", describe_presets(PRESET_FOLDER))
def test_every_supervised_preset_is_valid(preset):
    assert load_config(preset, {"data": "any"}).task == read_config(preset, None, PRESET_FOLDER)["task"]


def test_the_rate_warms_up_and_then_falls_to_its_final_share():
    optim = OptimConfig(warmup=0.2, final_share=0.1)
    assert [optim.rate_share(at, at) for at in (0.1, 0.2, 0.6, 1)] == pytest.approx([0.5, 1, 0.55, 0.1])


def test_the_interval_of_a_weighted_figure_agrees_with_resampling():
    random = torch.Generator().manual_seed(0)
    values = torch.randn(500, 1, generator=random) + torch.randn(500, 6, generator=random)
    counts = torch.rand(500, 6, generator=random) < torch.rand(500, 1, generator=random)
    sums = per_sample(Weighted(torch.where(counts, values, torch.nan), counts), 500).numpy()
    resampled = bootstrap(lambda total, weight: total.sum() / weight.sum(), *sums, resamples=2000)
    assert estimate(sums)["mean"] == pytest.approx(values[counts].mean().item(), abs=1e-6)
    assert estimate(sums) == pytest.approx(resampled, abs=0.01)
