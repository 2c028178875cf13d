import io
import itertools

import numpy as np
import pytest
import torch
from PIL import Image
from sklearn.metrics import precision_recall_curve
from torch.nn.functional import cross_entropy, kl_div, normalize
from toy_images import SMALL, bars, write_folders, write_mnist

from huddle.experiment.errors import InputError
from huddle.models.embedding_losses import embedding_distance, partners, triplet_loss
from huddle.supervised import evaluate, load_run, train
from huddle.supervised.stability import distortions
from huddle.supervised.stability.duplicates import Pairs
from huddle.supervised.task import Stage, Step


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stability")
    settings = SMALL | {"data": str(write_mnist(folder / "bars")), "samples": 3200, "stability.after": 0.3}
    settings |= {"evaluation.noise": 0.4, "model.channels": [8, 16], "model.batch_norm": True}
    return {
        "plain": train("stability", settings | {"stability.method": "plain"}, out=folder / "plain"),
        "stable": train("stability", settings, out=folder / "stable"),
        "embedding": train("stability_embedding", settings, out=folder / "embedding"),
    }


def means(evaluation):
    return {name: each["mean"] for name, each in evaluation["metrics"].items()}


def training_step(name, count):
    generator = torch.Generator().manual_seed(0)
    return Step(Stage(name), 0.5, True, generator, count, slice(None), torch.device("cpu"))


def test_stability_training_withstands_noise_and_keeps_clean_accuracy(runs):
    plain, stable = (means(runs[name].evaluation) for name in ("plain", "stable"))
    assert min(plain["accuracy"], stable["accuracy"]) > 0.97
    assert stable["accuracy_noise"] > plain["accuracy_noise"] + 0.1
    assert stable["flip_rate"] < plain["flip_rate"]
    each = [stable[f"accuracy_{name}"] for name in ("noise", "jpeg", "thumbnail", "crop")]
    assert stable["accuracy_distorted"] == pytest.approx(np.mean(each))
    assert evaluate(runs["stable"]) == runs["stable"].evaluation


def test_an_embedding_ranks_by_class_and_keeps_a_threshold_from_validation(runs):
    figures = means(runs["embedding"].evaluation)
    assert figures["accuracy"] > 0.97 and figures["accuracy_distorted"] > 0.85
    task, model = load_run(runs["embedding"])
    validation = task.test(model, task.splits.validation)
    assert model.threshold > 0 and validation["duplicate_precision"]["mean"] >= 0.98
    assert validation["duplicate_recall"]["mean"] == pytest.approx(
        validation["duplicate_best_recall"]["mean"]
    )


def test_new_images_are_classified_and_embedded(runs, tmp_path):
    images, labels = bars(6, seed=5)
    files = sorted(write_folders(tmp_path, images, labels).glob("*/*"), key=lambda file: file.name)
    task, model = load_run(runs["stable"])
    assert task.classify(model, files) == task.classify(model, images) == list("012012")
    for one in (files[0], images[0], np.dstack([images[0]] * 3)):
        with pytest.raises(InputError, match="Give a list"):
            task.classify(model, one)
    with pytest.raises(InputError, match="NumPy array, not a Tensor"):
        task.classify(model, torch.as_tensor(images))
    task, model = load_run(runs["embedding"])
    points = task.embed(model, files)
    assert points.shape == (6, 64) and np.allclose(np.linalg.norm(points, axis=1), 1)
    assert (points[:3] @ points[3:].T).argmax(1).tolist() == [0, 1, 2]
    with pytest.raises(InputError, match="names no classes"):
        task.classify(model, files)


def test_only_augmentation_shows_the_label_to_the_noisy_copy(runs):
    task, model = load_run(runs["plain"], {"stability.weight": 2, "stability.noise": 0.5})
    batch, step = task.fetch(task.splits.train, np.arange(8)), training_step("", 8)
    images = task.images(batch, step)
    clean, noisy = model(images), model(images + 0.5 * step.normal(12, 12, 1).permute(0, 3, 1, 2))
    second = {
        "plain": 0,
        "noise": cross_entropy(noisy, batch["label"]),
        "stability": kl_div(noisy.log_softmax(1), clean.softmax(1), reduction="batchmean"),
    }
    for method, term in second.items():
        loss = task.loss(model, batch, training_step(method, 8))["loss"].mean()
        assert torch.isclose(loss, cross_entropy(clean, batch["label"]) + 2 * term, atol=1e-5)


