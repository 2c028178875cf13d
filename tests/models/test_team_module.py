"""What a team's module promises, for every cell."""

import numpy as np
import pytest
import torch
from gymnasium import spaces
from ray.rllib.core.rl_module.rl_module import RLModuleSpec

from huddle.models import CommNet, Independent, KindShape, ModelConfig, TeamShape
from huddle.models.channels import local_channel, mean_channel
from huddle.models.neighbours import find_neighbours
from huddle.models.normaliser import Normaliser

CELLS = ["mlp", "rnn", "gru", "lstm"]
B, T, D = 3, 4, 6
OBSERVATION = "observation/car/floats"


def build(cls=CommNet, size=5, critic="local", **settings):
    torch.manual_seed(0)
    team = TeamShape((KindShape("car", size, {"floats": (D,)}, (3,), 1),))
    config = {"team": team, "settings": ModelConfig(width=16, **settings), "critic": critic}
    module = RLModuleSpec(cls, spaces.Box(-1, 1, (D,)), spaces.Discrete(3), model_config=config).build()
    with torch.no_grad():  # the heads start near zero, which would hide differences
        for parameter in module.parameters():
            parameter.add_(0.1 * torch.randn_like(parameter))
    return module


def columns(module, size=5, talks=None):
    torch.manual_seed(1)
    talks = torch.ones(B, T, size, dtype=torch.bool) if talks is None else talks
    before = torch.cat([torch.zeros_like(talks[:, :1]), talks[:, :-1]], 1)
    return {
        OBSERVATION: torch.randn(B, T, size, D),
        "acts": talks,
        "talks": talks,
        "first": talks & ~before,
        "team/start": torch.zeros(B, T, dtype=torch.bool),
        "choice/car/discrete": torch.randint(3, (B, T, size, 1)),
        "choice/car/continuous": torch.randn(B, T, size, 1),
        **{
            f"memory/{name}": torch.randn(B, 1, size, *shape)
            for name, shape in module.memory_shapes().items()
        },
    }


def influence(module, output):
    """How much agent 1's observations move agent 0's output."""
    batch = columns(module)
    batch[OBSERVATION].requires_grad_()
    (gradient,) = torch.autograd.grad(module.forward_train(batch)[output][:, :, 0].sum(), batch[OBSERVATION])
    assert gradient[:, :, 0].abs().sum() > 0
    return gradient[:, :, 1].abs().sum()


@pytest.mark.parametrize("share_weights", [True, False])
@pytest.mark.parametrize("cell", CELLS)
def test_gradients_cross_between_agents_only_through_a_channel(cell, share_weights):
    module = build(cell=cell, share_weights=share_weights)
    assert influence(module, "log_prob") > 0
    assert influence(build(Independent, cell=cell, share_weights=share_weights), "log_prob") == 0
    module.mute()
    assert influence(module, "log_prob") == 0


def test_a_central_critic_sees_team_mates_and_the_policy_does_not():
    central = build(Independent, critic="central")
    assert influence(central, "values") > 0
    assert influence(central, "log_prob") == 0
    assert influence(build(Independent, separate_critic=True), "values") == 0


@pytest.mark.parametrize("cell", CELLS)
def test_outputs_follow_a_permutation_of_the_agents(cell):
    module = build(cell=cell, exchanges=2)
    batch = columns(module, talks=torch.rand(B, T, 5) < 0.7)
    order = torch.tensor([3, 0, 4, 2, 1])
    permuted = {
        name: column if name.startswith("team/") else column[:, :, order] for name, column in batch.items()
    }
    straight, turned = module.forward_train(batch), module.forward_train(permuted)
    for name in straight:
        torch.testing.assert_close(turned[name], straight[name][:, :, order])


@pytest.mark.parametrize("cell", CELLS)
def test_garbage_in_empty_slots_changes_nothing(cell):
    module = build(cell=cell)
    talks = torch.rand(B, T, 5) < 0.6
    batch = columns(module, talks=talks)
    dirty = batch | {OBSERVATION: torch.where(talks[..., None], batch[OBSERVATION], torch.nan)}
    dirty |= {name: column + 9 for name, column in batch.items() if name.startswith("memory/")}
    clean, soiled = module.forward_train(batch), module.forward_train(dirty)
    for name in ("log_prob", "entropy", "values"):
        assert torch.equal(clean[name][talks], soiled[name][talks])


