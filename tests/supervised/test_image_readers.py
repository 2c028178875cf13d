import gzip
import os
import pickle
import shutil

import numpy as np
import pytest
from PIL import Image
from toy_images import bars, idx, write_cifar, write_folders, write_mnist

from huddle.experiment.errors import InputError
from huddle.supervised.config import load_config
from huddle.supervised.images import reading
from huddle.supervised.images.pictures import Shape, as_pixels
from huddle.supervised.stability.task import StabilityTask


def task_of(path, kept=None, **dataset):
    task = StabilityTask(load_config("stability", {"data": str(path), "dataset": dataset}), kept)
    assert task.splits
    return task


def contents(task):
    """Each split, as a sorted list of class names with pixels."""
    splits = (task.splits.train, task.splits.validation, task.splits.test)
    batches = [split[np.arange(len(split))] for split in splits]
    return [listed(each["image"], np.array(task.classes)[each["label"]]) for each in batches]


def listed(images, names):
    return sorted((str(name), image.tobytes()) for image, name in zip(images, names, strict=True))


def archived(folder, kind):
    return shutil.make_archive(str(folder), kind, folder.parent, folder.name)


def test_mnist_is_read_packed_or_unpacked(tmp_path):
    folder = write_mnist(tmp_path / "packed", train=60, test=30)
    train, validation, test = expected = contents(task_of(folder))
    assert (sorted(train + validation), test) == (listed(*bars(60)), listed(*bars(30, seed=1)))
    assert len(validation) == 6

    raw = tmp_path / "MNIST" / "raw"
    raw.mkdir(parents=True)
    for file in folder.iterdir():
        (raw / file.stem.replace("-idx", ".idx")).write_bytes(gzip.decompress(file.read_bytes()))
    assert contents(task_of(raw.parent)) == contents(task_of(archived(folder, "zip"))) == expected
    shutil.copytree(folder, raw, dirs_exist_ok=True)  # torchvision keeps both
    assert contents(task_of(raw)) == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "no t10k-labels-idx1-ubyte.gz beside.*lecun"),
        (b"<html>Forbidden</html>", "does not begin as an IDX.*lecun"),
        (gzip.compress(idx(np.zeros(30)))[:-9], "is damaged"),
        (idx(np.zeros(30))[:-1], "needs 30 bytes, not 29"),
        (idx(np.zeros(29)), "30 images but 29 labels"),
    ],
    ids=["missing", "a web page", "cut gzip", "cut array", "too few"],
)
def test_a_damaged_mnist_file_is_named(tmp_path, content, message):
    file = write_mnist(tmp_path, train=30, test=30) / "t10k-labels-idx1-ubyte.gz"
    file.unlink() if content is None else file.write_bytes(content)
    with pytest.raises(InputError, match=message):
        task_of(tmp_path)


@pytest.mark.parametrize("binary", [False, True])
def test_cifar_is_read_in_both_versions(tmp_path, binary):
    images = np.random.default_rng(0).integers(0, 256, (24, 32, 32, 3), np.uint8)
    labels = np.arange(24) % 2 * 9
    names = np.where(labels, "truck", "airplane")
    folder = write_cifar(tmp_path / "batches", images, labels, binary)
    train, validation, test = expected = contents(task_of(folder))
    assert sorted(train + validation) == listed(images[:20], names[:20])
    assert test == listed(images[20:], names[20:])
    assert contents(task_of(archived(folder, "gztar"))) == expected

    third = next(folder.glob("data_batch_3*"))
    third.write_bytes(third.read_bytes()[:-7])
    with pytest.raises(InputError, match=r"data_batch_3.* is not a sound batch.*toronto"):
        task_of(folder)
    third.unlink()
    with pytest.raises(InputError, match="no data_batch_3 beside"):
        task_of(folder)


