"""Each channel against a naive loop, and what every channel promises with every cell."""

import pytest
import torch
from rollouts import played

from huddle.experiment.errors import InputError
from huddle.models import ModelConfig
from huddle.models.channel_layers import CHANNELS, Links
from huddle.rl.config import load_config
from huddle.rl.plan import make_plan
from huddle.rl.stored_config import resolved

N, H = 6, 8
MODELS = ["fully_connected", "discrete", "ic3net", "tarmac"]
OBSERVATION = "observation/car/bits"


def exchange(name, seed, **settings):
    """A channel, and one exchange of a team with empty slots that hold garbage."""
    torch.manual_seed(seed)
    channel = CHANNELS[name](ModelConfig(width=H, **settings), N)
    talks = torch.rand(N) < (0.2, 0.7)[seed > 0]
    hidden = torch.where(talks[:, None], torch.randn(N, H), torch.nan)
    chosen = torch.randint(max(1, channel.options), (N, 1))
    heard = channel.deliver(channel.send(hidden, chosen), hidden, Links(talks, None))
    return channel, hidden, chosen[:, 0], talks.nonzero()[:, 0].tolist(), heard


@pytest.mark.parametrize("seed", range(4))
class TestAgainstALoop:
    def test_symbols_are_or_ed(self, seed):
        _, _, symbols, talkers, heard = exchange("discrete", seed, symbols=3)
        for me in talkers:
            others = {symbols[other].item() for other in talkers if other != me}
            assert heard[me].tolist() == [symbol in others for symbol in range(3)]

    def test_a_closed_gate_sends_nothing_and_still_hears(self, seed):
        _, hidden, gates, talkers, heard = exchange("gated", seed)
        for me in talkers:
            senders = [other for other in talkers if other != me and gates[other]]
            torch.testing.assert_close(heard[me], hidden[senders].sum(0) / max(1, len(talkers) - 1))

    def test_each_pair_has_its_own_matrix(self, seed):
        channel, hidden, _, talkers, heard = exchange("dense", seed)
        blocks = channel.pairs.weight.view(N, H, N, H)
        for me in talkers:
            torch.testing.assert_close(
                heard[me], sum(blocks[me, :, other] @ hidden[other] for other in talkers)
            )

    def test_attention_weighs_by_query_and_signature(self, seed):
        channel, hidden, _, talkers, heard = exchange("attention", seed, attention_heads=2, key_size=3)
        queries, signatures = channel.address(hidden).view(N, 2, 2, 3).unbind(1)
        for me in talkers:
            for head, part in enumerate((slice(0, 4), slice(4, 8))):
                weights = (signatures[talkers, head] @ queries[me, head] / 3**0.5).softmax(0)
                torch.testing.assert_close(heard[me, part], weights @ hidden[talkers, part])


@pytest.mark.parametrize(
    ("cell", "memory"), [*((cell, "within") for cell in ("mlp", "rnn", "gru", "lstm")), ("gru", "between")]
)
@pytest.mark.parametrize("name", ["commnet", *MODELS])
def test_the_learner_replays_the_runner_and_muting_cuts_the_channel(name, cell, memory):
    module, batch = played(name, cell, **{"model.memory": memory})
    torch.testing.assert_close(module.step(batch)["log_prob"], batch["log_prob"], atol=1e-5, rtol=0)

    def influence():
        seen = batch[OBSERVATION].float().requires_grad_()
        action = module.unroll(batch | {OBSERVATION: seen})[0].choices["car/discrete"]
        (gradient,) = torch.autograd.grad((action.log_prob * action.mask)[:, :, 0].sum(), seen)
        return gradient[:, :, 1:].abs().sum()

    assert (influence() > 0) == (name != "discrete")  # no gradient crosses a symbol
    heard = module.step(batch)["log_prob"]
    module.mute()
    assert influence() == 0
    assert not torch.allclose(module.step(batch)["log_prob"], heard)


@pytest.mark.parametrize("cell", ["mlp", "lstm"])
@pytest.mark.parametrize(("name", "choice"), [("discrete", "symbol"), ("ic3net", "gate")])
def test_a_channels_choices_are_stored_and_enter_the_ratio(name, choice, cell):
    module, batch = played(name, cell, **{"model.separate_critic": cell == "lstm"})
    choices = module.unroll(batch)[0].choices
    assert list(choices) == [f"{choice}0", f"{choice}1", "car/discrete"]
    assert all(len(batch[f"choice/{key}"][batch["talks"]].unique()) > 1 for key in choices)
    joint = sum(made.log_prob for made in choices.values())
    torch.testing.assert_close(joint[batch["acts"]], batch["log_prob"][batch["acts"]], atol=1e-5, rtol=0)


@pytest.mark.parametrize(("name", "choice"), [("discrete", "symbol"), ("ic3net", "gate")])
def test_an_agents_baseline_does_not_depend_on_its_own_choices(name, choice):
    module, batch = played(name, "mlp")
    changed = {key: column.clone() for key, column in batch.items()}
    for key in (f"choice/{choice}0", f"choice/{choice}1"):
        changed[key][:, :, 0] ^= 1
    same = torch.isclose(module.step(batch)["values"], module.step(changed)["values"], atol=1e-5)
    assert same[:, :, 0].all()
    assert not same[:, :, 1:].all()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model.name": "tarmac", "model.channel": "local"}, "has the attention channel"),
        ({"model.name": "tarmac", "model.attention_heads": 3}, "attention_heads=3 must divide width=64"),
        ({"model.name": "fully_connected", "env.n_agents": 200}, "200 agents x 64 units"),
        ({"model.name": "tarmac", "env.level": "city", "env.n_agents": 5000}, "this is 5,000 x 1"),
    ],
)
def test_a_channel_that_cannot_be_built_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        make_plan(load_config("traffic_junction", settings))


def test_a_stored_config_given_another_model_name_takes_that_models_channel():
    plan, _ = make_plan(load_config("traffic_junction", {"model.name": "tarmac"}))
    again, _ = make_plan(load_config(resolved(plan), {"model.name": "commnet"}))
    assert (plan.teams[0].model.channel, again.teams[0].model.channel) == ("attention", "mean")