@pytest.mark.parametrize("cell", CELLS)
def test_the_same_weights_serve_any_team_size(cell):
    """Nine slots of which four are empty give what five give."""
    module = build(cell=cell)
    wide = columns(module, 9, talks=(torch.arange(9) < 5).expand(B, T, 9))
    narrow = {name: column if name.startswith("team/") else column[:, :, :5] for name, column in wide.items()}
    torch.testing.assert_close(
        module.forward_train(wide)["log_prob"][:, :, :5], module.forward_train(narrow)["log_prob"]
    )


@pytest.mark.parametrize("cell", CELLS[1:])
def test_a_refilled_slot_remembers_nothing(cell):
    module = build(Independent, cell=cell)
    batch = columns(module)
    batch["first"][:, 2, 0] = True
    changed = batch | {OBSERVATION: batch[OBSERVATION] + (torch.arange(T) < 2).view(1, T, 1, 1)}
    same = module.forward_train(batch)["values"][:, 2:] == module.forward_train(changed)["values"][:, 2:]
    assert same[:, :, 0].all()
    assert not same[:, :, 1:].any()


def test_choices_have_the_probabilities_that_they_report():
    module = build(size=2)
    batch = {name: column[:1, :1].repeat_interleave(20_000, 0) for name, column in columns(module, 2).items()}
    batch = {name: column for name, column in batch.items() if not name.startswith("choice/")}
    batch["legal/car"] = torch.tensor([True, False, True]).expand(20_000, 1, 2, 3)
    batch["noise/car/discrete"] = -torch.empty(20_000, 1, 2, 1, 3).exponential_().log()
    batch["noise/car/continuous"] = torch.randn(20_000, 1, 2, 1)
    with torch.no_grad():
        choices = module.unroll(batch)[0].choices
    discrete, continuous = choices["car/discrete"], choices["car/continuous"]
    picked = discrete.value[:, 0, 0, 0]
    assert set(picked.tolist()) == {0, 2}
    assert abs((picked == picked[0]).float().mean() - discrete.log_prob[0, 0, 0].exp()) < 0.015
    for choice in (discrete, continuous):
        assert abs(choice.log_prob.mean() + choice.entropy.mean()) < 0.02


@pytest.mark.parametrize("seed", range(5))
def test_channels_equal_a_naive_loop(seed):
    random = np.random.default_rng(seed)
    talks = random.random((2, 30)) < (0.05, 0.8)[seed > 0]
    positions = random.integers(-9, 9, (2, 30, 2)).astype(np.float32)
    hidden = torch.tensor(random.normal(size=(2, 30, 4)))
    local = local_channel(hidden, torch.tensor(find_neighbours(positions, talks, 3.0, 29)))
    broadcast = mean_channel(hidden, torch.tensor(talks))
    nearest = find_neighbours(positions, talks, 3.0, 2)
    for game, me in np.ndindex(2, 30):
        distances = np.abs(positions[game] - positions[game, me]).max(1)
        others = [other for other in range(30) if other != me and talks[game, other] and talks[game, me]]
        near = [other for other in others if distances[other] <= 3]
        for heard, senders in ((broadcast, others), (local, near)):
            expected = hidden[game, senders].sum(0) / max(1, len(senders))
            torch.testing.assert_close(heard[game, me], expected, atol=1e-6, rtol=1e-6)
        for other in set(nearest[game, me]) - {-1}:
            assert me in nearest[game, other]
            assert distances[other] in sorted(distances[near])[:2]
    assert torch.autograd.gradcheck(
        local_channel, (hidden.requires_grad_(), torch.tensor(nearest)), fast_mode=True
    )


def test_a_normaliser_joins_batches_exactly():
    values = torch.randn(300, 3, dtype=torch.float64) * torch.tensor([1.0, 0.01, 0.0]) + 50
    normaliser = Normaliser(3)
    for part in values.split([10, 200, 90]):
        normaliser.update(len(part), part.mean(0), part.var(0, correction=0))
    normalised = normaliser(values.float())
    torch.testing.assert_close(normalised.std(0, correction=0), torch.tensor([1.0, 1, 0]), atol=1e-3, rtol=0)
    assert normalised.mean(0).abs().max() < 0.01


def test_values_stay_when_the_scale_of_returns_changes():
    module = build()
    batch = columns(module)
    module.critic.rescale(100, torch.tensor([3.0]), torch.tensor([4.0]))
    before = module.forward_train(batch)["values"]
    module.critic.rescale(100, torch.tensor([-20.0]), torch.tensor([90.0]))
    assert module.critic.returns.mean.item() == pytest.approx(-8.5)
    torch.testing.assert_close(module.forward_train(batch)["values"], before)
