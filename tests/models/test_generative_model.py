"""The generative models of tracks: sizes, likelihoods against plain arithmetic, and what they may not see."""

from itertools import product

import pytest
import torch
from torch.distributions import Normal, kl_divergence

from huddle.models.generative.config import GenerativeModelConfig
from huddle.models.generative.model import TrajectoryModel
from huddle.models.generative.records import FREE, Layout, Plays, with_lags

NAMES = ("macro_vrnn", "vrnn_indep", "vrnn_single", "rnn_gauss")
EVERY_MODEL = pytest.mark.parametrize(("name", "design"), list(product(NAMES, ("relative", "talk"))))
SMALL = {"width": 12, "memory": 8, "latent": 3, "goal_width": 12}
SEEN, FRAMES = 3, 8


def layout(columns=2, rows=2, agents=3, hold=1):
    centres = 2.5 + 5 * torch.cartesian_prod(torch.arange(columns), torch.arange(rows))
    field = (0, 0, 5 * columns, 5 * rows)
    return Layout(agents, (0, 1), SEEN, FRAMES, field, 0.5, 0.3, columns * rows, centres, 5.0, hold)


def model_of(name="macro_vrnn", design="relative", **shape):
    """With every weight away from its start, at which some terms are zero."""
    torch.manual_seed(0)
    model = TrajectoryModel(GenerativeModelConfig(name=name, design=design, **SMALL), layout(**shape))
    for parameter in model.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    return model.requires_grad_(False)


def plays_and_goals(windows=2, agents=3):
    torch.manual_seed(1)
    xy = 10 * torch.rand(windows, 1, agents + 2, 2) + 0.4 * torch.randn(
        windows, FRAMES, agents + 2, 2
    ).cumsum(1)
    present = torch.ones(windows, FRAMES, agents, dtype=torch.bool)
    plays = Plays(xy[:, :, 2:], present, xy[:, :SEEN, :2], torch.ones(windows, 2, dtype=torch.bool))
    return plays, torch.randint(4, present.shape)


def burn_in(plays):
    return plays._replace(xy=plays.xy[:, :SEEN], present=plays.present[:, :SEEN])


def fit(model, plays, goals):
    return model(plays, goals, lambda *shape: torch.full((len(goals), *shape), 0.5))


def generate(model, plays, **options):
    return model.generate(burn_in(plays), FRAMES - SEEN, torch.Generator().manual_seed(0), **options)


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("rnn_gauss", 7_620_820),
        ("vrnn_single", 8_523_140),
        ("vrnn_indep", 4_367_340),
        ("macro_vrnn", 4_372_190),
    ],
)
def test_the_talks_sizes_give_its_parameter_counts(name, count, monkeypatch):
    monkeypatch.setattr(
        torch.nn.init, "orthogonal_", lambda weights, gain: weights
    )  # slow, and of no account
    model = TrajectoryModel(GenerativeModelConfig(name=name, design="talk"), layout(9, 10, agents=5))
    assert sum(parameter.numel() for parameter in model.parameters()) == count


def test_the_batched_bound_equals_a_loop_over_agents_and_frames_in_feet():
    model, (plays, goals) = model_of("vrnn_indep", "talk"), plays_and_goals()
    vrnn, scaled = model.vrnn, (plays.xy - 5) / 10

    def dense(layer, agent, x):
        return x @ layer.weight[agent].T + layer.bias[agent]

    def gaussian(block, agent, *parts):
        hidden = dense(
            block.hidden[2], agent, dense(block.hidden[0], agent, torch.cat(parts, -1)).relu()
        ).relu()
        mean, spread = dense(block.out, agent, hidden).chunk(2, -1)
        return Normal(mean, torch.nn.functional.softplus(spread) + 1e-3)

    expected = torch.zeros(2, FRAMES - 1)
    for agent in range(3):
        gru, memory = torch.nn.GRU(2 + 3, 8, 2).requires_grad_(False), torch.zeros(2, 2, 8)
        for layer, cell in enumerate(vrnn.gru.cells):
            for side, own in (("ih", cell.from_input), ("hh", cell.from_hidden)):
                getattr(gru, f"weight_{side}_l{layer}").copy_(own.weight[agent])
                getattr(gru, f"bias_{side}_l{layer}").copy_(own.bias[agent])
        for t in range(FRAMES - 1):
            team, x = scaled[:, t].flatten(1), scaled[:, t + 1, agent]
            posterior = gaussian(vrnn.encoder, agent, x, team, memory[-1])
            z = posterior.mean + 0.5 * posterior.stddev
            decoded = gaussian(vrnn.decoder, agent, team, z, memory[-1])
            in_feet = Normal(5 + 10 * decoded.mean, 10 * decoded.stddev)
            expected[:, t] += in_feet.log_prob(plays.xy[:, t + 1, agent]).sum(-1)
            expected[:, t] -= kl_divergence(posterior, gaussian(vrnn.prior, agent, team, memory[-1])).sum(-1)
            _, memory = gru(torch.cat([x, z], -1)[None], memory)
    torch.testing.assert_close(fit(model, plays, goals).moves, expected, atol=1e-4, rtol=1e-4)


