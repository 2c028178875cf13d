"""`huddle report` on run folders with known figures."""

import csv
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from browser import Page, needs_browser, open_page
from made_up_runs import write_folder, write_run
from markdown_it import MarkdownIt
from PIL import Image
from typer.testing import CliRunner

from huddle.analysis import report
from huddle.analysis.comparison.curves import pool
from huddle.cli.main import app
from huddle.cluster.sweeps.folder import SweepFolder, Trial
from huddle.rl.config import load_config

RELEASED = Path(__file__).parents[1] / "rl" / "released" / "format-1"
FINALS = {
    ("commnet", "mlp"): [0.9, 0.92, 0.94, 0.5],
    ("commnet", "lstm"): [0.95, 0.96, 0.97, 0.98],
    ("independent", "mlp"): [0.6, 0.7, 0.8, 0.7],
}
HOSTILE = [
    "<img src=x onerror=alert(1)><script>alert(2)",
    "=cmd|' calc'!A0",
    r"$\frac{$ **bold** _it_ `x` [a](b) &amp;",
    "_中文 -->]]>",
]


def huddle(*arguments):
    return CliRunner().invoke(app, ["report", *map(str, arguments)], catch_exceptions=False)


def rows_of(file):
    return list(csv.DictReader(file.read_text(encoding="utf-8").splitlines()))


def scores(result, section=0):
    return {score.group.label: score for score in result.results[section][1][0].ranked}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    root = tmp_path_factory.mktemp("study")
    for (name, cell), finals in FINALS.items():
        for seed, final in enumerate(finals):
            incidental = {"resources.cpus": seed + 1, "wandb.name": f"n{seed}", "speed.compile": seed > 1}
            settings = {"model.name": name, "model.cell": cell, **incidental}
            write_run(root / name / f"{cell}-{seed}", final, settings, seed=seed)
    return root


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    root = tmp_path_factory.mktemp("hostile")
    for number, text in enumerate(HOSTILE):
        settings = {
            "env.name": HOSTILE[0],
            "env.note": text,
            f"env.{HOSTILE[2]}": 1,
            "env.api_key": "hunter2",
        }
        run = write_run(root / "runs" / text, 0.2 * number + 0.1, settings)
        for file in (run / "metrics.jsonl", run / "evaluation.json"):
            file.write_text(file.read_text().replace('"success_rate"', json.dumps(HOSTILE[2])))
    result = report(root / "runs", metrics=[HOSTILE[2]], title=HOSTILE[0])
    result.write(root / "out")
    result.write(root / "out" / "curve.svg")
    return root / "out"


def test_seeds_are_pooled_and_only_real_differences_part_groups(study, tmp_path):
    result = huddle(study, "-o", tmp_path)
    assert result.exit_code == 0, result.output
    summary = {(row["model.name"], row["model.cell"]): row for row in rows_of(tmp_path / "summary.csv")}
    assert summary.keys() == FINALS.keys()
    for key, finals in FINALS.items():
        row = summary[key]
        assert (row["seeds"], row["env_steps"], row["source"]) == ("4", "3000000", "evaluation")
        assert float(row["mean"]) == pytest.approx(np.mean(finals))
        assert float(row["iqm"]) == pytest.approx(np.mean(sorted(finals)[1:3]))
        assert min(finals) <= float(row["low"]) < float(row["mean"]) < float(row["high"]) <= max(finals)
    assert len(rows_of(tmp_path / "runs.csv")) == 12
    assert "| 90.0, 92.0, 94.0, 50.0 | 3M |" in (tmp_path / "report.md").read_text()
    assert "commnet, lstm has the highest success_rate: 96.5%." in (tmp_path / "report.html").read_text()


def test_the_winner_is_the_same_on_a_metric_where_lower_is_better(study, tmp_path):
    report(study, metrics="success_rate,failure_rate,return_per_agent:min").write(tmp_path)
    beats = {
        row["metric"]: float(row["probability"])
        for row in rows_of(tmp_path / "comparisons.csv")
        if (row["setting"], row["against"]) == ("commnet, mlp", "independent, mlp")
    }
    assert beats == {"success_rate": 0.75, "failure_rate": 0.75, "return_per_agent": 0.25}


