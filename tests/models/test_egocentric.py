"""An egocentric model reads messages and memory by offsets, never by absolute places."""

import numpy as np
import pytest
import torch
from rollouts import played

from huddle.experiment.errors import InputError
from huddle.models.frames import Waves
from huddle.pettingzoo_envs import predator_prey_v0
from huddle.rl import load_policy, train
from huddle.rl.config import load_config
from huddle.rl.plan import make_plan

EGOCENTRIC = {"model.egocentric": True}


@pytest.mark.parametrize("width", [2, 10, 64])
def test_a_vector_arrives_turned_by_the_offset_as_in_complex_numbers(width):
    torch.manual_seed(0)
    waves, vectors = Waves(width, reach=3), torch.randn(7, width)
    sender, reader = 20 * torch.rand(2, 7, 2)
    heard = waves(reader).to_agent(waves(sender).to_map(vectors))
    expected = torch.complex(*vectors.chunk(2, -1)) * torch.exp(1j * ((sender - reader) @ waves.numbers))
    torch.testing.assert_close(torch.complex(*heard.chunk(2, -1)), expected, atol=1e-4, rtol=0)


def test_the_waves_tell_apart_all_offsets_within_twice_the_range_and_leave_a_quarter_still():
    waves = Waves(64, reach=5)
    frames = waves(torch.cartesian_prod(*[torch.arange(-10.0, 11)] * 2))
    assert torch.pdist(torch.cat(frames, -1)).min() > 1
    assert (frames.cos == 1).all(0).sum() == 8


def test_bfloat16_does_not_blur_positions_on_a_large_map():
    waves, positions = Waves(16, reach=5), torch.tensor([[1001.0, 777.0]])
    with torch.autocast("cpu", torch.bfloat16):
        rounded = waves(positions)
    torch.testing.assert_close(rounded, waves(positions))


@pytest.mark.parametrize(
    ("name", "cell", "more"),
    [
        ("commnet", "mlp", {}),
        ("commnet", "gru", {"model.memory": "between"}),
        ("commnet", "lstm", {"model.channel": "local", "model.separate_critic": True}),
        ("independent", "rnn", {}),
        ("ic3net", "gru", {}),
        ("discrete", "gru", {}),
        ("tarmac", "gru", {}),
        ("variational", "mlp", {"model.talk": True}),
    ],
)
def test_only_offsets_matter_and_the_learner_replays_the_runner(name, cell, more):
    module, batch = played(name, cell, **EGOCENTRIC, **more)
    torch.testing.assert_close(module.step(batch)["log_prob"], batch["log_prob"], atol=1e-4, rtol=0)

    batch |= {key: torch.zeros_like(column) for key, column in batch.items() if key.startswith("memory/")}

    def log_prob(positions):
        return module.step(batch | {"positions": positions})["log_prob"]

    here = log_prob(batch["positions"])
    torch.testing.assert_close(log_prob(batch["positions"] + torch.tensor([7, -3])), here, atol=1e-3, rtol=0)
    assert not torch.allclose(log_prob(2 * batch["positions"]), here, atol=1e-2)


def test_an_independent_agent_learns_nothing_of_where_the_others_stand():
    module, batch = played("independent", "gru", **EGOCENTRIC)
    moved = batch["positions"].clone()
    moved[:, :, 1:] += torch.from_numpy(np.random.default_rng(0).random(moved[:, :, 1:].shape, np.float32))
    before, after = (
        module.step(batch | {"positions": each})["log_prob"] for each in (batch["positions"], moved)
    )
    assert torch.equal(before[:, :, 0], after[:, :, 0])


@pytest.mark.parametrize(
    ("preset", "settings", "message"),
    [
        ("levers", {}, "model.egocentric=true needs positions"),
        ("traffic_junction", {"model.width": 33}, "width=33 must be even"),
    ],
)
def test_what_cannot_be_turned_is_refused(preset, settings, message):
    with pytest.raises(InputError, match=message):
        make_plan(load_config(preset, EGOCENTRIC | settings))


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    small = {"env.name": "predator_prey", "steps": 64, "resources.cpus": 1, "evaluation.episodes": 0}
    return train(None, small | EGOCENTRIC, out=tmp_path_factory.mktemp("runs") / "egocentric").path


@pytest.mark.parametrize(("key", "other", "own"), [("egocentric", False, "true"), ("range", 2, "5.0")])
def test_weights_are_not_taken_into_another_frame(trained, key, other, own):
    settings = {"env.name": "predator_prey", "init_from": str(trained)}
    assert make_plan(load_config(None, settings))[0].teams[0].model.egocentric
    with pytest.raises(InputError, match=f"Set model.{key}={own}, as it was trained"):
        make_plan(load_config(None, settings | {f"model.{key}": other}))


def test_a_loaded_policy_refuses_to_play_without_positions(trained):
    policy = load_policy(trained)
    env = predator_prey_v0.parallel_env()
    observations, infos = env.reset(seed=0)
    with pytest.raises(InputError, match=r"policy.act\(observations, infos\)"):
        policy.act(observations)
    assert set(policy.act(observations, {"turn": 3, **infos})) == set(env.agents)
    with pytest.raises(InputError, match="got none"):
        policy.act(observations)
