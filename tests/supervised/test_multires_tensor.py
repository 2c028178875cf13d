import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from huddle import analysis, supervised
from huddle.experiment.errors import InputError
from huddle.supervised.config import load_config
from huddle.supervised.multires import criteria, load_shot_model
from huddle.supervised.multires.config import RefineConfig, ShotsConfig
from huddle.supervised.multires.shots import Shots, read_shots, split_shots
from huddle.supervised.multires.task import MultiresTask

PLANTED = {
    "dataset.planted": 20_000,
    "samples": 240_000,
    "model": {"levels": [[4, 5, 3], [8, 10, 6], [16, 20, 6]], "full_levels": 2},
    "optim": {"batch": 2000, "lr": 0.04},
    "validation.every": 20_000,
    "refine": {"criterion": "sign_entropy", "full_lr": 0.05, "disagreeing": 0.1},
    "resources.cpus": 1,
}


def season(players, count=3000, seed=0):
    """Lines of a table in which players with odd ids score on the right, and the others on the left."""
    random = np.random.default_rng(seed)
    ids, x, y = random.choice(players, count), random.uniform(-25, 25, count), random.uniform(0, 40, count)
    made = random.random(count) < np.where((x > 0) == ids % 2, 0.85, 0.15)
    rows = (
        f"{i},Name {i},{str(m).upper()},{a:.1f},{b:.1f}" for i, m, a, b in zip(ids, made, x, y, strict=True)
    )
    return "\n".join(["PLAYER_ID,PLAYER_NAME,SHOT_MADE,LOC_X,LOC_Y", *rows])


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    return supervised.train("multires_planted", PLANTED, out=tmp_path_factory.mktemp("planted") / "run")


@pytest.fixture(scope="module")
def seasons(tmp_path_factory):
    data = tmp_path_factory.mktemp("seasons")
    with zipfile.ZipFile(data / "first.csv.zip", "w") as archive:
        archive.writestr("first.csv", season([9, 10, 11]))
        archive.writestr("__MACOSX/._first.csv", "\0")
    (data / "second.csv").write_text(season([10, 11, 200], seed=1))
    changes = {
        "data": data,
        "samples": 60_000,
        "optim.batch": 1000,
        "model": {"levels": [[2, 2], [8, 8]], "rank": 2},
    }
    return supervised.train("multires_tensor", changes, out=tmp_path_factory.mktemp("shots") / "run")


def test_it_passes_through_the_levels_and_recovers_the_planted_maps(planted):
    rows = [json.loads(line) for line in Path(planted, "metrics.jsonl").read_text().splitlines()]
    assert list(dict.fromkeys(row["stage"] for row in rows)) == [0, 1, 2, 3]
    assert max(row["samples"] for row in rows if row["stage"] == 0) < 60_000  # the criterion ended it
    metrics = {name: each["mean"] for name, each in planted.evaluation["metrics"].items()}
    assert metrics["factor_recovery"] > 0.8
    assert (
        metrics["planted_loss"] < metrics["loss"] < (metrics["planted_loss"] + metrics["base_rate_loss"]) / 2
    )


def test_a_run_that_is_stopped_amid_a_tally_ends_the_same(planted, tmp_path):
    stopped = supervised.train("multires_planted", PLANTED, out=tmp_path / "run", on_progress=lambda _: True)
    assert not stopped.finished
    assert supervised.resume(stopped).evaluation == planted.evaluation


