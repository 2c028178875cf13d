from pathlib import Path

import pytest
from typer.testing import CliRunner

from huddle.cli.main import app

ROOT = Path(__file__).parents[2]
TOYS = ROOT / "tests" / "toy_games.py"


def check(*arguments):
    return CliRunner().invoke(app, ["check-env", *map(str, arguments)])


@pytest.mark.parametrize(
    "arguments",
    [
        ["traffic_junction", "env.level=easy"],
        ["mpe/simple_speaker_listener-v4", "max_cycles=5"],
        [ROOT / "examples" / "own_game.py"],
        [f"{TOYS}:ComeAndGo"],
        [f"{TOYS}:Masked"],
        [f"{TOYS}:Sees", "space=dict"],
        [f"{TOYS}:Toy", "env.wrappers=[{name: frame_stack_v1, stack_size: 2}]"],
    ],
)
def test_sound_games_pass_without_a_finding(arguments):
    result = check(*arguments)
    assert result.exit_code == 0, result.output
    assert "ready to train" in result.output
    assert "Fix:" not in result.output


@pytest.mark.parametrize(
    ("fault", "status", "finding"),
    [
        ("nan", 2, "Error: Agent 'b' at step 3: its observation holds NaN"),
        ("shape", 2, "Error: Agent 'b' at step 3: its observation has shape"),
        ("mask", 2, "Error: Agent 'b' at step 3: its action mask allows no action"),
        ("stranger", 2, "Error: Agent 'c' is not among"),
        ("old_api", 2, "Error: At step 3"),
        ("unseeded", 2, "Error: Two episodes with the same seed and actions differ at step 3"),
        ("remembers", 0, "Warning: An episode depends on those before it"),
        ("dtype", 0, "Warning: Agent 'b' at step 3: its observation is float64"),
        ("bounds", 0, "Warning: Agent 'b' at step 3: its observation spans 7 to 7"),
        ("vanishes", 0, "Warning: Agent 'b' at step 3: it left env.agents with neither flag"),
        ("lingers", 0, "Warning: Agent 'b' at step 3: it has ended but is still in env.agents"),
    ],
)
def test_each_finding_comes_with_a_fix(fault, status, finding):
    result = check(f"{TOYS}:Faulty", f"fault={fault}")
    assert result.exit_code == status
    assert result.output.split(finding)[1].splitlines()[1].startswith("  Fix: ")


def test_a_game_that_never_ends_is_given_up():
    result = check(f"{TOYS}:Endless", "--max-steps", 20)
    assert result.exit_code == 0
    assert "still going after 20 steps" in result.output


def test_the_games_own_exception_passes_through():
    assert isinstance(check(f"{TOYS}:Faulty", "fault=raises").exception, ZeroDivisionError)
