import json

import numpy as np
import pytest

from huddle.experiment.errors import InputError
from huddle.experiment.run_folder import RunFolder


@pytest.fixture
def folder(location):
    with RunFolder.create(location, "x", {}) as folder:
        yield folder


def save(folder, step, keep=3):
    groups = {"weights": {"w": np.full(4, step)}, "optimizer": {"m": np.zeros(4)}}
    return "checkpoints/" + folder.checkpoints.save(step, groups, {"iteration": step}, keep)


def flip_last_bit(storage, name):
    content = storage.read(name)
    storage.write(name, content[:-1] + bytes([content[-1] ^ 1]))


def test_arrays_and_state_come_back_exactly(folder):
    arrays = {"view": np.arange(6.0).reshape(2, 3).T, "scalar": np.array(3), "mask": np.array([True, False])}
    random_state = np.random.default_rng(0).bit_generator.state
    folder.checkpoints.save(7, {"weights/../red team": arrays}, {"random": random_state, "n": np.int64(2)})
    checkpoint = RunFolder.open(folder.path).checkpoints.load()
    assert (checkpoint.step, checkpoint.state) == (7, {"random": random_state, "n": 2})
    for name, array in arrays.items():
        np.testing.assert_array_equal(checkpoint.groups["weights/../red team"][name], array, strict=True)


DAMAGE = {
    "flipped bit": lambda storage, path: flip_last_bit(storage, f"{path}/weights.safetensors"),
    "missing group": lambda storage, path: storage.remove(f"{path}/optimizer.safetensors"),
    "empty state": lambda storage, path: storage.write(f"{path}/state.json", b""),
    "no manifest": lambda storage, path: storage.remove(f"{path}/manifest.json"),
    "torn manifest": lambda storage, path: storage.write(f"{path}/manifest.json", b'{"format": 1, "sha'),
    "empty manifest": lambda storage, path: storage.write(
        f"{path}/manifest.json", b'{"format":1,"sha256":{}}'
    ),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_falls_back_and_says_so(folder, damage, caplog):
    save(folder, 1)
    DAMAGE[damage](folder.storage, save(folder, 2))
    checkpoint = folder.checkpoints.load()
    assert checkpoint.groups["weights"]["w"].tolist() == [1] * 4
    assert "000002-step-2 is damaged" in caplog.text
    assert "Falling back to 000001-step-1" in caplog.text


def test_a_crash_at_any_write_leaves_the_last_good_checkpoint(folder, monkeypatch):
    save(folder, 1, keep=1)
    write = folder.storage.write
    for allowed in range(4):  # two groups, the state and the manifest
        budget = iter(range(allowed))

        def crash(name, content, budget=budget):
            if name.startswith("checkpoints") and next(budget, None) is None:
                raise OSError("disk full")
            write(name, content)

        monkeypatch.setattr(folder.storage, "write", crash)
        with pytest.raises(OSError, match="disk full"):
            save(folder, 1 + allowed, keep=1)
        assert folder.checkpoints.load().state == {"iteration": 1}


def test_pruning_counts_only_sound_checkpoints(location):
    with RunFolder.create(location, "x", {}) as folder:
        paths = [save(folder, step) for step in (1, 2, 3, 4)]
    assert len(folder.checkpoints.names()) == 3
    flip_last_bit(folder.storage, f"{paths[-1]}/optimizer.safetensors")
    with RunFolder.open(location, write=True) as folder:
        save(folder, 4, keep=2)
    assert folder.checkpoints.names() == ["000005-step-4", "000003-step-3"]


def test_weights_load_without_the_other_groups(folder):
    folder.storage.remove(f"{save(folder, 1)}/optimizer.safetensors")
    assert list(folder.checkpoints.load(["weights*"]).groups) == ["weights"]
    with pytest.raises(InputError, match=r"no sound checkpoint.*optimizer\.safetensors is missing"):
        folder.checkpoints.load()


def test_a_newer_format_is_refused_and_not_skipped(folder):
    save(folder, 1)
    folder.storage.write(f"{save(folder, 2)}/manifest.json", json.dumps({"format": 2}).encode())
    with pytest.raises(InputError, match=r"format 2.*Upgrade"):
        folder.checkpoints.load()
