import pickle
import traceback
from copy import deepcopy
from pathlib import Path

import numpy as np
import pytest
from gymnasium.spaces import Discrete

from huddle.experiment.errors import InputError
from huddle.pettingzoo_envs.adapter import ParallelTeamEnv
from huddle.pettingzoo_envs.builtin import BUILT_IN
from huddle.pettingzoo_envs.check import random_actions
from huddle.pettingzoo_envs.loading import make_parallel_env, make_team_env
from huddle.pettingzoo_envs.loading_files import import_file
from huddle.pettingzoo_envs.translate import Translator
from huddle.pettingzoo_envs.view_builder import GameError

TOYS = Path(__file__).parents[1].resolve() / "toy_games.py"
toys = import_file(TOYS, TOYS.parent)


def play(env, steps, seed=0):
    """The views (one more than steps) and outcomes of random play, without resets."""
    random = np.random.default_rng(seed)
    env.seed(np.arange(env.games, dtype=np.uint64) + seed)
    env.reset(np.ones(env.games, bool))
    views, outcomes = [deepcopy(env.view())], []
    for _ in range(steps):
        outcomes.append(deepcopy(env.step(random_actions(env.spec, env.view(), random))))
        views.append(deepcopy(env.view()))
    return views, outcomes


def toy(name, games=2, with_state=False, **arguments):
    return make_team_env(f"{TOYS}:{name}", arguments, games, with_state=with_state)


def timeline(records, field, slot):
    return "".join(str(int(getattr(record, field)[-1, slot])) for record in records)


@pytest.mark.parametrize("last_observation", [True, False])
def test_lives_begin_and_end_on_time(last_observation):
    views, outcomes = play(toy("ComeAndGo", last_observation=last_observation), 6)
    expected = {  # acts, alive, first, terminated, truncated
        "stays": ("111111", "111111", "100000", "000000", "000001"),
        "early": ("110000", "111111", "100000", "000000", "000001"),
        "cut": ("111000", "111000", "100000", "000000", "001000"),
        "late": ("000011", "000011", "000010", "000000", "000001"),
        "mayfly": ("001000", "001111", "001000", "000000", "000001"),
    }
    for slot, lines in enumerate(expected.values()):
        before = [timeline(views[:6], field, slot) for field in ("acts", "alive", "first")]
        assert (*before, *(timeline(outcomes, f, slot) for f in ("terminated", "truncated"))) == lines
    assert [bool(outcome.done[0]) for outcome in outcomes] == [False] * 5 + [True]
    seen = np.array([view.observations["agent"]["floats"][0].sum(axis=1) for view in views])  # [T, N]
    assert seen[:, 1].tolist() == [1, 1, 0, 0, 0, 0, 0]  # blind once terminated
    assert seen[:, 2].tolist() == [1, 1, 1, 1, 0, 0, 0]  # the truncated leave a last observation
    assert seen[6, 0] == 1
    assert views[6].talks[0].tolist() == [True, False, False, True, False]


def test_a_death_does_not_turn_the_others_time_out_into_a_termination():
    class LastMoment(toys.Toy):
        def step(self, actions):
            observations, rewards, _, _, infos = super().step(actions)
            return observations, rewards, {"a": True, "b": False}, {"a": True, "b": True}, infos

    _, [outcome] = play(ParallelTeamEnv(LastMoment, 1), 1)
    assert outcome.terminated.tolist() == [[True, False]]
    assert outcome.truncated.tolist() == [[False, True]]


def test_a_refilled_slot_ends_the_old_life_and_a_vacant_one_is_not_paid():
    views, outcomes = play(toy("Refilled"), 9)
    assert timeline(views[:9], "alive", 1) == timeline(outcomes, "rewards", 1) == "111110011"
    assert timeline(views[:9], "first", 1) == "100100010"
    assert timeline(outcomes, "terminated", 1) == "001010001"


@pytest.mark.parametrize("how", ["inactive", "leaves"])
def test_an_agent_that_stopped_acting_shares_the_final_reward(how):
    views, outcomes = play(toy("Sacrifice", games=16, how=how), 3)
    assert timeline(views[:3], "acts", 0) == timeline(views[:3], "talks", 0) == "100"
    assert timeline(views[:3], "alive", 0) == "111"
    assert timeline(outcomes, "terminated", 0) == "001"
    paid = outcomes[-1].rewards
    assert paid[:, 0].any()
    np.testing.assert_array_equal(paid[:, 0], paid[:, 1])


