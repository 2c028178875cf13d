import logging
import shutil
import stat
from pathlib import Path

import numpy as np
import pytest
import torch
from sklearn.metrics import roc_auc_score
from torch import nn
from torch.nn.functional import normalize
from toy_images import SMALL, bars, write_mnist

from huddle.experiment.errors import InputError
from huddle.experiment.run_folder import RunFolder
from huddle.models.fingerprints import examine, expected_responses
from huddle.supervised import evaluate, load_run, resume, train
from huddle.supervised.fingerprint import attacks
from huddle.supervised.fingerprint.adaptive import adaptive, stand_in_shifts
from huddle.supervised.fingerprint.detection import auc
from huddle.supervised.fingerprint.evaluation import _scores

BRIEF = {"successes": 40, "slow_successes": 8, "bim_steps": 20, "bim_step": 0.02, "adaptive_steps": 15}
BRIEF |= {"jsma_share": 0.3, "attacks": ["fgsm", "bim_a", "bim_b", "jsma", "adaptive", "recovered"]}


@pytest.fixture(scope="module")
def settings(tmp_path_factory):
    data = write_mnist(tmp_path_factory.mktemp("bars"))
    return SMALL | {"data": str(data), "model.channels": [8, 16], "fingerprints.count": 3}


@pytest.fixture(scope="module")
def run(settings, tmp_path_factory):
    """With one set of fingerprints, so that its figures are the same every time."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("huddle.supervised.fingerprint.task.token_bytes", np.random.default_rng(0).bytes)
        changes = {"samples": 6400, "fingerprints.size": 0.1, "evaluation": BRIEF}
        return train("fingerprint", settings | changes, out=tmp_path_factory.mktemp("fingerprint"))


@pytest.fixture
def untested(settings):
    return settings | {"samples": 64, "evaluation.samples": 0}


def secret_of(run):
    return load_run(run)[0].shifts.numpy()


def test_attacks_that_ignore_the_fingerprints_are_noticed(run):
    figures = {name: each["mean"] for name, each in run.evaluation["metrics"].items()}
    assert figures["accuracy"] > 0.97 and figures["false_alarm_rate"] < 0.15
    assert figures["wrong_key_acceptance"] < 0.05
    for name in ("fgsm", "bim_a", "bim_b", "jsma"):
        assert figures[f"auc_{name}"] > 0.97 and figures[f"undetected_rate_{name}"] < 0.1
    assert figures["successes_bim_b"] >= 40 and figures["successes_adaptive"] >= 8
    assert figures["distance_bim_a"] < figures["distance_bim_b"]


def test_an_attacker_who_knows_or_recovers_the_fingerprints_hides_better(run):
    task, model = load_run(run)
    model, (images, labels) = model.frozen(), bars(12, seed=5)
    images, labels = torch.tensor(images[:, None]) / 255, torch.tensor(labels)
    torch.manual_seed(0)
    unaware = task.examine(model, attacks.bim(model, images, labels, 0.4, 0.02, 25, first=False))[1]
    for shifts in (task.shifts, stand_in_shifts(model, images, labels, task.expected, task.size)):
        attempts = adaptive(model, images, labels, shifts, task.expected, 0.4, 25)
        logits, mismatch = task.examine(model, attempts)
        won = logits.argmax(1) != labels
        assert won.sum() >= 10 and mismatch[won].mean() < 0.7 * unaware.mean()
        assert (attempts - images).abs().max() <= 0.4001 and 0 <= attempts.min() <= attempts.max() <= 1


def test_shifts_that_follow_from_the_public_settings_are_no_key(run):
    task, model = load_run(run)
    for guess in (0.0, task.size / 2, -task.size / 2):
        task.kept["fingerprints"] = np.full((3, 1, 12, 12), guess, np.float32)
        assert not task.check(model, bars(30, seed=5)[0]).accepted.any()


def test_new_images_are_accepted_or_rejected(run):
    task, model = load_run(run)
    images, labels = bars(30, seed=5)
    verdicts = task.check(model, images)
    assert np.mean(verdicts.classes == labels.astype(str)) > 0.9 and verdicts.accepted.mean() > 0.8
    attacked = attacks.fgsm(model, torch.tensor(images[:, None]) / 255, torch.tensor(labels), 0.4)
    assert not task.check(model, attacked[:, 0].numpy()).accepted.any()
    assert torch.allclose(model.frozen()(attacked), model(attacked), atol=1e-4)  # which the test attacks


def test_the_baseline_ranks_by_the_maximum_softmax(run):
    task, model = load_run(run, {"evaluation.batch": 150})
    with torch.no_grad():
        doubt = _scores(task, model, task.splits.test, lambda images, _: images).doubt
        logits = model(task.images(*next(task.batches(task.splits.test))))
    assert np.allclose(1 / (1 + np.exp(doubt)), logits.softmax(1).amax(1), atol=1e-5)


def test_an_attack_that_never_succeeds_has_no_auc(run, caplog):
    changes = {"evaluation": {"attacks": "cw", "cw_rounds": 1, "cw_steps": 2, "slow_successes": 2}}
    metrics = evaluate(run, changes)["metrics"]
    assert metrics["successes_cw"]["mean"] == 0 and "auc_cw" not in metrics
    assert "cw has only 0 of 2 wanted successes, in 20 tries" in caplog.text
    with pytest.raises(InputError, match=r"trained with fingerprints\.count=3"):
        evaluate(run, {"fingerprints.count": 4})


def test_the_secret_is_new_in_each_run_and_outlasts_resuming(untested, tmp_path):
    first, twin = (train("fingerprint", untested, out=tmp_path / name) for name in ("first", "twin"))
    heir = train("fingerprint", untested | {"init_from": str(first)}, out=tmp_path / "heir")
    secrets = np.stack([secret_of(each).ravel() for each in (first, twin, heir)])
    assert abs(np.corrcoef(secrets) - np.eye(3)).max() < 0.4  # eight deviations
    assert -0.03 <= secrets.min() < -0.02 < 0.02 < secrets.max() <= 0.03
    assert resume(heir, {"samples": 128}).samples == 128
    assert np.array_equal(secret_of(heir).ravel(), secrets[2])


def test_the_secret_is_in_one_file_and_in_no_log(untested, tmp_path, caplog, capfd, monkeypatch):
    # With some secrets, so short a run classifies no test image correctly, and none is attacked.
    monkeypatch.setattr("huddle.supervised.fingerprint.task.token_bytes", np.random.default_rng(0).bytes)
    caplog.set_level(logging.DEBUG, "huddle")
    logged = {"wandb.project": "tests", "wandb.mode": "offline", "evaluation.samples": 30}
    logged |= {"evaluation.attacks": ["adaptive"], "evaluation.adaptive_steps": 1}
    folder = Path(train("fingerprint", untested | logged, out=tmp_path / "run"))
    values = secret_of(folder).ravel()
    values = values[values > 0.01][:20]
    # As bytes, or as text with any number of digits from six on.
    forms = [
        [value.tobytes() for value in values],
        [value.astype(float).tobytes() for value in values],
        [f"{value:.12f}"[3:8].encode() for value in values],
    ]

    def betrays(content):
        return any(sum(trace in content for trace in form) > 10 for form in forms)

    files = [file for file in folder.rglob("*") if file.is_file()]
    assert any(file.suffix == ".wandb" and b"eval/accuracy" in file.read_bytes() for file in files)
    assert {file.name for file in files if betrays(file.read_bytes())} == {"kept.safetensors"}
    assert betrays(str(values.tolist()).encode()) and betrays(str(values).encode())
    assert "Attacking" in caplog.text and not betrays((caplog.text + "".join(capfd.readouterr())).encode())
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700


@pytest.mark.slow
def test_two_workers_learn_the_one_secret_that_is_saved(settings, tmp_path):
    changes = {"samples": 6400, "fingerprints.size": 0.1, "resources.learners": 2, "resources.cpus": 2}
    changes |= {"evaluation.attacks": ["fgsm"], "evaluation.successes": 40}
    shared = train("fingerprint", settings | changes, out=tmp_path / "run")
    metrics = shared.evaluation["metrics"]
    assert metrics["auc_fgsm"]["mean"] > 0.97 and metrics["false_alarm_rate"]["mean"] < 0.25


def test_a_run_without_its_secret_is_never_given_another(run, tmp_path):
    copy = shutil.copytree(run, tmp_path / "copy")
    for name in RunFolder.open(copy).checkpoints.names():
        (copy / "checkpoints" / name / "kept.safetensors").unlink()
    for use in (evaluate, resume):
        with pytest.raises(InputError, match=r"kept\.safetensors is missing"):
            use(copy)


def test_the_mismatch_matches_a_loop():
    torch.manual_seed(0)
    network = nn.Sequential(nn.Flatten(), nn.Linear(4, 10))
    images, shifts, expected = torch.rand(3, 1, 2, 2), torch.rand(5, 1, 2, 2), expected_responses(10, 1.0)
    assert expected[0, :2].tolist() == pytest.approx([-0.7, 0.2357], abs=1e-4)
    _, distances = examine(network, images, shifts, expected)
    moves = [normalize(network(images + shift)) - normalize(network(images)) for shift in shifts]
    for label in range(10):
        by_hand = sum((move - expected[label]).norm(dim=1) for move in moves) / 5
        assert torch.allclose(distances[:, label], by_hand, atol=1e-5)


def test_attacks_do_what_is_known_to_be_best_against_a_linear_model():
    model = nn.Sequential(nn.Flatten(), nn.Linear(10, 2)).eval().requires_grad_(False)
    slopes = torch.tensor([1.0, -2, 3, 4, -1, 5, 2, -3, 6, 1])
    images, labels = torch.full((1, 1, 2, 5), 0.5), torch.tensor([0])
    model[1].weight[:] = torch.stack([0 * slopes, slopes])
    model[1].bias[:] = torch.tensor([0.5 * slopes.sum() + 1, 0])  # class 0 leads by 1

    def change(attack, *options):
        return (attack(model, images, labels, *options) - images).flatten()

    assert torch.allclose(change(attacks.fgsm, 0.1), 0.1 * slopes.sign())
    assert torch.allclose(change(attacks.bim, 0.1, 0.01, 20, False), 0.1 * slopes.sign())
    assert torch.allclose(change(attacks.bim, 0.1, 0.01, 20, True), 0.04 * slopes.sign())  # 0.04 x 28 > 1
    assert change(attacks.jsma, 1.0).nonzero().flatten().tolist() == [5, 8]
    assert 1 <= change(attacks.carlini_wagner, 4, 60).norm() * slopes.norm() < 1.1
    assert not change(attacks.carlini_wagner, 1, 2).any()  # a failure is the image itself


def test_the_auc_matches_scikit_learn_even_with_ties():
    random = np.random.default_rng(0)
    attacked, clean = random.integers(2, 8, 50), random.integers(0, 5, 300)
    found, exact = auc(attacked, clean), roc_auc_score(np.arange(350) < 50, np.append(attacked, clean))
    assert found["low"] < found["mean"] == pytest.approx(exact) and found["mean"] < found["high"]
