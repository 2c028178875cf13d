"""The task `tracking`: its toys, graphs, TrackML files and baselines, and two tiny runs."""

import gzip
import shutil
from itertools import product

import numpy as np
import pytest
from PIL import Image

from huddle.experiment.errors import InputError
from huddle.supervised import evaluate, load_run, train
from huddle.supervised.config import load_config
from huddle.supervised.particles import graphs, load_finder, toys
from huddle.supervised.particles.config import BARREL, EventsConfig
from huddle.supervised.particles.event_files import event_of, find_events, unpacked
from huddle.supervised.particles.graphs import build_graphs
from huddle.supervised.particles.loading import load_graphs
from huddle.supervised.particles.matching import kinks, match
from huddle.supervised.particles.trackml import read_event

TRACKS, BIG = 60, 2**59  # ids that are neighbours past 2^53 are one and the same float
TINY = {"resources.cpus": 1, "model": {"width": 16, "iterations": 2}}


def cartesian(hits):
    r, phi, z = hits.position.T
    return np.stack([r * np.cos(phi), r * np.sin(phi), z], 1)


def write_event(folder, number=0, tracks=TRACKS):
    """Helices, of which the first is slow. Then a second hit on a layer, noise, and a hit in an end cap."""
    hits = toys.helices(1, tracks, number)
    rows = [
        [*xyz, *BARREL[n], BIG + p]
        for xyz, n, p in zip(cartesian(hits), hits.layer, hits.particle, strict=True)
    ]
    rows += [
        [*np.multiply(rows[1][:3], 1.01), *rows[1][3:]],
        [32, 0, 0, 8, 2, 0],
        [50, 0, 900, 9, 2, BIG + 2],
    ]
    tables = {
        "hits": ["hit_id,x,y,z,volume_id,layer_id,module_id"]
        + [",".join(map(str, [i, *row[:5], 1])) for i, row in enumerate(rows, 1)],
        "truth": ["hit_id,particle_id", *[f"{i},{row[5]}" for i, row in enumerate(rows, 1)][::-1]],
        "particles": ["particle_id,px,py"]
        + [f"{BIG + p},0.6,{0.1 if p == 1 else 0.9}" for p in range(1, tracks + 1)],
    }
    for kind, lines in tables.items():
        (folder / f"event{number:09}-{kind}.csv").write_text("\n".join(lines))
    return folder / f"event{number:09}-hits.csv"


def means(evaluation):
    return {name: figure["mean"] for name, figure in evaluation["metrics"].items()}


def test_the_flat_toy_is_the_authors():
    built = build_graphs(toys.lines(3, 4, 0), EventsConfig())
    batch = built[np.array([2, 0])]
    assert built.sizes.tolist() == [[40, 144]] * 3 and batch["is_true"].mean() == 0.25
    slopes = batch["direction"][batch["is_true"] & (batch["graph"] == 1)]
    assert np.ptp(np.sort(slopes.ravel()).reshape(4, 9), axis=1).max() < 1e-6


def test_helices_bend_as_their_momenta_say():
    r, phi, _ = toys.helices(1, 500, 0).position.reshape(10, 500, 3).T
    turn = np.abs(np.angle(np.exp(1j * (phi[:, 9] - phi[:, 4]))))
    chord = np.sqrt(r[:, 9] ** 2 + r[:, 4] ** 2 - 2 * r[:, 9] * r[:, 4] * np.cos(turn))
    momentum = 0.3 * 2 * chord / (2 * np.sin(turn)) / 1000
    assert np.percentile(momentum, [0, 50, 100]) == pytest.approx([1, 5.5, 10], rel=0.1)


