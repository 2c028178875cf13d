"""Array files and tables become the same windows, and the splits share no frame."""

import numpy as np
import pytest

from huddle.experiment.errors import InputError
from huddle.supervised.trajectories import (
    HALF_COURT,
    Role,
    TrajectoryConfig,
    from_table,
    load_trajectories,
    record,
)
from huddle.supervised.trajectories.loading import read_windows

BASKETBALL = [Role.BALL] + [Role.OFFENCE] * 5 + [Role.DEFENCE] * 5


def walk(*shape, seed=0):
    """[..., frames, agents, 2] on a half court, in whole hundredths."""
    random = np.random.default_rng(seed)
    start = random.uniform(15, 30, (*shape[:-2], 1, shape[-1], 2))
    return (start + random.normal(0, 0.3, (*shape, 2)).cumsum(-3)).round(2)


def rows_of(xy):
    return [[10 * t, n + 1, *xy[t, n]] for t, n in np.ndindex(xy.shape[:2]) if not np.isnan(xy[t, n, 0])]


def write(path, rows, header="frame,agent,x,y", separator=","):
    path.parent.mkdir(exist_ok=True)
    path.write_text("\n".join([header] + [separator.join(map(str, row)) for row in rows]))
    return path


def windows(path, **settings):
    return read_windows(path, TrajectoryConfig(**{"window": 4, "stride": 4} | settings))[0]


def frames_of(part):
    frames = range(part.xy.shape[1])
    return {(group, start + t) for group, start in zip(part.groups, part.starts, strict=True) for t in frames}


def test_tables_and_arrays_agree(tmp_path):
    xy = walk(12, 3)
    rows = rows_of(xy)
    np.save(tmp_path / "plain.npy", xy[None])
    shuffled = [[y, "note", n, x, t] for t, n, x, y in np.random.default_rng(0).permutation(rows + rows[:2])]
    messy = write(
        tmp_path / "messy.csv", shuffled, "Export of 3 May\n\nY (ft);Note;Player ID;X (ft);FRAME", ";"
    )
    messy.write_bytes(messy.read_text().replace(".", ",").replace("\n", "\r\n").encode("utf-8-sig"))
    wide = [[t, *xy[t].flat] for t in range(12)]
    for path in [
        tmp_path / "plain.npy",
        write(tmp_path / "clean.csv", rows),
        write(tmp_path / "headless.txt", rows, "", " "),
        write(tmp_path / "wide.csv", wide, "step,a_x,a_y,b_x,b_y,c_x,c_y"),
        messy,
    ]:
        read = windows(path)
        np.testing.assert_allclose(read.xy, xy.reshape(3, 4, 3, 2), atol=1e-5, err_msg=path.name)
        assert read.present.all() and read.team.all()


def test_columns_can_be_chosen(tmp_path):
    xy = walk(4, 2)
    path = write(tmp_path / "a.csv", [[n, t, 0, y, x] for t, n, x, y in rows_of(xy)], "wer,wann,z,hoch,quer")
    with pytest.raises(InputError, match=r"no column for frame, agent, x, y.*'wer'.*dataset.columns.frame"):
        windows(path)
    read = windows(path, columns={"frame": "Wann", "agent": 1, "x": "quer", "y": 4})
    np.testing.assert_allclose(read.xy[0], xy, atol=1e-5)


def test_short_gaps_are_filled_and_long_ones_break_a_track(tmp_path, caplog):
    xy = np.arange(8.0)[:, None, None] * [[1, 2], [3, 4], [5, 6]]
    holed = xy.copy()
    holed[1:3, 1] = holed[4:7, 2] = np.nan
    path = write(tmp_path / "a.csv", rows_of(holed))
    read = windows(path)
    assert "2 missing position(s) interpolated" in caplog.text
    assert read.present.sum((1, 2)).tolist() == [12, 8]
    np.testing.assert_allclose(
        read.xy[read.present], np.concatenate([xy[:4], xy[4:, :2]], None).reshape(-1, 2)
    )
    assert windows(path, partial=True).present[1, :, 2].tolist() == [False, False, False, True]


def test_a_changing_crowd_matches_a_plain_loop(tmp_path, monkeypatch):
    monkeypatch.setattr(from_table, "GATHERED_AT_ONCE", 50)
    xy, random = walk(60, 30), np.random.default_rng(1)
    for agent, start in enumerate(random.integers(0, 50, 30)):
        xy[:start, agent] = xy[start + random.integers(3, 20) :, agent] = np.nan
    read = windows(write(tmp_path / "a.csv", rows_of(xy)), window=6, stride=1)
    cuts = [xy[start : start + 6] for start in range(55)]
    expected = [cut[:, whole] for cut in cuts if (whole := ~np.isnan(cut).any((0, 2))).any()]
    assert len(read) == len(expected) and read.xy.shape[2] == max(cut.shape[1] for cut in expected) < 30
    for got, present, cut in zip(read.xy, read.present, expected, strict=True):
        np.testing.assert_allclose(got[:, : cut.shape[1]], cut, atol=1e-5)
        assert present.sum() == cut.size // 2 and not got[~present].any()