def test_an_embeddings_stability_loss_is_the_distance_to_its_noisy_copy(runs):
    task, model = load_run(runs["embedding"], {"stability.weight": 2, "stability.noise": 0.5})
    batch, step = task.fetch(task.splits.train, np.arange(8)), training_step("", 8)
    images = task.images(batch, step)
    clean, noisy = (normalize(model(x)) for x in (images, images + 0.5 * step.normal(1, 12, 12)))
    expected = triplet_loss(clean, batch["label"], 0.2) + 2 * (clean - noisy).norm(dim=1)
    assert torch.allclose(task.loss(model, batch, training_step("stability", 8))["loss"], expected, atol=1e-4)


def test_augmentation_shifts_and_mirrors_whole_images(runs):
    task, _ = load_run(runs["plain"], {"augment.mirror": True, "augment.shift": 1})
    pixels = torch.zeros(200, 12, 12, 1, dtype=torch.uint8)
    pixels[:, 4, 2] = 255
    places = task.images({"image": pixels}, training_step("", 200)).nonzero()
    assert places[:, 0].tolist() == list(range(200))
    assert set(map(tuple, places[:, 2:].tolist())) == set(itertools.product((3, 4, 5), (1, 2, 3, 8, 9, 10)))


def test_the_triplet_loss_matches_a_loop():
    labels = torch.tensor([0, 1, 0, 2, 1, 0])
    points = normalize(torch.randn(6, 4, generator=torch.Generator().manual_seed(0))).requires_grad_()
    partner, has_partner = partners(labels)
    assert partner.tolist() == [2, 4, 5, 3, 1, 0] and has_partner.tolist() == [1, 1, 1, 0, 1, 1]
    loss = triplet_loss(points, labels, 0.2)
    for row in (0, 1, 2, 4, 5):
        near = torch.dist(points[row], points[partner[row]])
        hinges = [(0.2 + near - torch.dist(points[row], far)).relu() for far in points[labels != labels[row]]]
        assert torch.isclose(loss[row], sum(hinges) / len(hinges), atol=1e-5)
    (loss.sum() + embedding_distance(points, points).sum()).backward()
    assert loss[3] == 0 and points.grad.isfinite().all()


@pytest.mark.parametrize("mode", ["L", "RGB"])
def test_distortions_match_pillows(mode):
    image = Image.fromarray(np.random.default_rng(0).integers(0, 256, (16, 16, 3), np.uint8)).convert(mode)

    def tensor(picture):
        return torch.tensor(np.atleast_3d(picture)).permute(2, 0, 1)[None] / 255

    image.save(file := io.BytesIO(), "JPEG", quality=10)
    bilinear = Image.Resampling.BILINEAR
    for made, expected in (
        (distortions.jpeg(tensor(image), 10), Image.open(file)),
        (
            distortions.thumbnail(tensor(image), 0.5),
            image.resize((8, 8), bilinear).resize((16, 16), bilinear),
        ),
        (distortions.crop(tensor(image), 2), image.crop((2, 2, 16, 16)).resize((16, 16), bilinear)),
    ):
        assert torch.allclose(made, tensor(expected), atol=2 / 255)


def test_duplicate_recall_matches_scikit_learn_even_with_ties():
    random = np.random.default_rng(0)
    own, other = (random.normal(mean, 1, (100, 4)).round(1) for mean in (5, 7))
    pairs = Pairs(own, other)
    precisions, recalls, _ = precision_recall_curve(np.arange(800) < 400, -np.append(own, other))
    best, found = pairs.best_recall(0.9), pairs.at(pairs.threshold(0.9))
    assert best["low"] < best["mean"] == pytest.approx(recalls[precisions >= 0.9].max())
    assert found["recall"]["mean"] == pytest.approx(best["mean"]) and found["precision"]["mean"] >= 0.9
    collapsed = Pairs(np.ones((5, 4)), np.ones((5, 4)))
    assert collapsed.best_recall(0.9)["mean"] == 0 and "precision" not in collapsed.at(
        collapsed.threshold(0.9)
    )
