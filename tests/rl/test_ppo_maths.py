"""Advantages, loss and optimiser against slow, obvious versions; fast paths against the plain one."""

import math

import numpy as np
import pytest
import torch
from torch._inductor import config as inductor_config

from huddle.rl.actor import acting_call
from huddle.rl.advantages import gae, mix_rewards
from huddle.rl.block import Block
from huddle.rl.config import load_config
from huddle.rl.episodes import join_episodes
from huddle.rl.fast_call import FastCall, has_bfloat16
from huddle.rl.loss import SUMS, learning, ppo_loss
from huddle.rl.minibatches import Chunk, Minibatches
from huddle.rl.modules import build_module
from huddle.rl.moments import Moments
from huddle.rl.optimiser import FlatAdam
from huddle.rl.plan import make_plan
from huddle.rl.user_code import make_games

CLIP, ENTROPY, VALUE, MEAN, STD = 0.2, 0.03, 0.5, -0.1, 1.7
COEFFICIENTS = torch.tensor([CLIP, ENTROPY, VALUE, MEAN, STD])


def played(overrides=(), games=6):
    """A module, and its second rollout on the junction, in which cars come and go and an episode ends."""
    plan, _ = make_plan(
        load_config("traffic_junction", {"model.width": 16, "algo.rollout": 24, **dict(overrides)})
    )
    (team,) = plan.teams
    module = build_module(team, plan.spec, plan.critic_of(team), None)
    shake(module, 0.1)
    block = Block(make_games(plan.config, games), plan.teams, {team.name: acting_call(module)}, [0])
    random = np.random.default_rng(0)
    for _ in range(2):
        rows = block.sample(plan.config.algo, plan.sequence, random).rows[team.name]
    return module, {name: torch.from_numpy(column) for name, column in rows.items()}


def shake(module, size):
    torch.manual_seed(0)
    with torch.no_grad():
        for parameter in module.parameters():
            parameter.add_(size * torch.randn_like(parameter))


@pytest.mark.parametrize("seed", range(5))
def test_gae_equals_a_naive_sum(seed):
    random = np.random.default_rng(seed)
    rewards, values, next_values = random.normal(size=(3, 2, 12, 3)).astype(np.float32)
    terminated, truncated, silent = random.random((3, 2, 12, 3)) < 0.15
    advantages = gae(rewards, values, next_values, terminated | truncated, terminated, ~silent, 0.9, 0.7)
    for b, t, n in np.ndindex(rewards.shape):
        expected, weight = 0.0, 1.0
        for later in range(t, 12):
            at = (b, later, n)
            if later > t:
                weight *= 0.9 * (1.0 if silent[at] else 0.7)
            expected += weight * (rewards[at] + (0 if terminated[at] else 0.9 * next_values[at]) - values[at])
            if terminated[at] or truncated[at]:
                break
        assert advantages[b, t, n] == pytest.approx(expected, abs=1e-5)


def test_a_time_limit_bootstraps_and_an_exit_does_not():
    """With λ = 0 and a critic that always says 1,000, a return is the reward, plus 900 if life goes on."""
    config = load_config("traffic_junction", {"algo.rollout": 40, "algo.gae_lambda": 0, "algo.gamma": 0.9})
    plan, _ = make_plan(config)
    module = build_module(plan.teams[0], plan.spec, "local", None)
    torch.nn.init.zeros_(module.critic.value.weight)
    module.critic.returns.mean.fill_(1000)
    block = Block(make_games(config, 8), plan.teams, {"team": acting_call(module)}, [0])
    sample = block.sample(config.algo, 1, np.random.default_rng(0))
    alive, returns = (sample.rows["team"][name].reshape(8, 40, 10) for name in ("alive", "returns"))
    bootstrapped = alive & (returns > 450)
    assert (alive & ~bootstrapped).sum() == sample.episodes["cars_completed"].sum() > 0
    assert bootstrapped[:, -1].sum() > 50
    assert (returns - 900 * bootstrapped)[alive].sum() == pytest.approx(
        sample.episodes["team_return"].sum(), rel=1e-3
    )


def test_team_rewards_are_shared_among_the_living():
    rewards, alive = np.float32([[[4, 0, 0]]]), np.array([[[True, True, False]]])
    assert mix_rewards(rewards, alive, 0.5).tolist() == [[[3, 1, 0]]]
    assert mix_rewards(rewards, alive, 1.0).tolist() == [[[2, 2, 0]]]


def test_moments_join_to_those_of_the_whole():
    random = np.random.default_rng(0)
    values, mask = random.normal(1000, 0.5, (50, 3, 4)).astype(np.float32), random.random((50, 3)) < 0.5
    mask[:5] = False
    joined = Moments.join([Moments.of(values[part], mask[part]) for part in np.s_[:5, 5:12, 12:]])
    assert joined.samples == mask.sum()
    np.testing.assert_allclose(joined.mean, values[mask].mean(0, dtype=float))
    np.testing.assert_allclose(joined.variance, values[mask].var(0, dtype=float))


