"""The rules of crafting and two goals, played from their observations; and how games declare tasks."""

from pathlib import Path

import numpy as np
import pytest

from huddle.experiment.errors import InputError
from huddle.pettingzoo_envs import crafting_v0, two_goals_v0
from huddle.pettingzoo_envs.adapter import ParallelTeamEnv
from huddle.pettingzoo_envs.loading import make_parallel_env
from huddle.pettingzoo_envs.spec import GameSpec
from huddle.pettingzoo_envs.translate import Translator
from huddle.pettingzoo_envs.view_builder import GameError

PORTERS = f"{Path(__file__).parents[2]}/examples/own_task_game.py:Porters"
WOOD, IRON, ROCK, WORKTABLE, FACTORY, TOOLSHED, PLANT = range(7)
ME, USE = "agent_0", 4


def follow(game, task, route, seed=0, **settings):
    """Walk to each thing of the route, and use it in crafting. Gives rewards, flags and success."""
    env = game.parallel_env(tasks=task, **settings)
    (observations, infos), rewards = env.reset(seed=seed), []
    assert env.possible_tasks[infos[ME]["task"]] == task
    side, flags, route = env.game.settings.side, env.game.flags, list(route)
    while env.agents and route:
        window = observations[ME][:-flags].reshape(2 * side - 1, 2 * side - 1, -1)
        assert (window[..., -1] == 0).sum() == side * side
        ((down, right),) = np.argwhere(window[..., route[0]]) - (side - 1)
        action = int(down > 0) if down else 2 + int(right > 0) if right else USE
        if abs(down) + abs(right) == (game is two_goals_v0):
            route.pop(0)
        observations, reward, _, _, infos = env.step({ME: action})
        rewards.append(reward[ME])
    return rewards, observations[ME][-flags:].tolist(), infos[ME].get("success_rate")


@pytest.mark.parametrize(
    ("task", "route", "held", "success"),
    [
        ("grab wood", [WOOD], [1, 0, 0], 1),
        ("grab iron", [ROCK, IRON], [0, 1, 1], 1),
        ("grab rock", [WOOD], [1, 0, 0], None),
        ("make axe", [WOOD, IRON, WORKTABLE], [0, 0, 0], 1),
        ("make sword", [WOOD, ROCK, IRON, FACTORY], [1, 0, 0], 1),
        ("make hammer", [ROCK, WOOD, TOOLSHED], [0, 0, 0], 1),
        ("make bridge", [WOOD, IRON, ROCK, PLANT], [0, 0, 0], 1),
        ("make bridge", [WOOD, IRON, PLANT], [1, 1, 0], None),
        ("make bridge", [WOOD, IRON, WORKTABLE], [0, 0, 0], None),
        ("visit rock", [ROCK], [0, 0, 0], 1),
    ],
)
def test_crafting_follows_its_recipes(task, route, held, success):
    for seed in range(5):
        rewards, flags, succeeded = follow(crafting_v0, task, route, seed, visits=True, max_steps=99)
        assert (flags, succeeded) == (held, success)
        assert rewards == pytest.approx([-0.1] * (len(rewards) - 1) + [0.9 if success else -0.1])


def test_two_goals_count_only_in_their_order():
    for seed in range(10):
        assert follow(two_goals_v0, "visit b", [1], seed)[1:] == ([0, 1], 1)
        assert follow(two_goals_v0, "visit b then a", [1, 0], seed)[1:] == ([1, 1], 1)
    wrong_way = [follow(two_goals_v0, "visit b then a", [0], seed)[1:] for seed in range(10)]
    assert ([0, 0], None) in wrong_way
    assert all(end in (([0, 0], None), ([1, 1], 1)) for end in wrong_way)  # the way to a may cross b
    assert follow(two_goals_v0, "visit a then b", [0, 1], max_steps=1)[2] == 0


def test_episodes_begin_on_distinct_cells_with_any_task_but_the_held_out():
    game = crafting_v0.Crafting(3000, held_out="grab iron")
    game.seed(np.arange(3000))
    game.reset(np.ones(3000, bool))
    cells = np.sort(game.world["cells"] @ [6, 1])
    assert (np.diff(cells) > 0).all() and set(cells.ravel()) == set(range(36))
    assert np.bincount(game.view().task.ravel()) == pytest.approx([500, 0, *[500] * 5], rel=0.15)
    with pytest.raises(InputError, match="Did you mean 'make axe'"):
        crafting_v0.Crafting(1, tasks=["make ax"])
    with pytest.raises(InputError, match="leaves no task"):
        two_goals_v0.TwoGoals(1, held_out=list(two_goals_v0.TASKS))


def declaring(**attributes):
    def make():
        env = make_parallel_env(PORTERS, {})
        start = env.reset()
        env.reset = lambda seed: start
        vars(env).update(attributes)
        return env

    return ParallelTeamEnv(make, 1).spec


def view_of(spec, task):
    return Translator(spec).view({"porter_0": np.array([0, 0])}, {"porter_0": task})


def test_tasks_are_declared_and_given_as_ids_text_or_words():
    assert declaring(possible_tasks=2).tasks == declaring(possible_tasks=range(2)).tasks == ("0", "1")
    spec = declaring(possible_tasks=["go  west", ("go", "east")], held_out_tasks=[1])
    assert (spec.tasks, spec.held_out_tasks) == (("go west", "go east"), ("go east",))
    assert GameSpec.from_json(spec.to_json()) == spec
    for task in (1, np.int32(1), "go east", ["go", "east"]):
        assert view_of(spec, {"task": task}).task[0, 0] == 1
    for task in (2, -1, 1.0, "go north"):
        with pytest.raises(GameError, match="not among the game's possible_tasks"):
            view_of(spec, {"task": task})
    for info in ({}, {"task": None}):
        with pytest.raises(GameError, match="has no task"):
            view_of(spec, info)


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"possible_tasks": "west"}, "a number of tasks or a list"),
        ({"possible_tasks": 10**9}, "from 1 to 4,096"),
        ({"possible_tasks": ["west", " "]}, "Task 1"),
        ({"possible_tasks": ["go west", ["go", "west"]]}, "must differ"),
        ({"held_out_tasks": ["wesst"]}, "Did you mean 'west'"),
    ],
)
def test_a_bad_declaration_is_named(attributes, message):
    with pytest.raises(InputError, match=message):
        declaring(**attributes)


def test_a_spec_without_tasks_loads_and_ignores_them():
    stored = declaring().to_json()
    del stored["tasks"], stored["held_out_tasks"]
    assert view_of(GameSpec.from_json(stored), {"task": {"any": "thing"}}).task is None