def test_a_full_court_log_is_thinned_sided_and_folded(tmp_path):
    xy = walk(24, 5)
    xy[:12, 0], xy[12:, 0] = xy[:12, 3], xy[12:, 1]  # the ball changes teams
    teams, far = [-1, 7, 7, 9, 9], (94, 50) - xy
    rows = [[1000 + 40 * t, n, teams[n], *far[t, n]] for t, n in np.ndindex(24, 5)]
    path = write(tmp_path / "a.csv", rows, "time_ms,player_id,team_id,x_loc,y_loc")
    read = windows(path, frame_seconds=0.12, field="half_court")
    assert read.frame_seconds == pytest.approx(0.12) and read.roles.tolist() == [0, 1, 1, 2, 2]
    np.testing.assert_allclose(read.xy, [xy[:12:3, [0, 3, 4, 1, 2]], xy[12::3]], atol=1e-4)


def test_files_of_different_rates_need_a_common_one(tmp_path):
    xy = walk(12, 2)
    write(tmp_path / "slow.csv", rows_of(xy[::3]))
    write(tmp_path / "fast.csv", [[t * 0.004, *rest] for t, *rest in rows_of(xy)], "seconds,agent,x,y")
    with pytest.raises(InputError, match=r"fast.csv has a frame every 0.04 s.*dataset.frame_seconds"):
        windows(tmp_path)
    fast, slow = windows(tmp_path, frame_seconds=0.12).xy
    np.testing.assert_array_equal(fast, slow)


def test_the_plays_layout_keeps_its_windows_and_test_games(tmp_path):
    xy, plays = walk(30 * 60, 11), np.arange(30)
    listed = np.array([(play, 60 * play + start) for play in plays for start in (0, 5)])
    arrays = {"offsets": np.arange(31) * 60, "game_id": plays // 2, "is_test": plays >= 26, "windows": listed}
    np.savez(tmp_path / "plays.npz", xy=np.rint(100 * xy).astype(np.int16), **arrays)
    train, validation, test = load_trajectories(tmp_path / "plays.npz")
    assert (len(train), len(validation), len(test)) == (48, 2, 4)
    assert set(test.groups) == {"13", "14"} and not set(train.groups) & {*validation.groups, *test.groups}
    assert (test.field, test.frame_seconds, test.roles.tolist()) == (HALF_COURT, 0.12, BASKETBALL)
    np.testing.assert_allclose(test.xy[0], xy[26 * 60 :][:50], atol=1e-5)


def test_the_papers_layout_in_a_train_and_a_test_file(tmp_path):
    xy = walk(40, 50, 11)
    np.savez(tmp_path / "train.npz", data=xy[:30].reshape(30, 50, 22))
    np.savez(tmp_path / "test.npz", data=xy[30:].reshape(10, 50, 22))
    (tmp_path / "README.txt").write_text("Plays.")
    train, validation, test = load_trajectories(tmp_path)
    assert test.roles.tolist() == BASKETBALL and test.field == HALF_COURT
    for part, expected in [(train, xy[:26]), (validation, xy[27:30]), (test, xy[30:])]:
        np.testing.assert_allclose(part.xy, expected, atol=1e-5)


def test_an_array_file_may_carry_roles_labels_and_absences(tmp_path):
    xy, present = walk(2, 4, 3), np.ones((2, 4, 3), bool)
    present[1, 0, 0] = False
    roles = ["Defense", "ball", "offence"]
    np.savez(
        tmp_path / "a.npz", xy=xy, present=present, roles=roles, labels=["zone", "man"], frame_seconds=0.5
    )
    read = windows(tmp_path / "a.npz")
    assert (read.roles.tolist(), read.labels.tolist(), read.frame_seconds) == ([0, 1, 2], [1, 0], 0.5)
    np.testing.assert_allclose(read.xy[0], xy[0][:, [1, 2, 0]], atol=1e-5)
    assert read.present.sum(1).tolist() == [[4, 4, 4], [4, 4, 0]]


def test_one_recording_is_split_in_time_with_gaps(tmp_path):
    xy = walk(400, 2)
    xy[380:] += 100
    splits = load_trajectories(write(tmp_path / "a.csv", rows_of(xy)), TrajectoryConfig(window=10, stride=1))
    train, validation, test = ([frame for _, frame in frames_of(part)] for part in splits)
    assert max(train) + 10 < min(validation) and max(validation) + 10 < min(test)
    assert len(test) == 10 * len(splits.test) and np.diff(splits.train.starts).max() == 1
    assert splits.test.field.x_max == splits.train.xy[..., 0].max()


def test_scenes_are_held_out_by_name(tmp_path):
    for seed, name in enumerate(["eth", "hotel", "zara"]):
        write(tmp_path / f"{name}.txt", rows_of(walk(100, 2 + seed, seed=seed)))
    train, validation, test = load_trajectories(tmp_path, TrajectoryConfig(window=5, test="hotel"))
    assert set(test.groups) == {"hotel"} and set(train.groups) == set(validation.groups) == {"eth", "zara"}
    assert not frames_of(train) & frames_of(validation)
    with pytest.raises(InputError, match="Did you mean 'hotel'"):
        load_trajectories(tmp_path, TrajectoryConfig(window=5, test="hotl"))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: [*rows, [0, 1, 5, 5]], "lines 2 and 26: agent '1' is in two places at 0"),
        (lambda rows: [*rows, [33, 9, 5, 5]], "line 26: frame 33 follows 30, but the usual step is 10"),
        (lambda rows: [*rows, ["", 9, 5, 5]], "line 26, column 'frame': '' is empty"),
        (lambda rows: [[t, n, x + 5e6, y] for t, n, x, y in rows], "Move the origin"),
        (lambda rows: rows[:6], "seen for dataset.window=4 frames in a row"),
        (lambda rows: rows, "No window is left for validation"),
    ],
)
def test_faults_of_a_table_are_named(tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        load_trajectories(write(tmp_path / "a.csv", change(rows_of(walk(12, 2)))), TrajectoryConfig(window=4))


def test_a_misspelt_role_is_refused(tmp_path):
    rows = [[*row, ("offence", "defence")[row[1] - 1]] for row in rows_of(walk(4, 2))]
    rows[2][-1] = "ofence"
    with pytest.raises(InputError, match=r"line 4: Unknown role 'ofence'. Did you mean 'offence'"):
        windows(write(tmp_path / "a.csv", rows, "frame,agent,x,y,role"))


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"xy": np.zeros((5, 4, 3))}, r"shape \(5, 4, 3\).*\(sequence, time, agent, 2\)"),
        ({"a": np.zeros(1), "b": np.zeros(1)}, "no array called xy or data. It has: a, b"),
        ({"xy": np.array([{}, []], object)}, "something other than plain arrays"),
        ({"xy": walk(8, 2), "offsets": [0, 9]}, "`offsets` must be whole numbers that rise from 0 to 8"),
        ({"xy": walk(8, 2), "offsets": [0, 4, 8], "windows": [[0, 2]]}, "reaches outside its sequence"),
        ({"xy": walk(3, 4, 2), "groups": [1, 2]}, r"`groups` is int64 of shape \(2,\)"),
        ({"xy": np.full((3, 4, 2, 2), np.inf)}, "a coordinate of inf"),
    ],
)
def test_faults_of_an_array_file_are_named(tmp_path, arrays, message):
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.raises(InputError, match=message):
        windows(tmp_path / "a.npz")


