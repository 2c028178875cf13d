"""The README's commands work as they are written."""

import shlex
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_each_huddle_command_of_the_readme_runs(huddle_command, tmp_path):
    lines = [line for line in (ROOT / "README.md").read_text().splitlines() if line.startswith("huddle ")]
    assert len(lines) >= 5
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    for line in lines:
        command = [*huddle_command, *shlex.split(line, comments=True)[1:]]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=600)
        assert result.returncode == 0, f"{line}\n{result.stderr}"
        if " -o " in line:
            assert (tmp_path / command[command.index("-o") + 1]).exists()
        else:
            assert ("traffic_junction" if "list" in line else "success_rate") in result.stdout
