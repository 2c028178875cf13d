"""Combat, against cases worked out by hand, a plain version of its rules, and known scores."""

from dataclasses import dataclass

import numpy as np
import pytest

from huddle.experiment.errors import InputError
from huddle.pettingzoo_envs import combat_v0
from huddle.pettingzoo_envs.combat_units import COOLDOWN, HEALTH, STANDING
from huddle.pettingzoo_envs.random_stream import uniform

UP, DOWN, LEFT, RIGHT, STAY, ATTACK = range(6)
COPIES = 400  # of a case, so that every order of turns comes up
FAR = (14, 14)


def started(games, **settings):
    game = combat_v0.Combat(games, **settings)
    game.seed(np.arange(games, dtype=np.uint64))
    game.reset(np.ones(games, bool))
    return game


def arranged(fighters, bots, **settings):
    """Each unit is (row, column[, health[, cooldown]])."""
    game = started(COPIES, n_agents=len(fighters), **settings)
    for units, unit in zip(game.battles.units.swapaxes(0, 1), fighters + bots, strict=True):
        units[:, :STANDING] = (*unit, *(3, 0)[len(unit) - 2 :])
        units[:, STANDING] = units[:, HEALTH] > 0
    return game


def step(game, *actions):
    chosen = np.broadcast_to(actions if len(actions) > 1 else actions[0], game.batch.acts.shape)
    return game.step({"fighter": {"discrete": chosen[..., None]}})


def shares(game, unit, fields=slice(0, 2)):
    """How often each value of a unit's fields came up."""
    values, counts = np.unique(game.battles.units[:, unit, fields], axis=0, return_counts=True)
    return {tuple(value): count / COPIES for value, count in zip(values.tolist(), counts, strict=True)}


def test_a_duel_deals_a_point_every_second_step_and_the_first_to_fire_last_wins():
    game = arranged([(0, 0)], [(0, 1)])
    for health in (2, 2, 1, 1):
        outcome = step(game, ATTACK + 1)
        assert (game.battles.units[:, :, HEALTH] == health).all()
        assert not outcome.done.any() and not outcome.rewards.any()
    outcome = step(game, ATTACK + 1)
    won = outcome.metrics["success_rate"] == 1
    assert outcome.done.all() and outcome.terminated.all() and 0.4 < won.mean() < 0.6
    assert (outcome.metrics["loss_rate"] == ~won).all()
    np.testing.assert_allclose(outcome.rewards[:, 0], np.where(won, 0, -1.1))
    np.testing.assert_allclose(outcome.shaping[:, 0], np.where(won, 1.1, -0.05))


def test_a_shot_needs_a_reload_even_if_it_misses_but_not_if_it_is_at_a_team_mate():
    game = arranged([(0, 0), (0, 1), (5, 5)], [FAR, (5, 6, 0), FAR])
    step(game, ATTACK + 3, ATTACK + 0, ATTACK + 4)
    assert (game.battles.units[:, :3, COOLDOWN] == (1, 0, 1)).all()
    assert (game.battles.units[:, :, HEALTH] == (3, 3, 3, 3, 0, 3)).all()
    step(game, DOWN, STAY, ATTACK + 3)  # it may move while it reloads, and a void attack costs nothing
    assert shares(game, 0) == {(1, 0): 1} and not game.battles.units[:, :, COOLDOWN].any()


def test_walls_and_the_living_block_but_the_fallen_do_not():
    game = arranged([(0, 0), (0, 1), (5, 5)], [FAR, (5, 6, 0), FAR])
    step(game, UP, LEFT, RIGHT)
    assert (game.batch.positions == [(0, 0), (0, 1), (5, 6)]).all()
    step(game, RIGHT, RIGHT, STAY)  # the first gets through only if the second has moved already
    assert shares(game, 0) == pytest.approx({(0, 0): 0.5, (0, 1): 0.5}, abs=0.08)


