"""SOAP against Adam, and its state."""

import numpy as np
import pytest
import torch

from huddle.rl import soap
from huddle.rl.optimiser import BETAS, FlatAdam
from huddle.rl.soap import Soap


def linear(inputs=12, outputs=5):
    torch.manual_seed(0)
    return torch.nn.Linear(inputs, outputs)


def alone(tensor):
    pass


def fitted(layer, optimiser, steps=300):
    """The error left in a regression whose inputs are nearly collinear."""
    mixing = torch.linalg.qr(torch.randn(12, 12)).Q * torch.logspace(1, -0.5, 12)
    causes = torch.randn(200, 12)
    inputs, targets = causes @ mixing.T, causes @ torch.randn(12, 5) / 10
    for step in range(steps):
        loss = (layer(inputs) - targets).square().mean()
        gradient = torch.cat([part.flatten() for part in torch.autograd.grad(loss, list(layer.parameters()))])
        optimiser.step(gradient, 0.05 * (1 - step / steps), max_norm=1e9)
    return loss.item()


def test_correlated_inputs_slow_adam_far_more():
    errors = [fitted(layer := linear(), make(layer)) for make in (FlatAdam, lambda m: Soap(m, alone))]
    assert errors[1] < errors[0] / 4


def test_with_no_side_turned_it_is_adam(monkeypatch):
    monkeypatch.setattr(soap, "LONGEST_SIDE", 0)
    monkeypatch.setattr(soap, "WARM_UP_STEPS", 1)
    ours, reference = Soap(linear(), alone), FlatAdam(linear(), BETAS["soap"])
    for gradient in torch.randn(40, 65):
        for optimiser in (ours, reference):
            optimiser.step(gradient, 0.1, max_norm=3)
    torch.testing.assert_close(ours.weights, reference.weights)


def test_a_saved_state_goes_on_exactly():
    first, second = Soap(linear(), alone), Soap(linear(), alone)
    gradients = torch.randn(70, 65)
    for gradient in gradients[:25]:
        first.step(gradient, 0.1, 1)
    second.set_state(first.get_state())
    second.weights.copy_(first.weights)
    for gradient in gradients[25:]:
        for optimiser in (first, second):
            optimiser.step(gradient, 0.1, 1)
    assert torch.equal(first.weights, second.weights)


@pytest.mark.parametrize("order", [1, -1])
def test_moments_do_not_pass_between_soap_and_adam(order):
    old, new = [Soap(linear(), alone), FlatAdam(linear())][::order]
    old.step(torch.ones(65), 0.1, 1)
    new.set_state(old.get_state())
    assert new.steps == 0
    assert not new.mean.any()


def test_a_gradient_of_zero_or_nan_raises_nothing():
    optimiser = Soap(linear(), alone)
    before = optimiser.weights.clone()
    for _ in range(3):
        optimiser.step(torch.zeros(65), 0.1, 1)
    assert torch.equal(optimiser.weights, before)
    for _ in range(6):
        optimiser.step(torch.full((65,), np.nan), 0.1, 1)
    assert optimiser.weights.isnan().all()  # which the run then reports