@EVERY_MODEL
def test_a_steps_likelihood_depends_on_no_later_frame_or_goal(name, design):
    model, (plays, goals) = model_of(name, design), plays_and_goals()
    later = torch.arange(FRAMES)[:, None] >= FRAMES - 2
    before = fit(model, plays, goals).moves
    after = fit(model, plays._replace(xy=plays.xy + later[..., None]), (goals + later) % 4).moves
    torch.testing.assert_close(after[:, :-2], before[:, :-2])
    assert not torch.isclose(after[:, -2], before[:, -2]).any()


@EVERY_MODEL
def test_generation_draws_from_the_distribution_that_training_scores(name, design, monkeypatch):
    """With no noise, a rollout takes the decoder's mean, which scoring that rollout must find again."""
    model, (plays, _) = model_of(name, design), plays_and_goals()
    if model.config.has_latent:  # so that both ways get the same latent
        for block in (model.vrnn.encoder, model.vrnn.prior):
            block.out.weight.zero_()
            block.out.bias.fill_(0.3)
    monkeypatch.setattr(torch, "randn", lambda shape, **_: torch.zeros(shape))
    xy, goals = generate(model, plays)
    whole = plays._replace(xy=torch.cat([plays.xy[:, :SEEN], xy[0]], 1))
    decoded, by_agent = [], model._by_agent
    monkeypatch.setattr(model, "_by_agent", lambda *given: decoded.append(by_agent(*given)) or decoded[-1])
    model(whole, torch.cat([goals[0, :, :SEEN], goals[0]], 1), lambda *shape: torch.zeros(2, *shape))
    origin = model.design.origin(with_lags(whole.xy)[:, SEEN - 1 : -1])
    torch.testing.assert_close(origin + model.design.scale * decoded[0].mean[:, SEEN - FRAMES :], xy[0])


@pytest.mark.parametrize("design", ["relative", "talk"])
def test_joint_goals_are_drawn_with_the_probabilities_that_are_scored(design):
    model, (plays, _) = model_of(design=design, agents=2, hold=FRAMES), plays_and_goals(1, agents=2)
    pairs = torch.cartesian_prod(torch.arange(4), torch.arange(4))
    many = Plays(*(each.expand(16, *each.shape[1:]) for each in plays))
    probabilities = fit(model, many, pairs[:, None].expand(-1, FRAMES, -1)).goals.exp()
    assert probabilities.sum().item() == pytest.approx(1, abs=1e-5)
    _, goals = model.generate(burn_in(plays), 1, torch.Generator().manual_seed(0), rollouts=4000)
    drawn = torch.bincount(4 * goals[:, 0, 0, 0] + goals[:, 0, 0, 1], minlength=16) / 4000
    torch.testing.assert_close(drawn, probabilities, atol=0.025, rtol=0)


@pytest.mark.parametrize(("design", "hold"), list(product(("relative", "talk"), (1, 4, FRAMES))))
def test_a_set_goal_is_kept_and_the_others_change_only_when_due(design, hold):
    model, (plays, _) = model_of(design=design, hold=hold), plays_and_goals()
    _, goals = generate(model, plays, rollouts=30, given=torch.tensor([[FREE, 2, FREE]] * 2))
    assert (goals[..., 1] == 2).all()
    changes = (goals.diff(dim=2) != 0).any((0, 1, 3))
    assert changes.tolist() == [frame % hold == 0 for frame in range(SEEN + 1, FRAMES)]


def test_earlier_agents_make_way_for_a_goal_that_is_set():
    model, (plays, _) = model_of(hold=FRAMES), plays_and_goals()
    model.macro.pull.zero_()[-1, 0] = -5  # nobody wants a cell that is taken
    _, goals = generate(model, plays, rollouts=50, given=torch.tensor([[FREE, FREE, 1]] * 2))
    assert (goals[..., :2] != 1).all()
    assert (goals[..., 0] != goals[..., 1]).all()


@pytest.mark.parametrize("name", NAMES)
def test_an_empty_slot_changes_no_likelihood(name):
    model, (plays, goals) = model_of(name), plays_and_goals(agents=4)
    plays.present[:, :, 1] = False
    kept = [0, 2, 3]
    fewer = plays._replace(xy=plays.xy[:, :, kept], present=plays.present[:, :, kept])
    torch.testing.assert_close(fit(model, plays, goals), fit(model, fewer, goals[:, :, kept]))


@pytest.mark.parametrize("name", NAMES)
def test_shared_weights_make_the_order_of_agents_irrelevant_to_their_moves(name):
    model, (plays, goals), order = model_of(name), plays_and_goals(), [2, 0, 1]
    shuffled = fit(model, plays._replace(xy=plays.xy[:, :, order]), goals[:, :, order])
    torch.testing.assert_close(shuffled.moves, fit(model, plays, goals).moves)
