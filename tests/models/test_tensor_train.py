import pytest
import torch

from huddle.models.tensor_train.config import TensorTrainConfig
from huddle.models.tensor_train.network import TensorTrainNetwork, contract


def network(features=2, **settings):
    torch.manual_seed(0)
    built = TensorTrainNetwork(TensorTrainConfig(**settings), features)
    for parameter in built.parameters():
        parameter.data += 0.15 * torch.randn_like(parameter)
    return built


@pytest.mark.parametrize("order", [1, 2, 3, 4])
def test_the_train_equals_the_dense_tensor_on_the_outer_product(order):
    cores = [core.detach().double() for core in network(hidden=3, order=order, rank=3).cores()]
    state = torch.randn(5, cores[0].shape[1], dtype=torch.float64)
    dense, outer = cores[0][0], state
    for core in cores[1:]:
        dense = torch.tensordot(dense, core, 1)
        outer = torch.einsum("b...,bi->b...i", outer, state)
    assert dense.shape == (*[7] * order, 12)
    torch.testing.assert_close(contract(cores, state), torch.tensordot(outer, dense, order))


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"order": 4, "rank": 3, "lags": 3, "input_in_state": True, "skip": "identity"},
        {"order": 1, "skip": "none"},
        {"name": "tt_rnn", "order": 3, "lags": 1, "input_in_state": True},
        {"name": "lstm"},
        {"name": "rnn"},
    ],
)
@pytest.mark.parametrize("given", [3, 9])
def test_the_compiled_rollout_has_the_values_and_gradients_of_the_definition(settings, given):
    built = network(hidden=4, **settings)
    inputs, weights = torch.randn(70, given, 2), torch.randn(70, 7, 2)  # more than one tile
    results = []
    for run in (built.forward, built.step_by_step):
        out = run(inputs, 7)
        results.append([out, *torch.autograd.grad((out * weights).mean(), list(built.parameters()))])
    torch.testing.assert_close(*results, rtol=1e-4, atol=1e-5)


def test_the_baseline_is_torchs_own_lstm_also_where_it_saturates():
    built, reference = network(name="lstm", hidden=5), torch.nn.LSTM(2, 5, batch_first=True)
    reference.weight_ih_l0.data, reference.weight_hh_l0.data, reference.bias_ih_l0.data = (
        part.detach().reshape(4, 5, *part.shape[1:])[[0, 2, 1, 3]].flatten(0, 1)
        for part in (built.from_input.T, built.last[1:].T, built.last[0])
    )
    reference.bias_hh_l0.data.zero_()
    inputs = torch.randn(8, 6, 2) * torch.logspace(-2, 2, 8)[:, None, None]
    expected = torch.cat([inputs, torch.ones(8, 6, 1), reference(inputs)[0]], 2) @ built.readout()
    torch.testing.assert_close(built(inputs, 6), expected)


@pytest.mark.parametrize("name", ["tt_lstm", "tt_rnn", "lstm", "rnn"])
@pytest.mark.parametrize("skip", ["learned", "none"])
def test_every_cell_is_fitted_to_the_same_count_of_weights(name, skip):
    built = network(3, name=name, skip=skip, size=20_000, order=3, input_in_state=True)
    count = sum(parameter.numel() for parameter in built.parameters())
    assert count == built.config.weights(3, built.hidden)
    assert count == pytest.approx(20_000, rel=0.03)
