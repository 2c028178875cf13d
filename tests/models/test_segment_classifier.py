"""The segment classifier against the dense incidence matrices of its published form."""

import pytest
import torch

from huddle.models.segment_classifier import SegmentClassifier


def dense(model, hits, segments, directions):
    inner, outer = torch.eye(len(hits))[segments.T]  # [E, N] each
    first, second = model.ends.weight.chunk(2)
    half_difference = (first - second) / 2 * torch.tensor([1.0] * (model.width + 1) + [model.contrast] * 2)
    weight = torch.cat([(first + second) / 2 + sign * half_difference for sign in (1, -1)], 1)
    states = torch.cat([model.embed(hits).tanh(), hits], 1)
    for _ in range(model.iterations + 1):
        hidden = torch.cat([inner @ states, outer @ states], 1) @ weight.T + model.ends_bias
        hidden = (hidden + (model.direction(directions) if model.direction else 0)).tanh()
        logits = model.score(hidden)
        e = logits.sigmoid()
        if model.direction:
            heard = [side.T @ (e * hidden) / (1 + side.T @ e) for side in (inner, outer)]
        else:
            heard = [inner.T @ (e * (outer @ states)), outer.T @ (e * (inner @ states))]
        states = torch.cat(
            [model.update(model.gather(torch.cat([*heard, states], 1)).tanh()).tanh(), hits], 1
        )
    return logits[:, 0]


@pytest.mark.parametrize(("features", "count"), [(3, 6881), (2, 6689)])
def test_it_has_the_published_number_of_weights(features, count):
    assert sum(weight.numel() for weight in SegmentClassifier(features, 32, 4).parameters()) == count


@pytest.mark.parametrize("directions", [0, 2])
@pytest.mark.parametrize("count", [0, 25])
def test_scores_and_gradients_are_those_of_dense_matrices(directions, count):
    torch.manual_seed(0)
    model = SegmentClassifier(3, 8, 3, directions, contrast=2)
    graph = torch.randn(12, 3), torch.randint(10, (count, 2)), torch.randn(count, 2)  # two hits stand alone
    results = []
    for logits in (model(*graph), dense(model, *graph)):
        results.append([logits, *torch.autograd.grad(logits.square().sum(), list(model.parameters()))])
    torch.testing.assert_close(*results)