def test_an_idle_agent_may_talk_and_is_sent_only_legal_actions():
    class Idle(toys.Masked):
        def inform(self, agent):
            return {"active": False, "talks": agent == "a"}

    env = ParallelTeamEnv(Idle, 32)
    env.reset(np.ones(32, bool))
    assert not env.view().acts.any()
    assert env.view().talks[0].tolist() == [True, False]
    assert not env.view().action_masks["agent"][..., 0].all()
    env.step({"agent": {"discrete": np.full((32, 2, 1), -7)}})  # the game raises on an illegal action


@pytest.mark.parametrize("where", ["observation", "info"])
def test_masks_reach_the_view(where):
    env = toy("Masked", games=8, where=where)
    views, _ = play(env, 1)
    banned = [[game.banned[agent] for agent in "ab"] for game in env.envs]
    np.testing.assert_array_equal(views[1].action_masks["agent"], 1 - np.eye(4)[banned])
    assert views[1].observations["agent"].keys() == {"floats"}


def test_unlike_agents_are_kinds_of_their_own():
    speaker, listener = toy("Tell", unlike=True).spec.kinds
    assert (speaker.name, speaker.slots, speaker.discrete_actions) == ("a", (0,), (1,))
    assert (listener.name, listener.slots, listener.discrete_actions) == ("b", (1,), (4,))


def test_seeds_decide_every_episode_and_games_differ():
    def episodes(seeds):
        env = toy("Crowd", n_agents=12)
        env.seed(np.array(seeds, np.uint64))
        seen = []
        for _ in range(2):
            env.reset(np.ones(2, bool))
            seen += [game.tobytes() for game in env.view().observations["agent"]["floats"]]
        return seen

    assert episodes([1, 2**63]) == episodes([1, 2**63])
    assert len({*episodes([1, 2]), *episodes([3, 4])}) == 8


def test_a_reset_touches_only_its_own_games_and_finished_games_wait():
    env = toy("Constant")
    views, _ = play(env, 5)
    env.reset(np.array([True, False]))
    assert env.view().first.tolist() == [[True] * 3, [False] * 3]
    outcome = env.step(random_actions(env.spec, views[0], np.random.default_rng(0)))
    assert outcome.rewards.tolist() == [[2] * 3, [0] * 3]
    assert not (outcome.done.any() or outcome.terminated.any())


def test_state_is_read_only_when_wanted():
    assert toy("Weather").spec.state_size == toy("Toy", with_state=True).spec.state_size == 0
    env = toy("Weather", games=8, with_state=True)
    [view, _], [outcome] = play(env, 1)
    np.testing.assert_array_equal(view.state[:, 0] > 0, outcome.rewards[:, 0] > 0)


def test_numbers_in_the_last_infos_become_metrics():
    class Reporter(toys.Toy):
        def inform(self, agent):
            odd = {"note": "text", "map": np.zeros(3), "=cmd": 1, 5: 1, "lost": np.nan, "active": True}
            sometimes = {"bonus": 4} if self.targets["a"] == 0 else {}
            return {"is_success": agent == "a", "score": np.float32(3), "seconds": 9} | odd | sometimes

    env = ParallelTeamEnv(Reporter, 16)
    _, [outcome] = play(env, 1)
    bonus = outcome.metrics.pop("bonus")
    np.testing.assert_equal(bonus, [4 if game.targets["a"] == 0 else np.nan for game in env.envs])
    assert {k: v[0] for k, v in outcome.metrics.items()} == {
        "success_rate": 0.5,
        "score": 3,
        "game_seconds": 9,
    }


@pytest.mark.parametrize(("position", "expected"), [((1, 2.5), [1, 2.5]), ("long", None), ((1, 2, 3), None)])
def test_only_pairs_of_numbers_are_positions(position, expected):
    class Placed(toys.Toy):
        def inform(self, agent):
            return {"position": position}

    [view], _ = play(ParallelTeamEnv(Placed, 1), 0)
    assert (None if view.positions is None else view.positions[0, 1].tolist()) == expected


def test_agents_may_be_numbers_and_possible_agents_may_be_missing():
    class Bare:
        def observation_space(self, agent):
            return Discrete(2)

        action_space = observation_space

        def reset(self, seed=None):
            self.agents = [0, 1]
            return {0: 0, 1: 1}, {}

        def step(self, actions):
            self.agents = []
            return {}, {0: 5, 1: 6}, {}, {}, {}

    env = ParallelTeamEnv(Bare, 1)
    _, [outcome] = play(env, 1)
    assert outcome.rewards.tolist() == [[5, 6]]
    assert outcome.terminated.all()
    translator = Translator(env.spec)
    translator.view(*Bare().reset())
    assert translator.actions({"agent": {"discrete": np.array([[[1], [0]]])}}) == {0: 1, 1: 0}


