"""Reading and checking sweep files. Nothing here starts Ray."""

import math
import statistics
from pathlib import Path

import pytest
from typer.testing import CliRunner

from huddle.cli.main import app
from huddle.cluster.sweeps.parameters import Parameter
from huddle.cluster.sweeps.plan import load_sweep
from huddle.experiment.errors import InputError
from huddle.rl.config import load_config

COMMAND = ["${env}", "${program}", "train", "traffic_junction", "${args}"]
QUANTILES = [(index + 0.5) / 2000 for index in range(2000)]


def sweep_of(parameters, overrides=None, **header):
    return load_sweep({"method": "grid", "command": COMMAND, "parameters": parameters} | header, overrides)


@pytest.mark.parametrize(
    ("entry", "mean"),
    [
        ({"value": 3}, 3),
        ({"values": [1, 2, 6]}, 3),
        ({"values": [1, 2, 6], "probabilities": [0.5, 0, 0.5]}, 3.5),
        ({"min": 1, "max": 4}, 2.5),
        ({"min": 1.0, "max": 2.0}, 1.5),
        ({"distribution": "q_uniform", "min": 0, "max": 1, "q": 0.1}, 0.5),
        ({"distribution": "log_uniform", "min": 0, "max": 1}, math.e - 1),
        ({"distribution": "log_uniform_values", "min": 1, "max": 100}, 99 / math.log(100)),
        ({"distribution": "q_log_uniform", "min": 4, "max": 5}, math.exp(5) - math.exp(4)),
        ({"distribution": "q_log_uniform_values", "min": 100, "max": 200, "q": 2}, 100 / math.log(2)),
        ({"distribution": "inv_log_uniform", "min": 0, "max": 1}, 1 - 1 / math.e),
        ({"distribution": "inv_log_uniform_values", "min": 0.1, "max": 1}, 0.9 / math.log(10)),
        ({"distribution": "normal", "mu": 5, "sigma": 2}, 5),
        ({"distribution": "q_normal", "mu": 50, "sigma": 9, "q": 5}, 50),
        ({"distribution": "log_normal", "mu": 1, "sigma": 0.5}, math.exp(1.125)),
        ({"distribution": "q_log_normal", "mu": 4, "sigma": 0.5}, math.exp(4.125)),
        ({"distribution": "beta", "a": 2, "b": 6}, 0.25),
        ({"distribution": "q_beta", "a": 2, "b": 6, "q": 0.01}, 0.25),
    ],
)
def test_each_distribution_has_its_mean_and_keeps_to_its_steps(entry, mean):
    parameter = Parameter.validate(entry)
    draws = [parameter.at(quantile) for quantile in QUANTILES]
    assert statistics.mean(draws) == pytest.approx(mean, rel=2e-3)
    if parameter.kind.startswith(("q_", "int_")):
        assert all(draw == round(round(draw / parameter.q) * parameter.q, 2) for draw in draws)
        assert all(isinstance(draw, int) for draw in draws) == (parameter.q >= 1)


def test_a_grid_lists_every_combination_of_nested_and_dotted_parameters():
    steps = {"distribution": "q_uniform", "min": 0.1, "max": 0.4, "q": 0.1}
    sweep = sweep_of({"algo": {"parameters": {"clip": steps}}, "algo.epochs": {"min": 1, "max": 2}})
    pairs = [(config.algo.clip, config.algo.epochs) for config in sweep.configs]
    assert pairs == [(clip, epochs) for clip in (0.1, 0.2, 0.3) for epochs in (1, 2)]
    assert (sweep.size(), sweep.size(4), sweep.size(99)) == (6, 4, 6)


def test_later_words_win_as_on_a_command_line(monkeypatch):
    monkeypatch.setenv("LEVEL", "easy")
    command = [*COMMAND[:-1], "seed=9", "env.level=${envvar:LEVEL}", "${args_no_hyphens}", "algo.epochs=7"]
    parameters = {"seed": {"values": [1, 2]}, "steps": {"value": 1e6}}
    config = sweep_of(parameters, ["steps=1e4"], command=command, project="paper").configs[1]
    assert (config.seed, config.steps, config.algo.epochs, config.wandb.project) == (2, 10_000, 7, "paper")
    assert config.env.arguments["level"] == "easy"


