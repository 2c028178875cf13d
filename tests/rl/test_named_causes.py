"""Mistakes whose message must name the setting behind them."""

from pathlib import Path

import pytest

from huddle.experiment.errors import InputError
from huddle.rl import train
from huddle.rl.config import load_config
from huddle.rl.loop import first_state
from huddle.rl.plan import make_plan

RELEASED = Path(__file__).parent / "released" / "format-1"


@pytest.mark.parametrize("preset", ["blocker", "crafting"])
def test_talk_without_an_exchange_is_refused(preset, tmp_path):
    with pytest.raises(InputError, match=r"Add model\.exchanges=1"):
        train(preset, ["model.talk=true"], out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_unfit_weights_name_the_game_settings_that_differ():
    config = load_config(RELEASED / "config.yaml", {"init_from": str(RELEASED), "env.n_agents": 5})
    with pytest.raises(InputError, match=r"env\.n_agents is the default there and 5 here"):
        first_state(*make_plan(config))


def test_a_colon_without_its_space_is_explained():
    with pytest.raises(InputError, match="space after each colon"):
        load_config("blocker", ["env.goals={0:[12,7]}"])
