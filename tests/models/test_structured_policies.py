"""What the variational and hierarchical policies promise, on rollouts of real games."""

import numpy as np
import pytest
import torch
from rollouts import shaken

from huddle.models.gates import Gate
from huddle.models.variational import kl_from_standard_normal
from huddle.rl.config import load_config
from huddle.rl.loss import ppo_loss

JUNCTION = {"name": "traffic_junction", "level": "easy"}  # cars come and go, and an episode has 20 steps
SPREAD = {"name": "simple_spread", "continuous_actions": True, "max_cycles": 10}
OBSERVATION = "observation/agent/floats"


def playing(env, model, games=6):
    config = load_config({"env": env, "model": {"width": 16, **model}, "algo": {"rollout": 16}})
    return shaken(config, games, spread=0.15)


def played(env, model):
    module, plan, block = playing(env, model)
    random = np.random.default_rng(0)
    for _ in range(2):
        rows = block.sample(plan.config.algo, plan.sequence, random).rows["team"]
    return module, {name: torch.from_numpy(column) for name, column in rows.items()}


@pytest.mark.parametrize(
    ("env", "more"),
    [
        (JUNCTION, {}),
        (JUNCTION, {"cell": "gru", "channel": "local", "latent_steps": 3, "goal_steps": 3}),
        (SPREAD, {"cell": "lstm", "talk": True, "head_layers": 1, "share_weights": False}),
        (SPREAD, {"cell": "rnn", "agent_heads": True, "latent_steps": 5, "goal_steps": 1}),
        (JUNCTION, {"channel": "discrete"}),
    ],
)
@pytest.mark.parametrize("name", ["variational", "shared", "cloned", "hierarchical"])
def test_the_learner_reproduces_the_runners_log_probabilities(name, env, more):
    module, batch = played(env, {"name": name, **more})
    now = module.forward_train(batch)
    torch.testing.assert_close(now["log_prob"], batch["log_prob"], atol=1e-4, rtol=0)
    assert batch["log_prob"][batch["acts"]].std() > 0.05


def gradients(module, batch):
    """Of the policy's loss alone."""
    loss, _ = ppo_loss(module, batch, torch.tensor([0.2, 0.0, 0.0, 0.0, 1.0]))
    names, parameters = zip(*module.named_parameters(), strict=True)
    return dict(zip(names, torch.autograd.grad(loss, parameters, materialize_grads=True), strict=True))


@pytest.mark.parametrize(
    ("name", "layers"),
    [
        ("variational", ["latent_mean", "latent_log_std"]),
        ("hierarchical", ["macro.0", "gates.0.mean", "gates.0.log_std", "heads.0.mean"]),
    ],
)
def test_the_policy_gradient_reaches_the_latent_and_the_goals(name, layers):
    found = gradients(*played(SPREAD, {"name": name, "kl_weight": 0}))
    assert all(found[f"{layer}.weight"].abs().max() > 1e-3 for layer in layers)


def test_the_kl_term_is_the_elbos_and_joins_the_loss():
    mean, log_std = torch.randn(2, 5, 3)
    normal = torch.distributions.Normal
    expected = torch.distributions.kl_divergence(normal(mean, log_std.exp()), normal(0.0, 1.0)).sum(-1)
    torch.testing.assert_close(kl_from_standard_normal(mean, log_std), expected)

    module, batch = played(SPREAD, {"name": "variational", "kl_weight": 0.5})
    torch.nn.init.zeros_(module.latent_mean.weight)
    batch["advantages"].zero_()  # which leaves the KL term, whose gradient is the mean itself
    per_agent_step = gradients(module, batch)["latent_mean.bias"] / batch["acts"].sum()
    torch.testing.assert_close(per_agent_step, 0.5 * module.latent_mean.bias.detach())


@pytest.mark.parametrize(
    ("name", "correlated"), [("variational", True), ("shared", False), ("cloned", False)]
)
def test_at_a_fixed_state_only_a_random_latent_correlates_actions(name, correlated):
    module, _, block = playing({"name": "blocker", "n_actions": 2}, {"name": name}, games=20_000)
    if name != "cloned":
        module.from_latent.weight.data.mul_(5)  # so that the latent sways the actions
    (actor,) = block.actors
    inputs = actor.read(block.env.view(), block.start, np.random.default_rng(0))
    actions = actor.think(inputs)["choice/player/discrete"][:, 0, :, 0]  # [B, N]
    between = np.corrcoef(actions.T)[np.triu_indices(4, 1)]
    assert (between > 0.1).all() if correlated else (abs(between) < 0.03).all()

    greedy = actor.think(actor.read(block.env.view(), block.start, None))["choice/player/discrete"]
    assert len(np.unique(greedy)) == 1