def test_a_fallen_bot_still_guides_the_others():
    game = arranged([(5, 5), (0, 14)], [(7, 9), (4, 4, 0)])
    step(game, STAY)
    assert shares(game, 2) == {(7, 8): 1}  # the longer way is across
    game = arranged([(5, 5), (0, 14)], [(9, 6), (4, 4, 0)])
    step(game, STAY)
    assert shares(game, 2) == pytest.approx({(9, 5): 0.25, (8, 6): 0.75}, abs=0.08)


def test_a_bot_waits_while_its_nearest_enemy_is_unseen_and_sees_further_with_the_fighters():
    places = [(5, 5), (12, 12)], [(5, 7), (12, 13, 0)]
    for vision, place in ((1, (5, 7)), (2, (5, 6))):
        step(game := arranged(*places, vision=vision), STAY)
        assert shares(game, 2) == {place: 1}


def test_a_bot_wastes_no_shot_on_a_fighter_that_has_no_health_left():
    game = arranged([(5, 5, 1), (6, 6)], [(5, 6), (6, 5)])
    step(game, STAY)
    assert (game.battles.units[:, :2, HEALTH] == (0, 2)).all()


def test_a_fallen_fighter_is_blind_and_silent_but_shares_the_draw():
    game = arranged([(5, 5, 1), (0, 0)], [(5, 6, 2), FAR], max_steps=2)
    assert not step(game, STAY).terminated.any()
    view = game.view()
    assert (view.acts == (False, True)).all() and (view.talks == view.acts).all() and view.alive.all()
    assert not game.batch.observations[:, 0].any()
    outcome = step(game, STAY)
    assert outcome.terminated.all() and not outcome.truncated.any() and outcome.metrics["draw_rate"].all()
    np.testing.assert_allclose(outcome.rewards, -1.5)


def test_closing_up_is_shaped_and_never_paid():
    game = arranged([(0, 0), (0, 4)], [FAR, FAR], together_bonus=0.2)
    outcome = step(game, RIGHT, LEFT)  # each is now 1 from the centre, not 2
    np.testing.assert_allclose(outcome.shaping, 0.2)
    assert not outcome.rewards.any()


@pytest.mark.parametrize(("spawn", "reach"), [(None, 10), (5, 4)])
def test_a_team_starts_within_its_square(spawn, reach):
    places = started(2_000, spawn=spawn).battles.units[:, :, :2].reshape(-1, 5, 2)
    assert np.ptp(places, axis=1).max() == reach and (places.min(), places.max()) == (0, 14)


@dataclass
class Unit:
    id: int
    is_bot: bool
    row: int
    column: int
    health: int = 3
    cooldown: int = 0
    dead: bool = False

    def gap(self, other):
        return max(abs(self.row - other.row), abs(self.column - other.column))


