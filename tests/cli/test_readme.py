"""The README's commands work as they are written."""

import shlex
from pathlib import Path

from typer.testing import CliRunner

from huddle.cli.main import app

ROOT = Path(__file__).parents[2]


def test_each_huddle_command_of_the_readme_runs(tmp_path, monkeypatch):
    lines = [line for line in (ROOT / "README.md").read_text().splitlines() if line.startswith("huddle ")]
    assert len(lines) >= 5
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    for line in lines:
        arguments = shlex.split(line, comments=True)[1:]
        result = CliRunner().invoke(app, arguments, catch_exceptions=False)
        assert result.exit_code == 0, f"{line}\n{result.stderr}"
        if "-o" in arguments:
            assert Path(arguments[arguments.index("-o") + 1]).exists()
        else:
            assert ("traffic_junction" if "list" in line else "success_rate") in result.stdout