def test_the_latent_that_the_agents_follow_can_be_inspected():
    module, batch = played(SPREAD, {"name": "variational"})
    torch.nn.init.zeros_(module.latent_log_std.weight)
    torch.nn.init.constant_(module.latent_log_std.bias, np.log(0.5))
    noise = batch["team/noise/latent"]
    mean = module.inspect(batch | {"team/noise/latent": 0 * noise})["team/probe/latent"]
    torch.testing.assert_close(module.inspect(batch)["team/probe/latent"], mean + 0.5 * noise)


def history(model, memory, steps=45):
    """[T, ...] each: a memory after every step of the junction, and that step's flags."""
    _, _, block = playing(JUNCTION, model, games=40)
    random, records = np.random.default_rng(0), []
    for _ in range(steps):
        view = block.env.view()
        flags = block.start.copy(), view.first.copy(), view.acts.copy()
        done = block.step(random).done
        records.append((block.actors[0].memory[memory][:, 0], *flags))
        if done.any():
            block.restart(done)
    return map(np.stack, zip(*records, strict=True))


def test_held_noise_changes_every_k_steps_and_with_each_episode():
    noise, start, _, _ = history({"name": "variational", "latent_steps": 6}, "team/memory/latent")
    changed = (noise[1:] != noise[:-1]).any(-1)  # [T - 1, B]
    assert start[20].all()
    assert ((np.arange(1, 45) % 20 % 6 == 0) == changed.T).all()


def test_goals_change_only_every_k_steps_and_with_each_life():
    goals, _, first, acts = history({"name": "hierarchical", "goal_steps": 3}, "memory/goal")
    age, changes = np.zeros(first.shape[1:], int), {"new life": [], "due": [], "between": []}
    for t in range(1, len(goals)):
        age = np.where(first[t], 0, age + 1)
        changed = (goals[t] != goals[t - 1])[..., 0]
        changes["new life"] += changed[first[t]].tolist()
        changes["due"] += changed[acts[t] & (age > 0) & (age % 3 == 0)].tolist()
        changes["between"] += changed[~acts[t] | (age % 3 > 0)].tolist()
    assert not any(changes["between"])
    assert np.mean(changes["due"]) > 0.3 and np.mean(changes["new life"]) > 0.3  # it may be drawn again


def test_a_goal_counts_in_the_loss_only_when_drawn_and_stays_hidden_from_the_critic():
    module, batch = played(SPREAD, {"name": "hierarchical"})
    draws, _, values = module.unroll(batch)
    drawn = draws.choices["goal"].mask
    assert (drawn.reshape(6, 16, 3) == (torch.arange(16, 32) % 10 % 4 == 0).unsqueeze(1)).all()
    other, _, other_values = module.unroll(batch | {"choice/goal": (batch["choice/goal"] + 1) % 8})
    assert torch.equal(values, other_values)
    assert (other.choices["agent/continuous"].log_prob != draws.choices["agent/continuous"].log_prob)[
        drawn
    ].all()


def test_a_gate_gives_the_renormalised_product():
    own, gate = torch.randn(2, 4, 1, 5)
    product = own.softmax(-1) * gate.softmax(-1)
    gated = Gate(logits=gate).times_categorical(own).softmax(-1)
    torch.testing.assert_close(gated, product / product.sum(-1, keepdim=True))

    def density(mean, log_std):
        return torch.distributions.Normal(mean, log_std.exp()).log_prob(torch.linspace(-6, 6, 999)).softmax(0)

    own, gate = torch.tensor([[0.7, -0.5], [-1.0, 0.2]])
    product = density(*own) * density(*gate)
    torch.testing.assert_close(density(*Gate(None, *gate).times_gaussian(*own)), product / product.sum())


@pytest.mark.parametrize(
    ("model", "hears"),
    [
        ({"name": "variational"}, True),
        ({"name": "shared"}, True),
        ({"name": "cloned"}, False),
        ({"name": "hierarchical"}, False),
        ({"name": "variational", "talk": True}, True),
        ({"name": "cloned", "talk": True}, True),
        ({"name": "hierarchical", "talk": True}, True),
    ],
)
def test_muting_cuts_the_pooled_input_and_the_channel(model, hears):
    module, batch = played(SPREAD, model)
    changed = batch | {OBSERVATION: batch[OBSERVATION] + torch.tensor([0.0, 1.0, 1.0]).unsqueeze(1)}

    def moves_agent_0():
        before, after = (module.forward_train(each)["log_prob"][:, :, 0] for each in (batch, changed))
        return not torch.equal(before, after)

    assert moves_agent_0() == hears
    module.mute()
    assert not moves_agent_0()