def test_too_many_positions_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(record, "MAX_POSITIONS", 100)
    np.save(tmp_path / "a.npy", walk(1, 20, 3))
    for data in (tmp_path / "a.npy", write(tmp_path / "a.csv", rows_of(walk(20, 3))), None):
        with pytest.raises(InputError, match="the limit of 100 positions"):
            windows(data, stride=1)


@pytest.mark.parametrize("reading", [lambda s: f"{s:.2f}", lambda s: f"{s // 60:02.0f}:{s % 60:05.2f}"])
def test_a_clock_that_counts_down_never_turns_a_play_round(tmp_path, reading):
    xy, header = walk(12, 3), "time,agent,x,y"
    up, down = ([[reading(60 + way * (t - 50) / 40), *rest] for t, *rest in rows_of(xy)] for way in (1, -1))
    for rows in (down, up[::-1]):
        with pytest.raises(InputError, match=r"'time' falls from row to row.*dataset\.clock=down"):
            windows(write(tmp_path / "a.csv", rows, header))
    shuffled = np.random.default_rng(0).permutation
    for rows, clock in [
        (up, None),
        (shuffled(up), None),
        (up[::-1], "up"),
        (down, "down"),
        (shuffled(down), "down"),
    ]:
        read = windows(write(tmp_path / "a.csv", rows, header), clock=clock)
        np.testing.assert_allclose(read.xy, xy.reshape(3, 4, 3, 2), atol=1e-5)
        assert read.frame_seconds == pytest.approx(0.25)


def test_simulated_tracks_are_announced(caplog):
    with caplog.at_level("INFO", "huddle"):
        load_trajectories(None, TrajectoryConfig(sequences=20, window=4))
    assert "built-in boids simulation" in caplog.text


def test_leading_zeros_of_a_group_do_not_move_the_split(tmp_path):
    def test_groups(digits, **settings):
        rows = [[f"{game:0{digits}}", *row] for game in range(12) for row in rows_of(walk(4, 2, seed=game))]
        file = write(tmp_path / f"{digits}.csv", rows, "game_id,frame,agent,x,y")
        return load_trajectories(file, TrajectoryConfig(window=4, **settings)).test.groups.tolist()

    assert test_groups(4) == test_groups(1)
    assert test_groups(4, test=["0007"]) == test_groups(4, test=["7"]) == ["7"]