class PlainBattle:
    """The rules as docs/combat.md gives them. Only the starting places and dice are the game's."""

    def __init__(self, game, b):
        self.settings, self.stream = game.settings, game.batch.streams[b].copy()
        n, places = game.settings.n_agents, game.battles.units[b, :, :2].tolist()
        self.units = [Unit(number, number >= n, *place) for number, place in enumerate(places)]
        self.fighters, self.bots, self.steps = self.units[:n], self.units[n:], 0

    def bot_action(self, bot):
        if not (targets := [unit for unit in self.fighters if unit.health > 0]):
            return STAY
        target = min(targets, key=bot.gap)
        if bot.gap(target) <= 1 and bot.cooldown == 0:
            return ATTACK + target.id
        if all(other.gap(target) > self.settings.vision for other in self.bots):
            return STAY
        chance = abs(target.column - bot.column) / bot.gap(target) if bot.gap(target) else 1
        if uniform(self.stream) < chance:
            return RIGHT if target.column > bot.column else LEFT
        return DOWN if target.row > bot.row else UP

    def act(self, unit, action):
        if action < STAY:
            place = (
                unit.row + (action == DOWN) - (action == UP),
                unit.column + (action == RIGHT) - (action == LEFT),
            )
            taken = [(other.row, other.column) for other in self.units if not other.dead]
            if place not in taken and all(0 <= part < self.settings.size for part in place):
                unit.row, unit.column = place
        elif action >= ATTACK and unit.cooldown == 0 and self.units[action - ATTACK].is_bot != unit.is_bot:
            unit.cooldown, target = 2, self.units[action - ATTACK]
            target.health -= unit.gap(target) <= 1
        unit.cooldown = max(unit.cooldown - 1, 0)

    def step(self, actions):
        """The reward, or None while the battle goes on."""
        order = []
        for unit in self.units:
            order.append(unit)
            place = int(uniform(self.stream) * len(order))
            order[place], order[-1] = order[-1], order[place]
        for unit in order:
            unit.dead = unit.health <= 0
            if not unit.dead:
                self.act(unit, self.bot_action(unit) if unit.is_bot else actions[unit.id])
        for unit in self.units:
            unit.dead = unit.health <= 0
        self.steps += 1
        if all(bot.dead for bot in self.bots):
            return 0
        if all(fighter.dead for fighter in self.fighters) or self.steps == self.settings.max_steps:
            return -1 - 0.1 * sum(bot.health for bot in self.bots if not bot.dead)
        return None

    def sight(self, me):
        """The observation and the mask, from nothing but the fighter's own window."""
        size, vision, n = self.settings.size, self.settings.vision, len(self.fighters)
        seen = [unit for unit in self.units if unit is not me and not unit.dead and me.gap(unit) <= vision]

        def unary(count, length=3):
            return [count > bit for bit in range(length)]

        bits = unary(me.row, size - 1) + unary(me.column, size - 1) + [me.id == i for i in range(n)]
        bits += [*unary(me.health), me.cooldown == 0]
        for row in range(me.row - vision, me.row + vision + 1):
            for column in range(me.column - vision, me.column + vision + 1):
                here = [unit for unit in seen if (unit.row, unit.column) == (row, column)]
                bits.append(not (0 <= row < size and 0 <= column < size))
                for team in ([u for u in here if not u.is_bot], [u for u in here if u.is_bot]):
                    bits += [bool(team), any(unit.cooldown == 0 for unit in team)]
                bits += unary(max((unit.health for unit in here), default=0))
        for bot in self.bots:
            bits += [me.gap(bot) <= 1, bot.cooldown == 0, *unary(bot.health)] if bot in seen else [0] * 5
        may_fire = not me.dead and me.cooldown == 0
        attacks = [may_fire and (bot in seen or not self.settings.mask_unseen) for bot in self.bots]
        return [bit and not me.dead for bit in bits], [True] * 5 + [False] * n + attacks


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"n_agents": 2, "size": 3},
        {"n_agents": 10, "size": 7, "vision": 2, "spawn": 5, "mask_unseen": True},
    ],
    ids=str,
)
def test_random_play_follows_the_plain_rules(settings):
    game, random = started(12, **settings), np.random.default_rng(0)
    n, battles, ends = game.settings.n_agents, [PlainBattle(game, b) for b in range(12)], 0
    for _ in range(45):
        for b, battle in enumerate(battles):
            bits, masks = zip(*map(battle.sight, battle.fighters), strict=True)
            assert (game.batch.observations[b] == bits).all()
            assert (game.view().action_masks["fighter"][b] == masks).all()
        actions = random.integers(5 + 2 * n, size=(12, n))
        outcome = step(game, actions)
        for b, battle in enumerate(battles):
            reward = battle.step(actions[b])
            expected = [[unit.row, unit.column, max(unit.health, 0), unit.cooldown] for unit in battle.units]
            assert game.battles.units[b, :, :STANDING].tolist() == expected
            assert outcome.done[b] == (reward is not None) and outcome.rewards[b] == pytest.approx(
                reward or 0
            )
        game.reset(outcome.done)
        for b in outcome.done.nonzero()[0]:
            battles[b], ends = PlainBattle(game, b), ends + 1
    assert ends >= 12


def at_random(game, random):
    return random.integers(15, size=(game.games, 5))


def stand_and_shoot(game, _random):
    seen = game.batch.observations[:, :, -23::5]  # each bot's first bit of health
    return np.where(seen.any(2), ATTACK + 5 + seen.argmax(2), STAY)


