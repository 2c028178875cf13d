from pathlib import Path

import pytest
from typer.testing import CliRunner

from huddle.cli.main import app

FILES = sorted((Path(__file__).parents[2] / "benchmarks" / "sweeps").glob("*.yaml"))


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.stem)
def test_each_tables_sweep_passes_its_checks(file):
    result = CliRunner().invoke(app, ["sweep", str(file), "--check"])
    assert result.exit_code == 0, result.output
