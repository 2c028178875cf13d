"""Searching, stopping, resuming and ranking, with a formula in place of training."""

import math
import shutil
import statistics

import pytest

from huddle.cluster.sweeps.file import EarlyTerminate
from huddle.cluster.sweeps.folder import SweepFolder, Trial
from huddle.cluster.sweeps.hyperband import falls_behind
from huddle.cluster.sweeps.plan import load_sweep
from huddle.cluster.sweeps.ranking import as_csv, rank
from huddle.cluster.sweeps.run import summarize
from huddle.cluster.sweeps.supplier import Search
from huddle.experiment.errors import InputError

PARAMETERS = {
    "algo.lr": {"distribution": "log_uniform_values", "min": 1e-6, "max": 1.0},
    "model.cell": {"values": ["mlp", "gru", "lstm"]},
    "seed": {"min": 0, "max": 1000},
}


def error_of(values):
    return abs(math.log10(values["algo.lr"]) + 2) + (values["model.cell"] != "gru")


def search(out, method, count, overrides=None, reported="value_loss", **metric):
    """The parameters of the trials that this call has run."""
    file = {
        "method": method,
        "command": ["huddle", "train", "traffic_junction"],
        "metric": {"name": "value_loss", "goal": "minimize"} | metric,
        "parameters": PARAMETERS,
        "run_cap": 1,
    }
    sweep, done = load_sweep(file, overrides, with_games=False), []
    with SweepFolder(out, "test", sweep.definition()) as folder:
        supplier = Search(sweep, folder, count)
        while not supplier.is_exhausted():
            trial = supplier.next_trial()
            trial.state, trial.metrics = "finished", {reported: error_of(trial.parameters)}
            folder.write(f"trials/{trial.name}/config.yaml", b"")
            folder.save(trial)
            supplier.ended(trial)
            done.append(trial.parameters)
        summarize(supplier, interrupted=False)
    return done


def test_bayes_closes_in_on_the_best_value_and_leaves_the_seed_to_chance(tmp_path):
    bayes, random = (search(tmp_path / method, method, 40) for method in ("bayes", "random"))
    assert statistics.median(map(error_of, bayes[20:])) < statistics.median(map(error_of, random[20:]))
    assert min(map(error_of, bayes)) < min(0.1, *map(error_of, random))
    assert [values["seed"] for values in bayes] == [values["seed"] for values in random]


@pytest.mark.parametrize("method", ["random", "bayes"])
def test_draws_carry_on_as_if_there_had_been_no_break(tmp_path, method):
    out = (tmp_path / "parts").as_uri()
    parts = search(out, method, 7) + search(out, method, 10)
    assert parts == search(tmp_path / "whole", method, 10)
    assert len({values["algo.lr"] for values in parts}) == 10


def test_a_trial_whose_run_was_deleted_is_done_again(tmp_path):
    first = search(tmp_path, "random", 4)
    shutil.rmtree(tmp_path / "trials/002")
    assert search(tmp_path, "random", 4) == [first[2]]


def test_no_trial_starts_once_the_target_is_reached(tmp_path):
    errors = [error_of(values) for values in search(tmp_path, "random", 200, target=0.3)]
    assert errors[-1] <= 0.3 < min(errors[:-1])
    assert search(tmp_path, "random", 200, target=0.3) == []


def test_a_metric_that_no_trial_has_ends_the_sweep_and_loses_nothing(tmp_path):
    with pytest.raises(InputError, match="Did you mean 'catches'"):
        search(tmp_path, "random", 3, reported="catches", name="cathces")
    assert len(search(tmp_path, "random", 3, reported="catches", name="catches")) == 2


def test_an_old_folder_takes_other_resources_but_no_other_sweep(tmp_path):
    search(tmp_path, "random", 2)
    assert len(search(tmp_path, "random", 3, ["resources.cpus=2", "wandb.group=more"])) == 1
    with pytest.raises(InputError, match="method: was random, is now bayes"):
        search(tmp_path, "bayes", 3)
    with pytest.raises(InputError, match="and no sweep"):
        search(tmp_path / "trials", "random", 3)
    with SweepFolder(tmp_path / "held", "test", {}), pytest.raises(InputError, match="in use"):
        search(tmp_path / "held", "random", 3)


def test_hyperband_has_the_bands_and_thresholds_of_wandb():
    assert EarlyTerminate(type="hyperband", max_iter=27, s=2).bands() == [3, 9]
    rule = EarlyTerminate(type="hyperband", min_iter=3)
    assert rule.bands()[:3] == [3, 9, 27]
    trials = [Trial(str(value), {}, at_bands=[value], best=5) for value in range(6)]
    assert [falls_behind(trial, trials, rule, 1) for trial in trials] == [True] * 3 + [False] * 3
    assert [falls_behind(trial, trials, rule, -1) for trial in trials] == [False] * 3 + [True] * 3
    assert not falls_behind(trials[0], trials, rule.model_copy(update={"strict": False}), 1)


def test_settings_are_ranked_by_their_mean_and_a_lone_survivor_does_not_win():
    scores = {"lucky": [9, 1], "steady": [6, 7], "survivor": [8, None]}
    trials = [
        Trial(
            "", {"a": name, "seed": seed}, state="finished" if score else "stopped", metrics={"x": score or 0}
        )
        for name in scores
        for seed, score in enumerate(scores[name])
    ]
    settings = rank(trials, lambda trial: trial.score("x"), 1)
    assert [(s.parameters["a"], s.mean, s.seeds) for s in settings] == [
        ("steady", 6.5, 2),
        ("lucky", 5, 2),
        ("survivor", 8, 1),
    ]
    assert settings[0].high == pytest.approx(6.5 + 12.706 * 0.5, abs=1e-3)


def test_text_in_a_table_is_no_formula():
    assert as_csv(["a", "b"], [["=1+1", -2]]) == b"a,b\n'=1+1,-2\n"