def test_a_two_way_table_and_a_choice_of_runs_and_columns(study):
    lines = report(study, across="model.cell").markdown().splitlines()
    assert "| model.name | model.cell=lstm | model.cell=mlp |" in lines
    assert any(line.startswith("| commnet | **96.5%** (") and "| 81.5% (" in line for line in lines)
    assert any(line.startswith("| independent |  | 70.0% (") for line in lines)
    text = report(study, where={"model.cell": "m*"}, columns="seeds,values").markdown()
    assert "| independent | 4 | 60.0, 70.0, 80.0, 70.0 |" in text
    assert "lstm" not in text
    pooled = report(study, by="model.name")
    assert len(scores(pooled)["commnet"].values) == 8
    assert pooled.warnings == ["Runs are pooled although they differ in model.cell."]


def test_unfinished_repeated_and_damaged_runs_do_not_bend_the_figures(tmp_path):
    write_run(tmp_path / "a0", 0.8)
    write_run(tmp_path / "a0-again", 0.8, {"resources.cpus": 2})
    write_run(tmp_path / "a1", 0.4, seed=1, done=0.5)
    write_run(tmp_path / "b", 1.0, {"algo.lr": 0.1}, done=0.9)
    write_run(tmp_path / "new", 0.5, {"algo.lr": 0.2}, done=0)
    (write_run(tmp_path / "broken", 0.1, seed=2) / "config.yaml").write_text("a: [")
    (write_run(tmp_path / "torn", 0.1, seed=3) / "evaluation.json").write_text('{"metr')
    with (tmp_path / "a0" / "metrics.jsonl").open("a") as file:
        file.write('{"env_steps": "x", "success_rate": [1]}\n{"env_st')
    (tmp_path / "train.log").write_text("not a run")

    result = report(tmp_path)
    first, second = scores(result).values()
    assert (first.values, first.mean.low, first.iqm.low) == ([0.8], pytest.approx(0.799), None)
    assert second.source == "unfinished"
    assert second.mean.value > first.mean.value
    assert not result.results[0][1][0].contests
    warnings = " ".join(result.warnings)
    assert all(word in warnings for word in ("broken is", "torn is", "a0-again", "figures: a1 and new"))
    assert str(tmp_path) not in warnings
    assert all(text in Page(result.html()).text for text in ("1 of 2", "‡ One seed", "§ Unfinished", "n/a"))

    curve = pool(first.group.runs, "success_rate", "env_steps")
    assert (curve.x[curve.whole - 1], curve.x[-1]) == (1.5e6, 3e6)
    assert curve.seeds[:, curve.whole - 1].mean() == pytest.approx(0.6, abs=0.06)


def test_a_sweep_an_old_run_and_a_supervised_run_each_get_a_section(tmp_path):
    with SweepFolder(tmp_path / "search", "search", {}) as sweep:
        for number in range(25):
            write_run(
                Path(sweep.run_path(Trial(f"t{number}", {}))), number / 25, {"algo.lr": 1 + number}, rows=3
            )
            sweep.save(Trial(f"t{number}", {}, state="finished"))
        sweep.save(Trial("t25", {}, state="failed", error="Out of memory"))
    shutil.copytree(RELEASED, tmp_path / "old")
    write_run(tmp_path / "new", 0.5, seed=1, config=load_config(RELEASED).model_dump(mode="json"))
    for seed, loss in enumerate([0.3, 0.2]):
        rows = [{"samples": 100 * n, "seconds": n, "loss": 1 / n} for n in range(1, 11)]
        config = {"task": "words", "data": f"/disk{seed}/text", "samples": 1000, "seed": seed}
        write_folder(tmp_path / f"words{seed}", config, rows, {"loss": loss})

    result = report(tmp_path)
    spread, junction, words = (section for section, _ in result.results)
    assert [len(group.runs) for group in spread.groups] == [2]
    assert (junction.keys, len(junction.groups)) == (["algo.lr"], 25)
    assert words.title == "words, data=text"
    assert "1 trial of search failed (t25). The first: Out of memory" in result.warnings
    text = Page(result.html()).text
    assert all(
        part in text for part in ("algo.lr=25 has the highest", "the other 5", "loss is 0.25", "Samples")
    )


