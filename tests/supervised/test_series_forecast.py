from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

from huddle import analysis, supervised
from huddle.experiment.errors import InputError
from huddle.supervised.config import load_config
from huddle.supervised.series import load_predictor
from huddle.supervised.series.config import SeriesConfig, SeriesModelConfig
from huddle.supervised.series.dynamics import genz, lorenz
from huddle.supervised.series.model import SeriesModel, fill_gaps
from huddle.supervised.series.reader import read_series
from huddle.supervised.series.windows import split_in_time

SMALL = {"dataset": {"seen": 12, "horizon": 10}, "model": {"patch": 4, "size": 600}, "resources": {"cpus": 1}}
VALUES = np.round(np.random.default_rng(0).normal(20, 5, (60, 2)), 2)
DATES = [datetime(2024, 2, 1) + timedelta(hours=6 * row) for row in range(60)]  # they end on the 15th


def waves(rows):
    angle = 2 * np.pi * np.arange(rows) / 12
    return np.stack([1000 + 50 * np.sin(angle), 0.01 * np.cos(angle + 1)], 1)


def write(path, header, rows, separator=","):
    path.write_text("\n".join(separator.join(map(str, row)) for row in [*[header] * bool(header), *rows]))
    return path


def read(path, **settings):
    return read_series(path, SeriesConfig(**settings))


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("waves")
    rows = [["" if row % 37 == 5 else a, b] for row, (a, b) in enumerate(waves(600))]
    data = write(folder / "waves.csv", ["load", "$drift$"], rows)
    return supervised.train(
        "forecast", SMALL | {"data": data, "samples": 9600, "optim.lr": 0.02}, out=folder / "run"
    )