def test_a_pickle_may_only_build_arrays(tmp_path):
    class Intruder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "intruded"),)

    folder = write_cifar(tmp_path / "cifar", np.zeros((6, 32, 32, 3), np.uint8), np.arange(6), binary=False)
    (folder / "data_batch_1").write_bytes(pickle.dumps(Intruder()))
    with pytest.raises(InputError, match=r"it would call .*mkdir"):
        task_of(folder)
    assert not (tmp_path / "intruded").exists()


def test_class_folders_give_the_same_however_they_are_packed(tmp_path, caplog):
    images, labels = bars(30)
    names = ("bus", "train", "vélo")  # the second is a class, and no split
    folder = write_folders(tmp_path / "download" / "vehicles", images, labels, names)
    task = task_of(folder)
    expected = contents(task)
    assert task.shape == (12, 12, 1) and [len(split) for split in expected] == [24, 3, 3]
    assert sorted(expected[0] + expected[1] + expected[2]) == listed(images, np.array(names)[labels])
    assert [name for name, _ in expected[2]] == list(names)

    (folder / "vélo").rename(folder / "ve\u0301lo")  # as a Mac writes it
    (folder / "bus" / "000.png").rename(folder / "bus" / "000.JPG")
    for litter in ("bus/Thumbs.db", "bus/._003.png", "__MACOSX/bus/003.png", "bus/notes.txt", "bus/1.heic"):
        (folder / litter).parent.mkdir(parents=True, exist_ok=True)
        (folder / litter).write_bytes(b"litter")
    shutil.copy(folder / "bus" / "003.png", folder / "overview.png")
    assert contents(task_of(folder)) == contents(task_of(folder.parent)) == expected
    assert "1.heic" in caplog.text and "overview.png" in caplog.text
    archive = archived(folder, "zip")
    shutil.rmtree(folder)
    assert contents(task_of(archive)) == contents(task_of(folder.parent)) == expected


def test_copies_and_new_files_bring_no_training_image_into_the_test(tmp_path):
    images, labels = bars(63)
    trained = set(contents(task_of(write_folders(tmp_path, images[:60], labels[:60])))[0])
    for file in list(write_folders(tmp_path, images, labels).glob("*/*")):
        shutil.copy(file, file.with_stem(f"{file.stem} copy"))
    train, _, test = contents(task_of(tmp_path))
    assert len(test) == 12 and not set(test) & (set(train) | trained)


def test_the_splits_that_data_bring_are_kept(tmp_path):
    own = {name: bars(count, seed=count) for name, count in (("Train", 30), ("val", 6), ("test", 9))}
    for name, split in own.items():
        write_folders(tmp_path / name, *split, names="012")
    assert contents(task_of(tmp_path)) == [listed(*split) for split in own.values()]

    for file in list(tmp_path.glob("test/*/*")):  # ImageNet's test images have no labels
        file.rename(tmp_path / "test" / file.name)
    train, validation, test = contents(task_of(tmp_path))
    assert (sorted(train + validation), test) == (listed(*own["Train"]), listed(*own["val"]))


def test_splits_are_known_by_their_usual_names_and_checked_for_overlap(tmp_path, caplog):
    images, labels = bars(30)
    write_folders(tmp_path / "training_data" / "training_set" / "training_set", images, labels, names="012")
    write_folders(tmp_path / "training_data" / "seg_test", images[:6], labels[:6], names="012")
    train, validation, test = contents(task_of(tmp_path))
    assert (sorted(train + validation), test) == (listed(images, labels), listed(images[:6], labels[:6]))
    assert f"{len(set(train) & set(test))} of the 6 test images are training images too" in caplog.text