def test_a_test_metric_that_training_never_logs_is_drawn_as_the_validation_loss(tmp_path):
    rows = [{"samples": 100 * n, "seconds": n, "loss": 1 / n, "validation/loss": 2 / n} for n in range(1, 11)]
    write_folder(
        tmp_path / "run", {"task": "generate", "samples": 1000, "seed": 0}, rows, {"fde": 9, "ade": 5}
    )
    assert "validation/loss" in Page(report(tmp_path).image("svg").decode()).text
    assert report(tmp_path, metrics="fde,ade").html().count("validation/loss in training") == 1


def test_a_curve_is_a_small_picture_and_nothing_is_replaced_unasked(study, tmp_path):
    file = tmp_path / "curve.png"
    assert huddle(study, "-o", file, "--along", "time").exit_code == 0
    assert file.stat().st_size < 100_000
    assert (0x00, 0x72, 0xB2) in {colour for _, colour in Image.open(file).convert("RGB").getcolors(10**6)}
    (tmp_path / "runs.csv").write_text("mine")
    for out in (file, tmp_path):
        refused = huddle(study, "-o", out)
        assert (refused.exit_code, "--force" in refused.stderr) == (2, True)
    assert {path.name for path in tmp_path.iterdir()} == {"curve.png", "runs.csv"}
    assert huddle(study, "-o", tmp_path / "runs.csv", "--force").exit_code == 0
    assert len(rows_of(tmp_path / "runs.csv")) == 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--metric", "sucess_rate"], "Did you mean 'success_rate'"),
        (["--by", "model.cel"], "Did you mean 'model.cell'"),
        (["--where", "model.cell=gru"], "They have lstm and mlp"),
        (["--where", "gru"], "KEY=VALUE"),
        (["--columns", "means"], "Did you mean 'mean'"),
        (["--split", "model.name", "-o", "x.png"], "--where"),
        (["-o", "x.pdf"], ".svg"),
        (["nowhere"], "There is no run at nowhere"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(study, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    result = huddle(study, *arguments)
    assert (result.exit_code, message in result.stderr) == (2, True), result.stderr
    assert not list(tmp_path.iterdir())


def test_users_text_stays_text_in_markdown_csv_and_pictures(hostile):
    markdown = Page(MarkdownIt("commonmark").enable("table").render((hostile / "report.md").read_text()))
    assert all(text in markdown.text for text in HOSTILE)
    assert not markdown.tags & {"img", "script", "a", "em", "code"}
    for name in ("summary.csv", "runs.csv", "comparisons.csv"):
        assert not [cell for row in rows_of(hostile / name) for cell in row.values() if cell.startswith("=")]
    assert {row["run"] for row in rows_of(hostile / "runs.csv")} >= {f"'{HOSTILE[1]}", HOSTILE[2]}
    assert all(text in Page((hostile / "curve.svg").read_text()).text for text in HOSTILE)
    assert not any("hunter2" in file.read_text() for file in hostile.iterdir())


@needs_browser
def test_the_page_opens_offline_and_shows_users_text_as_text(hostile, tmp_path):
    page, console = open_page(hostile / "report.html", tmp_path)
    assert not console
    assert "svg" in page.tags
    assert not page.tags & {"img", "script"}
    assert not page.outside_links
    assert all(text in page.text for text in HOSTILE)

    spoilt = tmp_path / "spoilt.html"  # to show that the console is heard, and that no script may run
    spoilt.write_text((hostile / "report.html").read_text().replace("<h1>", "<script>1</script><h1>"))
    assert "Content Security Policy" in "".join(open_page(spoilt, tmp_path)[1])


def test_a_report_imports_neither_torch_nor_ray(study, tmp_path):
    code = "import sys, huddle.analysis as a; a.report(sys.argv[1]).write(sys.argv[2]); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code, study, tmp_path], text=True).split()
    assert "matplotlib" in modules
    assert not {"torch", "ray"} & set(modules)


def test_a_curriculum_neither_names_a_tuned_clone_nor_eases_its_evaluation(tmp_path):
    write_run(tmp_path / "runs" / "scratch", 0.9)
    write_run(tmp_path / "runs" / "tuned", 1.0, {"env.curriculum": False, "init_from": "clone"})
    assert "init_from=clone" in scores(report([tmp_path / "runs"]))
    assert huddle(tmp_path / "runs", "-o", tmp_path / "a.html").exit_code == 0
    page = (tmp_path / "a.html").read_text(encoding="utf-8")
    assert "final difficulty" in page and "easier" not in page
