import pytest
import torch

from huddle.models.multiresolution import FullRank, Level, LowRank, Prior

LEVEL, PRIOR = Level(4, 5, 3), Prior(ridge=0.7, smooth=0.3, shared=2.0)


def random_pair(level=LEVEL):
    """Random factors, and the full tensor that they stand for."""
    torch.manual_seed(0)
    low, full = LowRank(6, level, 2), FullRank(6, level)
    for parameter in low.parameters():
        parameter.data = torch.randn(parameter.shape)
    full.court.data = torch.einsum("pk,xyk,uvk->xyuvp", low.players, low.court, low.around).contiguous()
    full.bias, full.player_bias = low.bias, low.player_bias
    return low, full


def shots(with_others=True):
    others = 1.4 * torch.rand(200, 3, 2) - 0.2
    others[::7, 0] = torch.nan
    return torch.randint(6, (200,)), torch.rand(200, 2), others if with_others else None


def test_a_logit_sums_the_weights_of_the_others_who_are_near():
    low, full = random_pair()
    others = torch.tensor([[[0.1, 0.9], [0.2, 0.8], [0.5, 0.5], [1.5, 0.5], [torch.nan, 0.5]]])
    near = full.court[1, 4, :, :, 3]  # a place past the edge falls into the last cell
    expected = full.bias + full.player_bias[3] + 2 * near[0, 2] + near[1, 1]
    for model in (low, full):
        torch.testing.assert_close(model(torch.tensor([3]), torch.tensor([[0.3, 1.2]]), others)[0], expected)


def test_refining_a_nested_grid_changes_no_logit():
    for model in random_pair():
        finer, batch = model.refined(Level(8, 15, 6)), shots()
        assert finer.court.shape[:2] == (8, 15)
        torch.testing.assert_close(finer(*batch), model(*batch))


@pytest.mark.parametrize("level", [LEVEL, Level(4, 5)])
def test_factorising_a_tensor_of_low_rank_keeps_its_logits(level):
    _, full = random_pair(level)
    low, batch = full.factorised(2, seed=0), shots(level.around > 1)
    torch.testing.assert_close(low(*batch), full(*batch), atol=0.05, rtol=0.02)
    sizes = [part.view(-1, 2).square().mean(0) for part in (low.players, low.court, low.around)]
    torch.testing.assert_close(sizes[:2], sizes[1:])


def test_a_rank_above_the_tensors_size_and_an_empty_tensor_still_factorise():
    low = FullRank(2, Level(2, 2)).factorised(5, seed=0)
    logits = low(torch.tensor([0, 1]), torch.rand(2, 2))
    assert logits.abs().max() < 0.05


def test_both_ranks_have_the_penalty_and_gradient_of_the_plain_formula():
    low, full = random_pair()

    def energy(maps):
        slopes = sum((maps.diff(dim=axis) * maps.shape[axis]).square().sum() for axis in range(4))
        return (PRIOR.ridge * maps.square().sum() + PRIOR.smooth * slopes) / maps.numel()

    mean = full.court.mean(-1)
    expected = PRIOR.shared * energy(mean) + sum(energy(each - mean) for each in full.court.unbind(-1))
    torch.testing.assert_close([low.energy(PRIOR), full.energy(PRIOR)], [expected] * 2)
    gradients = [torch.autograd.grad(each, full.court) for each in (full.energy(PRIOR), expected)]
    torch.testing.assert_close(*gradients)


def test_the_mean_player_has_the_mean_logit():
    for model in random_pair():
        _, place, others = shots()
        each = [model(torch.full((200,), player), place, others) for player in range(6)]
        wider = model.with_mean_player()
        torch.testing.assert_close(wider(torch.full((200,), 0), place, others), torch.stack(each).mean(0))
        torch.testing.assert_close(wider(torch.full((200,), 3), place, others), each[2])
