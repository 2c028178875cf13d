"""The hierarchical policy network: its parts against plain sums, and one tiny run on the synthetic court."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from PIL import Image

from huddle.experiment.errors import InputError
from huddle.models.player_policy import PlayerPolicy
from huddle.models.player_rollouts import Holding, roll_out
from huddle.models.player_scene import ABSENT, PLAYER, CoordinateEncoder, Geometry, RasterEncoder, Scene
from huddle.supervised import evaluate, load_run, train
from huddle.supervised.config import load_config
from huddle.supervised.data import Subset
from huddle.supervised.player.plays import continue_play, held_out_plays
from huddle.supervised.player.task import PlayerTask
from huddle.supervised.updates import Updater

GEOMETRY = Geometry((0, 0), (47, 50), 5.0, (9, 10), 0.25, 8)
ENCODERS = {
    "raster": partial(RasterEncoder, GEOMETRY, 25, 2),
    "coordinates": partial(CoordinateEncoder, GEOMETRY),
}
TINY = {
    "dataset": {"built_in": "formations", "sequences": 400, "window": 30},
    "model": {"encoder": "coordinates", "cell": "lstm", "width": 32, "reach": 4},
    "forecast": {"seen": 4, "rollouts": 1},
    "samples": 4800,
    "optim.lr": 0.01,
    "validation": {"samples": 32, "every": 4800},
    "resources.cpus": 1,
}


def scene(frames=6):
    torch.manual_seed(0)
    kinds = torch.tensor([0, 1, 1, 2, 2, ABSENT]).expand(3, frames, -1)
    steps = torch.randint(-8, 9, (3, frames, 2)).float()
    return Scene(45 * torch.rand(3, frames, 2), steps, 45 * torch.rand(3, frames, 6, 2), kinds)


def policy(variant="attention", encoder="raster"):
    torch.manual_seed(0)
    return PlayerPolicy(variant, GEOMETRY, ENCODERS[encoder], "gru", 16)


def act(model, seen):
    goals = model.macro and model.goal_logits(seen)[0].softmax(-1)
    return model.action_logits(model.micro(seen)[0], seen, goals)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return train("basketball_player", TINY, out=tmp_path_factory.mktemp("player") / "run")


def test_actions_are_steps_on_a_clipped_grid():
    cells = GEOMETRY.cells(torch.tensor([[0.0, 0.1], [0.3, -0.45], [9.0, -9.0]]))
    assert GEOMETRY.action(cells).tolist() == [17 * 8 + 8, 17 * 9 + 6, 17 * 16]
    assert GEOMETRY.action(GEOMETRY.cells_of(torch.arange(289))).tolist() == list(range(289))


def test_the_raster_counts_each_kind_in_its_plane():
    seen = scene()
    expected = torch.zeros(24, 25, 4)
    for (x, y), kind in [
        (seen.player[1, 2], PLAYER),
        *zip(seen.others[1, 2, :5], seen.kinds[1, 2], strict=False),
    ]:
        expected[int(x // 2), int(y // 2), kind] += 1
    assert torch.equal(ENCODERS["raster"](4).planes(seen)[1, 2], expected)


@pytest.mark.parametrize("encoder", ENCODERS)
def test_a_policy_sees_who_is_present_in_any_order(encoder):
    model, seen, order = policy(encoder=encoder), scene(), [4, 2, 0, 3, 1]
    shuffled = seen._replace(others=seen.others[:, :, order], kinds=seen.kinds[:, :, order])
    torch.testing.assert_close(act(model, shuffled), act(model, seen))
    for kept in ([1, 2, 3, 4], [0, 3, 4], [0, 1, 2], []):  # no ball, no mates, no defence, nobody
        fewer = seen._replace(others=seen.others[:, :, kept], kinds=seen.kinds[:, :, kept])
        assert (act(model, fewer) - act(model, seen)).abs().max() > 1e-3


@pytest.mark.parametrize("variant", ["attention", "concatenation", "gru_cnn", "cnn"])
def test_a_policy_sees_no_later_frame_and_only_the_cnn_forgets(variant):
    model, seen = policy(variant), scene()
    whole = act(model, seen)
    torch.testing.assert_close(act(model, seen.frames(0, 3)), whole[:, :3], atol=1e-4, rtol=1e-4)
    assert torch.allclose(act(model, seen.frames(3, None)), whole[:, 3:], atol=1e-4) == (variant == "cnn")


def test_attention_is_the_renormalised_product_of_policy_and_mask():
    model, seen, goals = policy(), scene(), torch.randint(90, (3, 6))
    features, _ = model.micro(seen)
    product = model.action_logits(features, seen, None).softmax(-1) * model.mask(seen, goals).logits.softmax(
        -1
    )
    for given in (goals, torch.eye(90)[goals]):
        joined = model.action_logits(features, seen, given).softmax(-1)
        torch.testing.assert_close(joined, product / product.sum(-1, keepdim=True))


@pytest.mark.parametrize("window", [None, 5])
def test_a_goal_is_held_until_it_is_due(window):
    model, seen = policy(), scene(43)
    burn_in, holding = seen.frames(0, 3), Holding(1.0, window, longest=8, first_frame=3)
    xy, goals = roll_out(model, burn_in, seen.others[:, 3:], seen.kinds[:, 3:], torch.Generator(), holding)
    stood = torch.cat([burn_in.player[:, -1:], xy], 1).diff(dim=1).norm(dim=-1)[:, :-1] < 1.0001
    changes = goals[:, 1:] != goals[:, :-1]
    may_change = (torch.arange(4, 43) % 5 == 0) if window else stood | (torch.arange(1, 40) % 8 == 0)
    assert changes.any() and not (changes & ~may_change).any()


@pytest.mark.parametrize("name", ["attention", "concatenation"])
def test_each_stage_trains_its_own_part(name):
    small = {"dataset.sequences": 20, "model": {"name": name, "width": 8, "channels": 1}}
    task = PlayerTask(load_config("basketball_player", small))
    data, stages = task.splits.train, task.stages()
    model = task.build_model(stages[0])
    for stage, parts in zip(
        stages, [{"micro"}, {"macro"}, {"join"}, {"micro", "macro", "join"}], strict=True
    ):
        before = {key: value.clone() for key, value in model.state_dict().items()}
        updater = Updater(task, model, stage, 1)
        batch, step = next(task.batches(data, stage, limit=4))
        updater.update(batch, replace(step, rows=slice(0, 4)), lr=0.01)
        updater.unfreeze()
        changed = {key for key, value in model.state_dict().items() if not torch.equal(value, before[key])}
        assert {key.split(".")[0] for key in changed} == parts


def test_it_beats_trivial_predictors_and_follows_a_set_goal(run):
    metrics = {name: each["mean"] for name, each in run.evaluation["metrics"].items()}
    assert (
        metrics["action_accuracy"] > metrics["repeat_action_accuracy"] > metrics["standing_action_accuracy"]
    )
    assert metrics["goal_accuracy"] > metrics["own_cell_goal_accuracy"] > metrics["commonest_goal_accuracy"]
    assert run.evaluation["metrics"]["goal_accuracy_gain"]["low"] > 0
    assert metrics["action_loss_given_goal"] < metrics["action_loss"]
    assert metrics["goal_reached"] > 0.8 and metrics["goal_reached_unset"] < 0.4


def test_a_rollout_takes_nothing_from_the_players_future(run):
    task, model = load_run(run.path)
    play = held_out_plays(task).take(np.array([0]))
    first = continue_play(task, model, play, player=2, rollouts=3)
    play.xy[:, 4:, 2] = 1
    again = continue_play(task, model, play, player=2, rollouts=3)
    assert first.xy.shape == (3, 26, 2) and not np.array_equal(*first.xy[:2])
    np.testing.assert_array_equal([first.xy, first.goals], [again.xy, again.goals])
    steered = continue_play(task, model, play, goals={2: (21, 24)}, rollouts=8)
    assert (steered.goals == (22.5, 22.5)).all()
    assert np.median(np.linalg.norm(steered.xy[:, -1] - 22.5, axis=-1)) < 5


def test_a_set_goal_changes_the_picture(run, tmp_path):
    pictures = []
    for overrides in ([], ["forecast.goals={0: [40, 5]}"]):
        task, model = load_run(run.path, overrides)
        task.render(model, tmp_path / "play.png", 0)
        pictures.append(np.array(Image.open(tmp_path / "play.png")))
    differs = (pictures[0] != pictures[1]).any((0, 2))
    assert differs.any() and not differs[: len(differs) // 3].any()  # the first panel is the real play


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("goals.cell=2", "trained with goals.cell=None"),
        ("model.name=gru_cnn", "fewer stages|cannot change"),
        ("forecast.goals={0: [5, 5]}", "A test predicts its own goals"),
        ("forecast.seen=30", "leaves nothing of dataset.window=30"),
        ("dataset.built_in=boids", "trained on a frame every 0.167 s"),
    ],
)
def test_settings_that_would_mislead_are_refused(run, override, message):
    with pytest.raises(InputError, match=message):
        evaluate(run.path, [override])


def test_copies_of_a_track_do_not_narrow_an_interval(run):
    task, model = load_run(run)
    once, fivefold = (
        task.test(model, Subset(task.splits.test, np.arange(0, 200, 5).repeat(copies))) for copies in (1, 5)
    )
    for name in ("real_speed", "standing_fde"):
        assert fivefold[name] == pytest.approx(once[name], rel=1e-4)