@pytest.mark.parametrize(("in_phi", "in_eta", "slope"), [(1, 1, 0.003), (1, 1, 1.0), (4, 2, 0.001)])
def test_segments_are_all_the_pairs_that_pass_the_cuts(in_phi, in_eta, slope, monkeypatch):
    monkeypatch.setattr(graphs, "PAIRS_AT_ONCE", 100)
    hits = toys.helices(2, 25, 0)
    built = build_graphs(hits, EventsConfig(phi_sectors=in_phi, eta_sectors=in_eta, max_slope=slope))
    batch, (r, phi, z) = built[np.arange(len(built))], hits.position.T
    a, b = np.nonzero((hits.layer[:, None] + 1 == hits.layer) & (hits.event[:, None] == hits.event))
    sector = np.floor((phi + np.pi) * in_phi / (2 * np.pi)) * 2 + (z > 0) * (in_eta - 1)
    passes = np.abs(np.angle(np.exp(1j * (phi[b] - phi[a])))) < slope * (r[b] - r[a])
    passes &= (np.abs(z[a] - r[a] * (z[b] - z[a]) / (r[b] - r[a])) < 200) & (sector[a] == sector[b])
    expected = np.column_stack([a, b, hits.particle[a] == hits.particle[b]])[passes]
    assert (
        sorted(np.column_stack([batch["source"][batch["segments"]], batch["is_true"]]).tolist())
        == expected.tolist()
    )
    assert built.true_pairs.sum() == 2 * 25 * 9