def test_it_learns_waves_with_gaps_far_better_than_persistence(run):
    metrics = {name: each["mean"] for name, each in supervised.evaluate(run)["metrics"].items()}
    assert metrics["rmse"] < 0.2 and metrics["rmse"] == pytest.approx(metrics["mse"] ** 0.5)
    still = np.sqrt(np.mean(2 - 2 * np.cos(2 * np.pi * np.arange(1, 11) / 12)))
    assert metrics["persistence_rmse"] == pytest.approx(still, rel=0.02)
    assert metrics["persistence_rmse_in_units"] == pytest.approx(still * 25, rel=0.03)
    repeated = np.sqrt(np.mean(2 - 2 * np.cos(2 * np.pi * 4 * (1 + np.arange(10) // 4) / 12)))
    assert metrics["last_patch_rmse"] == pytest.approx(repeated, rel=0.03)
    assert {"rmse_at_3", "rmse_at_5", "rmse_at_10"} < metrics.keys()


def test_the_predictor_continues_arrays_and_files_in_their_units(run, tmp_path):
    predictor, truth = load_predictor(run), waves(43)
    future = predictor.predict(truth[:30], horizon=13)
    assert (np.abs(future - truth[30:]).mean(0) < [8, 0.0016]).all()
    swapped = write(tmp_path / "new.csv", ["$drift$", "load"], truth[:30, ::-1])
    np.testing.assert_allclose(predictor.predict(swapped), future[:10], rtol=1e-4)
    np.testing.assert_allclose(predictor.predict([truth[5:35], truth[:30]])[1], future[:10], rtol=1e-4)
    frame = pd.DataFrame(truth[:30], DATES[:30], predictor.columns)
    np.testing.assert_allclose(predictor.predict(frame[::-1]), future[:10], rtol=1e-4)
    with pytest.raises(InputError, match="at least 12 rows of 2 columns"):
        predictor.predict(truth[:5])


def test_render_draws_forecasts(run, tmp_path):
    picture = np.asarray(Image.open(analysis.render(run, tmp_path / "forecasts.png")))
    assert (picture[..., :3] == (255, 127, 14)).all(-1).sum() > 500


def test_a_joint_model_learns_the_built_in_series(tmp_path):
    changes = {"samples": 6400, "dataset": {"horizon": 5, "sequences": 500}, "model.size": 800}
    metrics = supervised.train("forecast_lorenz", changes, out=tmp_path / "run").evaluation["metrics"]
    assert metrics["rmse"]["high"] < 0.6 * metrics["persistence_rmse"]["low"]


def test_the_built_in_series_follow_their_equations():
    series = lorenz(20, np.random.default_rng(0))
    assert series.shape == (20, 100, 3) and series[:, 50:, 2].mean() == pytest.approx(25, abs=3)
    x = genz(20, np.random.default_rng(0))[..., 0]
    sharpness = (1 / x[:, 1:] - (x[:, :-1] + 0.5) ** 2) ** -0.5
    assert np.ptp(sharpness, axis=1).max() < 1e-6 and 2 <= sharpness.min() < sharpness.max() <= 4


def test_no_future_row_is_in_two_splits_and_no_window_spans_two_series():
    series = [np.arange(100.0)[:, None], np.arange(1000.0, 1200)[:, None]]
    splits, training = split_in_time(series, SeriesConfig(seen=4, horizon=3), joint=True)
    windows = [part[np.arange(len(part))]["values"][..., 0] for part in vars(splits).values()]
    assert all((np.diff(each) == 1).all() for each in windows)
    assert set(windows[0].flat) == set(training.flat) == {*range(70), *range(1000, 1140)}
    assert set(windows[1][:, 4:].flat) == {*range(70, 80), *range(1140, 1160)}
    assert set(windows[2][:, 4:].flat) == {*range(80, 100), *range(1160, 1200)}


def test_a_teacher_shows_a_step_only_the_rows_before_its_own():
    model = SeriesModel(SeriesModelConfig(patch=2, centre=True, hidden=3, skip="identity"), 1)
    values = torch.randn(4, 11, 1)
    torch.testing.assert_close(model(values[:, :4], 7, teacher=values[:, 4:]), values[:, 2:9])
    gaps = torch.tensor([[torch.nan, 1, torch.nan, 3, torch.nan], [torch.nan] * 5])[..., None]
    assert fill_gaps(gaps)[..., 0].tolist() == [[1, 1, 1, 3, 3], [0] * 5]


@pytest.mark.parametrize(
    "spelling",
    ["%Y-%m-%d %H:%M:%S", "%d/%m/%Y %H:%M", "%m/%d/%y %I:%M %p", "%d.%m.%Y;%H:%M", "%d %b %Y %H:%M"],
)
def test_rows_go_by_their_dates_however_they_are_spelled(tmp_path, spelling):
    rows = [
        [row, date.strftime(spelling), "fine", *(str(x).replace(".", ",") for x in VALUES[row])]
        for row, date in enumerate(DATES)
    ]
    header = ["", *["Day", "Hour"][: 1 + (";" in spelling)], "note", "a", "b"]
    names, (series,) = read(write(tmp_path / "newest first.csv", header, rows[::-1], ";"))
    assert names == ["a", "b"]
    np.testing.assert_array_equal(series, VALUES)


def test_skipped_times_are_missing_rows_but_short_months_are_not(tmp_path):
    rows = [[date, *row] for date, row in zip(DATES, VALUES, strict=True)]
    _, (series,) = read(
        write(tmp_path / "gap.csv", ["date", "a", "b"], [*rows[:20], *rows[23:], ["Total", 9, 9]])
    )
    np.testing.assert_array_equal(
        series, np.where(np.isin(np.arange(60), [20, 21, 22])[:, None], np.nan, VALUES)
    )
    months = [[f"{2000 + row // 12}-{row % 12 + 1:02}", *VALUES[row]] for row in range(60)]
    np.testing.assert_array_equal(
        read(write(tmp_path / "months.csv", ["Month", "a", "b"], months))[1][0], VALUES
    )


@pytest.mark.parametrize("header", [[773869, 767541], [0, 1], None])
def test_titles_that_are_numbers_are_no_row(tmp_path, header):
    write(tmp_path / "speed.csv", header, VALUES)
    write(tmp_path / "adjacency.csv", None, [[1, 0.5], [0.5, 1]])
    names, (series,) = read(tmp_path)
    assert names == list(map(str, header or ["column 1", "column 2"]))
    np.testing.assert_array_equal(series, VALUES)


def test_a_long_table_needs_the_column_that_tells_its_series_apart(tmp_path):
    rows = [
        [date, place, VALUES[row, column]]
        for row, date in enumerate(DATES)
        for column, place in enumerate("xy")
    ]
    path = write(tmp_path / "long.csv", ["date", "place", "level"], rows)
    with pytest.raises(InputError, match=r"first in line 3.*dataset\.series=NAME"):
        read(path)
    np.testing.assert_array_equal(np.hstack(read(path, series="place")[1]), VALUES)


def test_faults_name_their_cause(tmp_path):
    path = write(tmp_path / "slip.csv", ["load", "heat"], [*VALUES[:30], [1.5, "2.o"], *VALUES[30:]])
    with pytest.raises(InputError, match=r"line 32, column 'heat': '2\.o' is not a number"):
        read(path)
    with pytest.raises(InputError, match="Did you mean 'load'"):
        read(path, columns="lood")
    with pytest.raises(InputError, match=r"61 rows.*Try dataset\.seen=3 dataset\.horizon=3"):
        split_in_time(read(path, columns=1)[1], SeriesConfig(), joint=False)
    with pytest.raises(InputError, match="Give data=PATH"):
        load_config("forecast")


def test_a_column_named_t_is_the_time_only_if_it_runs_one_way(tmp_path):
    rows = [[0.1 * row, row % 24, *VALUES[row]] for row in range(60)]
    names, (series,) = read(write(tmp_path / "weather.csv", ["t", "hour", "T (degC)", "p"], rows))
    assert names == ["T (degC)", "p"]
    np.testing.assert_array_equal(series, VALUES)