def test_games_that_say_so_are_size_free():
    assert toy("Crowd").spec.size_free
    assert not toy("Toy").spec.size_free


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("nan", "Agent 'b' at step 3: its observation holds NaN"),
        ("shape", r"Agent 'b' at step 3: its observation has shape \(5,\) where \(4,\)"),
        ("reward", "Agent 'b' at step 3: its reward is NaN or infinite"),
        ("mask", "Agent 'b' at step 3: its action mask allows no action"),
        ("missing", "Agent 'b' at step 3: it is in env.agents but has no observation"),
        ("stranger", "Agent 'c' is not among"),
        ("old_api", "step 3.*five dictionaries"),
    ],
)
def test_a_fault_stops_the_game_at_once(fault, message):
    with pytest.raises(GameError, match=message) as raised:
        play(toy("Faulty", fault=fault), 3)
    assert str(pickle.loads(pickle.dumps(raised.value))) == str(raised.value)


def test_an_exception_keeps_the_games_traceback():
    with pytest.raises(ZeroDivisionError) as raised:
        play(toy("Faulty", fault="raises"), 3)
    assert traceback.extract_tb(raised.tb)[-1].filename == str(TOYS)
    assert "step 3" in raised.value.__notes__[0]


def test_one_game_object_cannot_be_shared():
    game = toys.Toy()
    with pytest.raises(InputError, match="same game"):
        ParallelTeamEnv(lambda: game, 2)


def test_the_translator_sees_what_training_sees():
    env, game = toy("ComeAndGo", games=1), toys.ComeAndGo()
    env.reset(np.ones(1, bool))
    observations, infos = game.reset()
    game.random, game.targets = deepcopy((env.envs[0].random, env.envs[0].targets))
    observations = {agent: game.observe(agent) for agent in observations}
    translator, random = Translator(env.spec), np.random.default_rng(0)
    while game.agents:
        view, expected = translator.view(observations, infos, game.agents), env.view()
        np.testing.assert_equal(
            (view.acts, view.talks, view.first), (expected.acts, expected.talks, expected.first)
        )
        np.testing.assert_equal(*(v.observations["agent"]["floats"][view.talks] for v in (view, expected)))
        actions = random_actions(env.spec, view, random)
        observations, _, _, _, infos = game.step(translator.actions(actions))
        env.step(actions)


def test_without_agents_an_empty_mask_marks_a_leaver():
    translator = Translator(toy("Toy").spec)
    observations = dict.fromkeys("ab", toys.BLANK)
    translator.view(observations, {})
    view = translator.view(observations, {"a": {"action_mask": [0, 0, 0, 0]}})
    assert view.talks.tolist() == [[False, True]]
    assert not view.first.any()
    assert translator.actions({"agent": {"discrete": np.ones((1, 2, 1), int)}}) == {"b": 1}


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_built_in_game_gives_the_same_views_by_either_road(name):
    batched, game = make_team_env(name, {}, 1), make_parallel_env(name, {})
    batched.seed(np.array([3], np.uint64))
    batched.reset(np.ones(1, bool))
    observations, infos = game.reset(seed=3)
    translator, random = Translator(batched.spec), np.random.default_rng(0)
    while game.agents:
        view = translator.view(observations, infos)
        expected = batched.view()._replace(state=None, labels=None)
        np.testing.assert_equal(view._asdict(), expected._asdict())
        actions = random_actions(batched.spec, view, random)
        observations, _, _, _, infos = game.step(translator.actions(actions))
        batched.step(actions)


def test_the_adapter_matches_mpe2_step_by_step():
    from mpe2 import simple_tag_v4

    env, bare = (
        make_team_env("mpe/simple_tag-v4", {"max_cycles": 4}, 1),
        simple_tag_v4.parallel_env(max_cycles=4),
    )
    env.reset(np.ones(1, bool))
    bare.reset()
    bare.unwrapped.world = deepcopy(env.envs[0].unwrapped.world)
    for move in range(4):
        outcome = env.step(
            {"adversary": {"discrete": np.full((1, 3, 1), move)}, "agent": {"discrete": [[[4]]]}}
        )
        observations, rewards, *_ = bare.step(dict.fromkeys(bare.agents, move) | {"agent_0": 4})
        np.testing.assert_allclose(
            outcome.rewards[0], [rewards[agent] for agent in env.spec.agents], rtol=1e-6
        )
        np.testing.assert_array_equal(
            env.view().observations["agent"]["floats"][0, 0], observations["agent_0"]
        )
    assert outcome.truncated.all()
