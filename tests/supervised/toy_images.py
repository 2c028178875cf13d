"""Small data sets of images, written in each published format."""

import gzip
import pickle

import numpy as np
from PIL import Image

SMALL = {"resources.cpus": 1, "speed.precision": "float32", "optim.batch": 32, "model.width": 32}


def bars(count, side=12, seed=0):
    """Grey images [count, side, side] of a bright bar that lies (0), stands (1) or leans (2)."""
    random = np.random.default_rng(seed)
    labels = np.arange(count) % 3
    rows, columns = np.mgrid[:side, :side] - side // 2
    across = np.stack([rows, columns, rows - columns])[labels] + random.integers(-2, 3, (count, 1, 1))
    return ((abs(across) < 1) * random.integers(120, 256, (count, side, side))).astype(np.uint8), labels


def idx(array):
    return bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes() + np.uint8(array).tobytes()


def write_mnist(folder, train=600, test=150):
    folder.mkdir(parents=True, exist_ok=True)
    for prefix, (images, labels) in (("train", bars(train)), ("t10k", bars(test, seed=1))):
        (folder / f"{prefix}-images-idx3-ubyte.gz").write_bytes(gzip.compress(idx(images)))
        (folder / f"{prefix}-labels-idx1-ubyte.gz").write_bytes(gzip.compress(idx(labels)))
    return folder


def write_cifar(folder, images, labels, binary):
    """Six batches of `images`, [n, 32, 32, 3]. The last is the test batch."""
    folder.mkdir(parents=True)
    names = [*(f"data_batch_{number}" for number in range(1, 6)), "test_batch"]
    planes = images.transpose(0, 3, 1, 2).reshape(len(images), -1)
    for name, data, own in zip(names, np.split(planes, 6), np.split(labels, 6), strict=True):
        if binary:
            (folder / f"{name}.bin").write_bytes(np.column_stack([np.uint8(own), data]).tobytes())
        else:  # the published pickles are older than numpy._core
            content = pickle.dumps({b"data": data, b"labels": own.tolist()}, protocol=2)
            (folder / name).write_bytes(content.replace(b"numpy._core", b"numpy.core"))
    return folder


def write_folders(folder, images, labels, names=("lying", "standing", "leaning")):
    for number, (image, label) in enumerate(zip(images, labels, strict=True)):
        (folder / names[label]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(folder / names[label] / f"{number:03}.png")
    return folder