def test_the_baselines_parts_against_plain_loops():
    random = np.random.default_rng(0)
    segments = np.array(
        [(a, b) for a, b in product(range(20), repeat=2) if a // 4 + 1 == b // 4] + [(30, 31)]
    )
    directions = random.normal(size=(len(segments), 2))
    expected = [
        np.linalg.norm(directions[(segments[:, 0] == b) | (segments[:, 1] == a)] - own, axis=1).min(
            initial=np.inf
        )
        for (a, b), own in zip(segments, directions, strict=True)
    ]
    assert kinks(segments, directions) == pytest.approx(expected)
    cost, chosen = np.append(random.random(len(segments) - 1), np.inf), np.zeros(len(segments), bool)
    for row in np.argsort(cost)[:-1]:
        chosen[row] = not (segments[chosen] == segments[row]).any()
    assert np.array_equal(match(segments, cost), chosen)


def test_hits_are_selected_by_their_truth_unless_raw(tmp_path):
    file = write_event(tmp_path)
    hits, ids = read_event(event_of(file), EventsConfig())
    assert ids.tolist() == [i + 1 for i in range(10 * TRACKS) if i % TRACKS]
    assert np.array_equal(hits.particle, BIG + 1 + (ids - 1) % TRACKS)
    assert len(read_event(event_of(file), EventsConfig(raw=True))[1]) == 10 * TRACKS + 2
    text = file.read_text().replace("hit_id,x", "Hit ID,X (mm)").replace(",", ";").replace(".", ",")
    file.unlink()
    (file := file.with_suffix(".csv.gz")).write_bytes(gzip.compress(text.encode("utf-8-sig")))
    assert np.array_equal(read_event(event_of(file), EventsConfig())[0].position, hits.position)


def test_the_published_zip_gives_the_events_of_its_folder(tmp_path):
    (folder := tmp_path / "sample" / "train_100_events").mkdir(parents=True)
    file, config = write_event(folder), EventsConfig()
    (folder / "._event000000000-truth.csv").write_bytes(b"\0")
    zipped = tmp_path / shutil.make_archive(tmp_path / "train_sample", "zip", folder.parent)
    (event,) = find_events(zipped, config)
    with unpacked(event, zipped) as files:
        assert np.array_equal(
            read_event(files, config)[0].position, read_event(event_of(file), config)[0].position
        )
    assert not files["hits"].exists()
    zipped.write_bytes(zipped.read_bytes()[:200])
    with pytest.raises(InputError, match=r"Cannot read.*kaggle"):
        find_events(zipped, config)


@pytest.mark.parametrize(
    ("kind", "old", "new", "message"),
    [
        ("hits", "layer_id", "shell", "no column layer_id"),
        ("hits", "hit_id,x", "hit_id,x [cm]", r"'x \[cm\]', but x must be in mm"),
        ("hits", "\n2,", "\n1,", "line 3.*there twice"),
        ("hits", ",32,0,0,", ",,0,0,", "'x'.*is empty"),
        ("truth", "\n2,", "\n9999,", "line 3.*is not in event000000000-truth.csv"),
        ("truth", f"{BIG + 3}", "5.76461E+17", "rounded"),
        ("particles", f"{BIG + 3}", "5", f"lacks particle {BIG + 3}"),
        ("particles", None, None, "no particles file.*kaggle"),
        ("truth", None, None, "no event with a truth file.*kaggle"),
    ],
)
def test_a_damaged_event_is_named(tmp_path, kind, old, new, message):
    file = write_event(tmp_path).with_name(f"event000000000-{kind}.csv")
    file.write_text(file.read_text().replace(old, new)) if old else file.unlink()
    with pytest.raises(InputError, match=message):
        load_graphs(str(tmp_path), EventsConfig())


def test_few_events_are_split_by_sector_and_many_by_event(tmp_path):
    for number in range(10):
        write_event(tmp_path, number, tracks=20)
    few = vars(load_graphs(str(tmp_path), EventsConfig(events=2, test_sector=3))).values()
    assert [set(part.phi_sector) for part in few] == [{1, 2}, {0}, {3}]
    many = [set(part.event) for part in vars(load_graphs(str(tmp_path), EventsConfig())).values()]
    assert list(map(len, many)) == [7, 1, 2] and len(set.union(*many)) == 10


def test_the_defaults_follow_the_data():
    assert load_config("tracking").model.name == "heptrkx"
    files = load_config("tracking", {"data": "events", "optim.lr": 0.5})
    assert (files.model.name, files.dataset.events, files.optim.lr) == ("interaction", None, 0.5)
    with pytest.raises(InputError, match="at most 50,000,000 hits"):
        load_config("tracking", {"dataset.tracks": 1000})


@pytest.mark.parametrize("setting", ["dataset.built_in=helices", "dataset.tracks=8", "dataset.seed=1"])
def test_a_toys_setting_is_refused_beside_data(tmp_path, setting):
    with pytest.raises(InputError, match=f"Leave out {setting}"):
        train("tracking", [f"data={write_event(tmp_path)}", setting], out=tmp_path / "run")


def test_the_published_network_learns_the_flat_toy(tmp_path):
    settings = {"samples": 2400, "optim.batch": 8, "dataset.events": 400, "validation.every": 2400}
    run = train("tracking", TINY | settings, out=tmp_path / "run")
    scores = means(run.evaluation)
    assert scores["all_false/accuracy"] == 0.75 and scores["true_kept"] == 1
    assert scores["accuracy"] > 0.9 and min(scores["precision"], scores["recall"]) > 0.75
    assert scores["straightest/accuracy"] > 0.999 > scores["nearest/accuracy"] > 0.8
    hits = toys.lines(1, 4, seed=5)
    assert load_finder(run).find(hits.position, hits.layer).score.shape == (144,)
    with pytest.raises(InputError, match="neither reads"):
        evaluate(run, {"data": write_event(tmp_path)})


def test_a_run_on_files_finds_the_tracks_of_a_new_event(tmp_path, caplog):
    (data := tmp_path / "events").mkdir()
    write_event(data, tracks=300)
    run = train(
        "tracking", TINY | {"data": data, "samples": 300, "validation.every": 300}, out=tmp_path / "run"
    )
    scores = means(evaluate(run))
    assert (
        scores == means(run.evaluation)
        and scores["accuracy"] > 0.95 > 0.85 > 1 - scores["all_false/accuracy"]
    )

    finder, hits = load_finder(run), toys.helices(1, TRACKS, 7)
    found = finder.find(cartesian(hits), hits.layer)
    track = found.tracks().reshape(10, TRACKS)
    assert ((track == track[0]) & (track >= 0)).all(0).mean() > 0.8 and found.tracks(1.0).max() == -1
    file = write_event(tmp_path, 7)
    assert len(finder.find_in_file(file, select=True).hit_id) == 10 * (TRACKS - 1) and not caplog.text
    assert len(finder.find_in_file(file).hit_id) == 10 * TRACKS + 2 and "dataset.raw=true" in caplog.text
    assert finder.find(np.empty((0, 3)), []).tracks().size == 0
    assert finder.find([[32, 0, 0]], [0]).tracks().tolist() == [-1]
    with pytest.raises(InputError, match="layers 0 to 9"):
        finder.find(cartesian(hits), hits.layer + 1)
    with pytest.raises(InputError, match="units of its training data"):
        finder.find(cartesian(hits) / 10, hits.layer)

    task, model = load_run(run)
    task.render(model, tmp_path / "graph.png", 0)
    assert (np.asarray(Image.open(tmp_path / "graph.png"))[:560, :, :3] == (37, 99, 235)).all(-1).any()