def test_the_preset_can_be_a_parameter_here_and_under_wandb_agent(tmp_path):
    mine = tmp_path / "mine.yaml"
    mine.write_text("preset: traffic_junction\nsteps: 123\n")
    sweep = sweep_of({"preset": {"values": ["traffic_junction", str(mine)]}}, command=None)
    assert sweep.configs == [load_config("traffic_junction"), load_config(mine)]
    assert load_config(None, [f"--preset={mine}"]) == load_config(mine)


def test_every_mistake_is_named_once():
    parameters = {
        "algo.lrr": {"values": [1e-3]},
        "algo.gamma": {"min": 0.5, "max": 1.5},
        "env.level": {"values": ["easy", "hardest"]},
        "seed": [1, 2],
        "algo.clip": {"distribution": "unifrom"},
    }
    with pytest.raises(InputError) as error:
        sweep_of(parameters, method="bayes", runcap=3, metric={"name": "sucess_rate"})
    message = str(error.value)
    for name in ("algo.lr", "hard", "uniform", "run_cap", "success_rate"):
        assert message.count(f"Did you mean {name!r}") == 1
    assert message.count("for algo.gamma") == 1 and "seed: {values: [1, 2]}" in message


SEEDS = {"seed": {"values": [1, 2]}}


@pytest.mark.parametrize(
    ("parameters", "header", "message"),
    [
        ({}, {}, "at least one entry"),
        ({"algo.lr": {"min": 0.1, "max": 0.2}}, {}, "a grid cannot list a uniform"),
        ({"algo.lr": {"min": 0, "max": 0.2}}, {}, "both as whole numbers"),
        ({"algo.lr": {"min": 0.3, "max": 0.2}}, {}, "is above max"),
        ({"algo.lr": {"distribution": "log_uniform_values", "min": 0, "max": 1}}, {}, "min above 0"),
        ({"algo.lr": {"distribution": "log_uniform", "min": 16, "max": 1024}}, {}, "takes exponents"),
        (
            {"algo.lr": {"distribution": "normal", "mu": 2}},
            {"method": "random", "run_cap": 1},
            "greater than 0",
        ),
        ({"seed": {"values": [1, 2], "probabilities": [0.9, 0.9]}}, {}, "add up to 1"),
        ({"seed": {"values": [1], "min": 0}}, {}, "takes no min"),
        ({"seed": {"min": 0, "max": 10**9}}, {}, "limit is 100,000"),
        ({"algo.lr": {"value": 1}, "algo": {"parameters": {"lr": {"value": 2}}}}, {}, "given twice"),
        (SEEDS, {"method": "bayes"}, "need a `metric`"),
        (
            SEEDS,
            {"metric": {"name": "lr"}, "early_terminate": {"type": "hyperband", "max_iter": 9}},
            "max_iter and s",
        ),
        (SEEDS, {"command": None}, "Say what to train"),
        (SEEDS, {"command": ["python", "other.py"]}, "calls `huddle train`"),
        (SEEDS, {"command": [*COMMAND, "--out", "x"]}, "cannot hold --out"),
        (SEEDS, {"command": [*COMMAND, "${args_json}"]}, "cannot take"),
        (SEEDS, {"command": [*COMMAND, "seed=3"]}, "seed is swept"),
        (SEEDS, {"metrics": [{"name": "a"}, {"name": "b"}]}, "use one `metric`"),
    ],
)
def test_a_bad_file_is_refused(parameters, header, message):
    with pytest.raises(InputError, match=message):
        sweep_of(parameters, **header)


def test_valid_files_that_mislead_get_a_warning(caplog):
    parameters = {
        "algo.lr": {"distribution": "log_uniform", "min": 1e-5, "max": 0.1},
        "algo.gamma": {"min": 0, "max": 1},
    }
    sweep_of(parameters, method="random", run_cap=1, metric={"name": "success_rate"})
    assert all(text in caplog.text for text in ("LOWEST success_rate", "takes exponents", "only 0 and 1"))


def test_the_example_checks_out_and_an_endless_search_does_not(tmp_path):
    example = Path(__file__).parents[2] / "examples/sweep.yaml"
    result = CliRunner().invoke(app, ["sweep", str(example), "--check"])
    assert result.exit_code == 0 and "8 trials" in result.output and "0.0005, 0.002" in result.output

    endless = tmp_path / "endless.yaml"
    endless.write_text(example.read_text().replace("method: grid", "method: random"))
    result = CliRunner().invoke(app, ["sweep", str(endless), "--out", str(tmp_path / "out")])
    assert result.exit_code == 2 and "run_cap" in result.output and not (tmp_path / "out").exists()