def test_a_trained_model_keeps_its_class_numbers_and_shape(tmp_path):
    kept = {"classes": ["a", "b", "c"], "shape": [8, 8, 3]}
    write_folders(tmp_path / "test", *bars(3), names="cbc")
    test = task_of(tmp_path, kept).splits.test
    assert sorted(test.labels) == [1, 2, 2]
    copy = pickle.loads(pickle.dumps(test))  # as a worker gets it
    shutil.rmtree(tmp_path / "test" / "b")
    assert copy[np.arange(3)]["image"].shape == (3, 8, 8, 3)
    (tmp_path / "test" / "c").rename(tmp_path / "test" / "cc")
    with pytest.raises(InputError, match=r"Unknown class 'cc'\. Did you mean 'c'"):
        task_of(tmp_path, kept)


def test_bad_folders_are_refused_with_their_cause(tmp_path, monkeypatch):
    with pytest.raises(InputError, match=r"holds no images\. Expected: MNIST"):
        task_of(tmp_path)
    write_folders(tmp_path / "data", *bars(9))
    with pytest.raises(InputError, match="Give the folder above the classes"):
        task_of(tmp_path / "data" / "lying")
    write_folders(tmp_path / "few", *bars(6))
    with pytest.raises(InputError, match="at least 3 of each class"):
        task_of(tmp_path / "few")
    write_folders(tmp_path / "one", *bars(3), names="aaa")
    with pytest.raises(InputError, match="at least 2 classes"):
        task_of(tmp_path / "one")
    for file in list(tmp_path.glob("data/lying/*")):  # whichever split it falls into
        content = file.read_bytes()
        file.write_bytes(content[:50])
        with pytest.raises(InputError, match=f"Cannot read the image .*{file.name}"):
            task_of(tmp_path / "data")
        file.write_bytes(content)
    monkeypatch.setattr(reading, "most_bytes", lambda: 1000)
    with pytest.raises(InputError, match=r"Lower dataset\.size"):
        task_of(tmp_path / "data")
    assert task_of(tmp_path / "data", size=8).shape == (8, 8, 1)


def test_images_of_several_sizes_are_fitted_to_one(tmp_path):
    write_folders(tmp_path, *bars(9))
    Image.new("RGB", (300, 200), "red").save(tmp_path / "lying" / "photo.jpg")
    assert task_of(tmp_path).shape == (64, 64, 3)


def test_a_picture_is_read_as_a_viewer_shows_it(tmp_path):
    drawing = np.where(np.tri(12, 10, dtype=bool), 40, 255).astype(np.uint8)
    plain, turned = Image.fromarray(drawing), Image.Exif()
    turned[0x0112] = 6
    see_through = np.dstack([np.where(drawing == 255, 0, drawing), 255 * (drawing != 255)]).astype(np.uint8)
    files = {
        "palette.gif": (plain.convert("P"), {}),
        "print.tif": (plain.convert("CMYK"), {}),
        "deep.png": (Image.fromarray(drawing.astype(np.uint16) * 257), {}),
        "clear.png": (Image.fromarray(see_through), {}),
        "turned.png": (plain.rotate(90, expand=True), {"exif": turned}),
    }
    for name, (image, options) in files.items():
        image.save(tmp_path / name, **options)
    for picture in (*tmp_path.iterdir(), plain, drawing / 255, drawing.astype(int), np.dstack([drawing] * 3)):
        assert np.array_equal(as_pixels(picture, Shape(12, 10, 1))[..., 0], drawing), picture
    for array, message in ((drawing * 1.0, "floats from 0 to 1"), (np.zeros((3, 12, 10)), "the shape")):
        with pytest.raises(InputError, match=message):
            as_pixels(array, Shape(12, 10, 1))


def test_a_class_that_is_named_like_a_split_is_not_taken_for_one(tmp_path):
    images, labels = bars(30)
    write_folders(tmp_path / "train", images, labels, ("bullet_train/day", "bus/day", "car/night"))
    with pytest.raises(InputError, match="bullet_train may be a split or a class, beside bus"):
        task_of(tmp_path / "train")
    assert {name for name, _ in contents(task_of(tmp_path))[0]} == {"bullet_train", "bus", "car"}
