"""The pictures of the built-in games, and the GIFs made of them."""

import io
import subprocess
import sys
from copy import deepcopy

import numpy as np
import pytest
from PIL import Image, ImageSequence

from huddle.experiment.errors import InputError
from huddle.pettingzoo_envs import combat_v0, traffic_junction_v0
from huddle.pettingzoo_envs.builtin import BUILT_IN, game_class
from huddle.pettingzoo_envs.drawing import Overlay, make_painter
from huddle.pettingzoo_envs.drawing.canvas import BLUE, FIELD, INK, RED, TEAM_COLOURS
from huddle.pettingzoo_envs.drawing.film import Film

GAMES = [
    *[(name, {}) for name in BUILT_IN],
    ("traffic_junction", {"level": "hard", "rules": "ic3net"}),
    ("traffic_junction", {"level": "city", "n_agents": 70}),
    ("hare_hunters", {"stags": True, "size": 6}),
    ("hare_hunters", {"size": 2_000}),
    ("predator_prey", {"talking_prey": True, "size": 3}),
    ("blocker", {"n_agents": 1_500, "n_actions": 300}),
    ("combat", {"size": 2}),
]


def started(name, **settings):
    game = game_class(name)(1, **settings)
    game.seed(np.zeros(1, np.uint64))
    game.reset(np.ones(1, bool))
    return game


def step(game, action):
    (kind,) = game.spec.kinds
    return game.step({kind.name: {"discrete": np.broadcast_to(action, (1, len(kind.slots)))[..., None]}})


def board(painter, **overlay):
    painter.picture(Overlay(**overlay))
    return painter.canvas.pixels()


def area(pixels, colour):
    return (pixels == colour).all(-1).sum()


@pytest.mark.parametrize(("name", "settings"), GAMES, ids=str)
def test_every_game_draws_its_steps_and_is_not_changed_by_it(name, settings):
    env = game_class(name).parallel_env(render_mode="rgb_array", **settings)
    assert env.metadata["render_modes"] == ["rgb_array"]
    env.reset(seed=0)
    frames, random = [env.render()], np.random.default_rng(0)
    while env.agents and len(frames) < 5:
        env.step({agent: random.integers(env.action_space(agent).n) for agent in env.agents})
        before = env.game.get_state()
        frames.append(env.render())
        np.testing.assert_equal(env.game.get_state(), before)
    frames = np.stack(frames)
    assert frames.dtype == np.uint8 and frames.shape[3] == 3 and max(frames.shape[1:3]) < 1_200
    assert (frames[0, 110:] != frames[1:, 110:]).any()  # below the heading, whose clock always moves
    assert deepcopy(env).render().shape == frames[0].shape


def test_nothing_is_drawn_or_imported_unasked():
    code = (
        "import sys; from huddle.pettingzoo_envs import combat_v0; env = combat_v0.parallel_env(); "
        "print(env.render(), 'PIL' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["None", "False"]
    with pytest.raises(InputError, match="'rgb_array' or None, not 'human'"):
        combat_v0.parallel_env(render_mode="human")
    with pytest.raises(InputError, match="call reset"):
        combat_v0.parallel_env(render_mode="rgb_array").render()


@pytest.mark.parametrize("rules", ["commnet", "ic3net"])
def test_the_junction_shows_just_the_collisions_that_it_counts(rules):
    game = started("traffic_junction", rules=rules, arrival_rate=0.6)
    painter, random, shown = make_painter(game), np.random.default_rng(0), 0
    for _ in range(12):  # no car reaches its last cell, where it might collide and leave at once
        step(game, random.random(10) < 0.3)
        shown += len(places := painter.collisions())
        for row, column in (places + 0.5) * painter.canvas.unit:
            assert tuple(board(painter)[int(row), int(column)]) == (255, 232, 140)
    assert shown == game.world["tallies"][0, 0] > 0


def test_a_large_city_is_cropped_and_says_so():
    painter = make_painter(traffic_junction_v0.TrafficJunction(1, level="city", n_agents=20_000), 480)
    assert painter.title == "City: 64 of 2,000 junctions" and board(painter).shape == (480, 480, 3)


def test_combat_shows_a_hit():
    game = started("combat", n_agents=1)
    game.world["units"][0, :, :2] = (7, 7), (7, 8)
    painter = make_painter(game)
    assert area(board(painter), INK) == 0 < area(board(painter), RED)
    step(game, 4)
    assert area(board(painter), INK) > 10


def test_a_louder_agent_has_a_larger_halo_and_each_team_its_colour():
    painter = make_painter(started("levers"))
    blank = [area(board(painter, loudness=np.array([0, 0, loud, 0, 0])), FIELD) for loud in (0, 0.3, 1)]
    assert area(board(painter), FIELD) == blank[0] > blank[1] > blank[2]
    pixels = board(painter, teams={"left": [0, 1], "right": [2, 3, 4]})
    assert area(pixels[:, :192], BLUE) == area(pixels, BLUE) > 0
    assert area(pixels[:, 192:], TEAM_COLOURS[1]) == area(pixels, TEAM_COLOURS[1]) > 0


@pytest.mark.parametrize("width", [240, 333, 2_048])
def test_every_overlay_fits_at_every_width(width):
    painter = make_painter(started("crafting"), width)
    overlay = Overlay(
        {"x" * 64: [0]}, np.ones(1), ["g1 s2,3"], "goal", ["make bridge"] * 9, np.arange(-99, 99.0)
    )
    deep, shallow = painter.picture(overlay), painter.picture(overlay._replace(stack=["grab wood"]))
    assert deep.shape == shallow.shape and deep.shape[1] == width and (deep != shallow).any()


def test_a_gif_keeps_its_times_and_even_a_colour_that_is_seen_once():
    frames = np.zeros((3, 64, 96, 3), np.uint8)
    frames[..., 2], frames[..., 1] = np.arange(96) * 2, np.arange(64)[:, None] * 3
    frames[1, 5:9, 5:9] = RED
    film = Film(96)
    for frame, seconds in zip(frames, (0.25, 0.1, 1), strict=True):
        film.add(frame, seconds)
    shown = [
        (np.asarray(frame.convert("RGB"), int), frame.info["duration"])
        for frame in ImageSequence.Iterator(Image.open(io.BytesIO(film.gif())))
    ]
    assert [duration for _, duration in shown] == [250, 100, 1_000]
    assert abs(np.array([pixels for pixels, _ in shown]) - frames).max() < 24