def test_the_factors_multiply_out_to_the_models_logits(planted, seasons):
    for run, others in ((planted, [[0.1, 0.1]]), (seasons, None)):
        shots = load_shot_model(run)
        players, court, around = shots.factors()
        chance = shots.probability(shots.players[1], shots.task.kept["field"][:2], others)
        near = around[:, len(around[0]) // 2, len(around[0]) // 2]
        logit = (shots.model.bias + shots.model.player_bias[1]).item() + players[:, 1] @ (
            court[:, 0, 0] * near
        )
        assert chance == pytest.approx(1 / (1 + np.exp(-logit)), abs=1e-5)


def test_players_keep_their_ids_and_names_across_files(seasons):
    shots, sides = load_shot_model(seasons), [[-15, 20], [15, 20]]
    assert sorted(shots.players) == ["10", "11", "200", "9"]
    assert np.diff(shots.probability(9, sides)) > 0.4 and np.diff(shots.probability("Name 200", sides)) < -0.4
    assert abs(np.diff(shots.probability(None, sides))) < 0.2
    with pytest.raises(InputError, match="Did you mean 'Name 200'"):
        shots.probability("Nane 200", sides)


def test_other_data_may_hold_new_players(seasons, tmp_path, caplog):
    (tmp_path / "later.csv").write_text(season([9, 13], seed=2))
    loss = supervised.evaluate(seasons, {"data": tmp_path / "later.csv"})["metrics"]["loss"]["mean"]
    assert seasons.evaluation["metrics"]["loss"]["mean"] < loss < 0.66
    assert "new to the model" in caplog.text


def test_no_copy_of_a_table_brings_a_training_shot_into_the_test(tmp_path):
    def splits(*tables):
        (folder := tmp_path / str(len(list(tmp_path.iterdir())))).mkdir()
        for number, rows in enumerate(tables):
            (folder / f"{number}.csv").write_text("\n".join([header, *rows]))
        task = MultiresTask(load_config("multires_tensor", {"data": folder, "dataset.field": [0, 0, 1, 1]}))
        parts, ids = [part.arrays for part in vars(task.splits).values()], np.array(task.kept["players"])
        return [set(zip(ids[part["player"]], *part["place"].T, strict=True)) for part in parts]

    header, *rows = season([9, 10, 11], 1000).splitlines()
    first = splits(rows)
    assert [len(part) for part in first] == pytest.approx([600, 200, 200], abs=40)
    relabelled = [row.replace("TRUE", "no").replace("FALSE", "yes") + "00" for row in rows]
    assert splits(sorted(rows)) == splits(rows, rows[::-1]) == splits(rows + relabelled) == first
    edited = splits(rows[300:], season([1], 100).splitlines()[1:])
    for before, after in zip(first, edited, strict=True):
        assert {shot for shot in after if shot[0] != "1"} < before


def test_hits_and_misses_from_one_spot_stay_together(caplog):
    spot = np.arange(400) // 4
    shots = Shots(spot % 2, np.stack([spot, 0 * spot], 1), np.arange(400) % 2, None, ["a", "b"], {})
    assert [shots.label[rows].mean() for rows in split_shots(shots, ShotsConfig())] == [0.5] * 3
    assert "only 100 different pairs" in caplog.text


def test_eval_follows_or_refuses_each_setting_of_the_data(seasons, tmp_path):
    (path := tmp_path / "own.csv").write_text(season([9, 10], seed=3).replace("LOC_X,LOC_Y", "across,along"))
    changes = {"data": path, "dataset.columns": {"x": "across", "y": "along"}}
    assert supervised.evaluate(seasons, changes)["metrics"]["accuracy"]["mean"] > 0.75
    for setting, message in [
        ("dataset.columns.x=LOC_Y", "samples that it trained on"),
        ("dataset.columns.label=LOC_Y", "is no label"),
        ("dataset.field=[0,0,9,9]", "laid out for dataset.field"),
        ("dataset.reach=3", "laid out for dataset.reach"),
    ]:
        with pytest.raises(InputError, match=message):
            supervised.evaluate(seasons, [setting])


def test_init_from_goes_on_with_the_finest_factors(seasons, tmp_path):
    changes = {"init_from": str(seasons), "samples": 1000, "optim.lr": 1e-6}
    run = supervised.train(seasons.config, changes, out=tmp_path / "run")
    assert run.validation == pytest.approx(seasons.validation, abs=1e-4)
    assert load_shot_model(run).factors().court.shape == (2, 8, 8)
    (path := tmp_path / "later.csv").write_text(season([9, 13]))
    with pytest.raises(InputError, match="players whom the model of init_from lacks"):
        supervised.train(seasons.config, changes | {"data": path}, out=tmp_path / "later")


def test_render_draws_the_maps(seasons, tmp_path):
    red, _, blue, _ = np.moveaxis(
        np.asarray(Image.open(analysis.render(seasons, tmp_path / "maps.png")), int), 2, 0
    )
    assert (red > blue + 50).mean() > 0.03 and (blue > red + 50).mean() > 0.03


@pytest.mark.parametrize(
    ("schedule", "names"),
    [("fixed", ["full_16x20x6", "low_16x20x6"]), ("low_rank", ["low_16x20x6"])],
)
def test_the_baselines_use_only_the_finest_level(schedule, names):
    task = MultiresTask(load_config("multires_planted", PLANTED | {"model.schedule": schedule}))
    assert [stage.name for stage in task.stages()] == names


@pytest.mark.parametrize(
    "criterion", ["loss", "gradient_norm", "gradient_variance", "gradient_entropy", "budget"]
)
def test_a_level_ends_when_its_statistic_stops_falling(criterion):
    kept, history, answers, config = {}, [], [], RefineConfig(criterion=criterion)
    for gradient in ([4, -4, 4, -4], [2, -2, 0, 0], [1, 0, 0, 0], [2, -1, 0, 0]):
        criteria.tally(kept, config, np.array(gradient, np.float32))
        history.append({"loss": np.abs(gradient).sum()})
        answers.append(criteria.is_time_to_refine(kept, config, history))
    assert answers == [False, False, False, criterion != "budget"]


@pytest.mark.parametrize(("wavering", "updates", "ends"), [(3, 10, True), (1, 10, False), (3, 8, False)])
def test_a_level_ends_when_most_gradients_disagree_in_sign(wavering, updates, ends):
    kept, config = {}, RefineConfig(criterion="sign_entropy")
    for update in range(updates):  # the weights with no gradient do not count
        criteria.tally(kept, config, np.array([(-1) ** update] * wavering + [1] * (4 - wavering) + [0] * 9))
    assert criteria.is_time_to_refine(kept, config, []) == ends


def test_own_tables_are_read_by_their_columns_and_faults_are_named(tmp_path):
    path = tmp_path / "own.csv"
    path.write_text("who;X (ft);Y (ft);in;dx;dy\nAda;1,5;2;yes;3;4\nBo;3;4;No;;\nBo;;4;no;1;1\n")
    with pytest.raises(InputError, match=r"no column for the player.*dataset\.columns\.player=1"):
        read_shots(path, ShotsConfig())
    shots = read_shots(path, ShotsConfig(columns={"player": "who", "label": 4}, others=[["dx", "dy"]]))
    assert (shots.ids, shots.xy.tolist(), shots.label.tolist()) == (["Ada", "Bo"], [[1.5, 2], [3, 4]], [1, 0])
    np.testing.assert_array_equal(shots.others, [[[3, 4]], [[np.nan, np.nan]]])
    with pytest.raises(InputError, match=r"line 2, column 'dy': '4' is no label"):
        read_shots(path, ShotsConfig(columns={"player": "who", "label": "dy"}))
    with pytest.raises(InputError, match="from coarse to fine"):
        load_config("multires_tensor", {"model.levels": [[8, 8], [4, 4]]})