@pytest.mark.parametrize(
    ("policy", "wins", "draws", "reward"),
    [(at_random, 0, 0.968, -2.461), (stand_and_shoot, 0.0045, 0.9945, -2.341)],
)
def test_simple_teams_score_as_in_an_independent_simulation(policy, wins, draws, reward):
    game, random, results = started(10_000), np.random.default_rng(0), np.full((3, 10_000), np.nan)
    for _ in range(40):
        outcome = step(game, policy(game, random))
        ended = outcome.done & np.isnan(results[0])
        figures = outcome.metrics["success_rate"], outcome.metrics["draw_rate"], outcome.rewards[:, 0]
        results[:, ended] = np.array(figures)[:, ended]
    errors = results.std(1) / 100
    assert (abs(results.mean(1) - (wins, draws, reward)) <= 3.5 * errors + 0.0005).all()


def test_the_state_and_the_masks_reach_pettingzoo():
    env = combat_v0.parallel_env()
    observations, infos = env.reset(seed=0)
    assert observations["fighter_0"].shape == (134,) and env.state().shape == (76,)
    assert env.state()[-4:].tolist() == [1, 1, 1, 1]  # both teams are whole
    assert infos["fighter_0"]["action_mask"].tolist() == [1] * 5 + [0] * 5 + [1] * 5
    assert "action_mask" not in combat_v0.parallel_env(masks=False).reset()[1]["fighter_0"]


def test_the_arena_is_the_published_one_up_to_ten_a_side_and_then_grows():
    sizes = [combat_v0.Combat(1, n_agents=n).settings for n in (3, 10, 40)]
    assert [(s.size, s.spawn, s.max_steps) for s in sizes] == [(15, 11, 40), (15, 11, 40), (30, 23, 80)]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"spawn": 4}, "odd"),
        ({"n_agents": 501}, "500"),
        ({"masks": False, "mask_unseen": True}, "masks=true"),
    ],
)
def test_bad_combat_settings_are_named(settings, message):
    with pytest.raises(InputError, match=message):
        combat_v0.Combat(1, **settings)


def tactics(fighters, bots):
    """The tactical state after a step in which the fighters stay: a row for each unit, and the summary."""
    game = arranged(fighters, bots, tactical_state=True)
    step(game, 4)
    state = game.battles.state[0]
    return state[:-8].reshape(-1, 14), state[-8:]


def test_the_tactical_state_ranks_by_danger_and_counts_neighbours():
    units, summary = tactics([(0, 0), (0, 1, 2)], [(7, 7, 0), (2, 3, 1)])
    # The wounded fighter is 2 cells from the bot, and the other 3. The fallen bot comes last, as zeros.
    assert units[0] == pytest.approx([1, 2 / 3, 0, 0, 1 / 2, 0.4, 0.1, 1.3, 1, 1, 0, 0, 1, 0])
    assert units[1] == pytest.approx([1, 1, 0, 0, 1 / 3, 0.5, 0.1, 1.4, 1, 1, 0, 0, 0, 1])
    assert units[2] == pytest.approx([1, 1 / 3, 0, 0, 1 / 2, 0.4, 0.9, 0.9, 0, 0, 0, 0, 1, 1])
    assert not units[3].any()
    assert summary == pytest.approx([1 / 40, 0.1, 5 / 6, 1 / 6, 1, 0.5, 0, 0])


def test_the_tactical_state_shows_who_stands_by_a_fallen_bot():
    units, summary = tactics([(0, 0), (14, 14)], [(1, 1, 0), (0, 5)])
    assert units[:, 3].tolist() == [1, 0, 1, 0] and summary[-2:].tolist() == [1, 1]


def test_mirrored_battles_have_one_tactical_state():
    sides = [(0, 0), (3, 1, 2), (9, 4)], [(5, 3, 1), (12, 12), (7, 9, 2)]
    mirrored = [[(column, 14 - row, *rest) for row, column, *rest in side[::-1]] for side in sides]
    for one, other in zip(tactics(*sides), tactics(*mirrored), strict=True):
        np.testing.assert_allclose(one, other, atol=1e-6)