def test_the_loss_equals_a_naive_loop_and_ignores_empty_slots():
    module, batch = played()
    shake(module, 0.1)  # so that some ratios are clipped
    module.critic.returns.std.fill_(3.0)
    for name in ("advantages", "returns", "log_prob"):
        batch[name][~batch["alive"]] = torch.nan
    loss, sums = ppo_loss(module, batch, COEFFICIENTS)
    now = {name: output.detach() for name, output in module.forward_train(batch).items()}
    expected = 0.0
    for at in map(tuple, batch["acts"].nonzero().tolist()):
        ratio = math.exp(now["log_prob"][at] - batch["log_prob"][at])
        advantage = (batch["advantages"][at].item() - MEAN) / STD
        expected -= min(ratio * advantage, min(max(ratio, 1 - CLIP), 1 + CLIP) * advantage)
        expected += VALUE * 0.5 * ((now["values"][at] - batch["returns"][at]).item() / 3) ** 2
        expected -= ENTROPY * now["entropy"][at].item()
    assert loss.item() == pytest.approx(expected, rel=1e-4)
    assert sums[SUMS.index("clip_fraction")] > 0
    assert learning(module, batch | {"coefficients": COEFFICIENTS})["totals"].isfinite().all()


@pytest.mark.parametrize("cell", ["mlp", "rnn", "gru", "lstm"])
@pytest.mark.parametrize(
    "more", [{}, {"model.channel": "local", "model.exchanges": 2, "model.separate_critic": True}]
)
def test_the_learner_reproduces_the_runners_log_probabilities(cell, more):
    module, batch = played({"model.cell": cell, **more})
    now = module.forward_train(batch)
    torch.testing.assert_close(now["log_prob"], batch["log_prob"], atol=1e-5, rtol=0)
    values = (batch["returns"] - batch["advantages"])[batch["alive"]]
    torch.testing.assert_close(now["values"][batch["alive"]], values, atol=1e-4, rtol=0)
    assert batch["log_prob"][batch["acts"]].std() > 0.05


@pytest.mark.parametrize("cell", ["mlp", "lstm"])
def test_packed_chunks_add_up_to_the_gradient_of_the_whole_batch(cell):
    module, batch = played({"model.cell": cell, "env.arrival_rate": 0.05}, games=40)
    (shares,) = Minibatches(batch, 1, 3, may_pack=True).shuffled(np.random.default_rng(0))
    chunks = [chunk.of(batch) for share in shares for chunk in share]
    assert sum(chunk["acts"].numel() for chunk in chunks) < 0.8 * batch["acts"].numel()
    fixed = {"coefficients": COEFFICIENTS}
    packed = sum(learning(module, chunk | fixed)["totals"] for chunk in chunks)
    torch.testing.assert_close(packed, learning(module, batch | fixed)["totals"], atol=2e-3, rtol=1e-4)


def test_flat_adam_equals_torchs():
    torch.manual_seed(0)
    ours, theirs = torch.nn.Linear(3, 2), torch.nn.Linear(3, 2)
    theirs.load_state_dict(ours.state_dict())
    flat, reference = FlatAdam(ours), torch.optim.Adam(theirs.parameters(), lr=0.1)
    for scale in (0.01, 5.0, 0.3):
        gradient = scale * torch.randn(8)
        flat.step(gradient, lr=0.1, max_norm=1.0)
        theirs.weight.grad, theirs.bias.grad = gradient[:6].view(2, 3).clone(), gradient[6:].clone()
        torch.nn.utils.clip_grad_norm_(theirs.parameters(), 1.0)
        reference.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


def test_compiled_code_gives_the_plain_gradient_at_every_size():
    module, batch = played({"model.cell": "gru", "algo.sequence": 2})
    fast = FastCall(module, learning, bfloat16=True, compiled=True)
    for rows, slots in ((70, 10), (1, 10), (33, 4), (40, 1)):
        chunk = Chunk(torch.arange(rows), torch.arange(slots).expand(rows, slots)).of(batch)
        chunk["coefficients"] = COEFFICIENTS
        expected = learning(module, chunk)["totals"][: -len(SUMS)]
        error = (fast(chunk)["totals"][: -len(SUMS)] - expected).norm() / expected.norm()
        assert error < (0.05 if has_bfloat16() else 1e-4)
    assert fast.compiled


def test_with_no_compiler_the_plain_path_runs(monkeypatch, tmp_path, caplog):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    module, batch = played({"model.exchanges": 0})
    batch["coefficients"] = COEFFICIENTS
    fast = FastCall(module, learning, compiled=True)
    with inductor_config.patch({"cpp.cxx": (None, "no-such-compiler")}):
        assert torch.equal(fast(batch)["totals"], learning(module, batch)["totals"])
    assert "without compiled code" in caplog.text


def test_models_that_differ_only_in_their_critic_do_not_share_compiled_code():
    settings = {"model.channel": "local", "model.separate_critic": True}
    (local, batch), (central, _) = (played(settings | {"algo.critic": kind}) for kind in ("local", "central"))
    assert local.state_dict().keys() == central.state_dict().keys()
    assert FastCall(local, learning)._fingerprint(batch) != FastCall(central, learning)._fingerprint(batch)


def test_compiled_acting_with_a_local_channel_agrees_with_the_learner():
    module, batch = played({"model.channel": "local", "model.exchanges": 1, "model.max_neighbours": 3})
    fast = acting_call(module, compiled=True)
    torch.testing.assert_close(fast(batch)["log_prob"], batch["log_prob"], atol=1e-5, rtol=0)
    assert fast.compiled


def test_an_episode_that_reports_no_success_counts_as_a_failure():
    won = {"episode_length": np.ones(1), "success_rate": np.ones(1), "laps": np.ones(1)}
    joined = join_episodes([won, {"episode_length": np.ones(3)}])
    assert (joined["success_rate"].mean(), len(joined["laps"])) == (0.25, 1)
