import tomllib
from pathlib import Path

from packaging.requirements import Requirement

ROOT = Path(__file__).parent.parent
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())


def test_the_wheel_lists_every_package():
    listed = set(PROJECT["tool"]["setuptools"]["packages"])
    tops = {file.parent for file in ROOT.glob("*/__init__.py")} - {ROOT / "tests", ROOT / "benchmarks"}
    folders = {file.parent.relative_to(ROOT) for top in tops for file in top.rglob("*.py")}
    assert listed == {".".join(["huddle", *folder.parts]) for folder in folders}


def test_every_dependency_has_a_tested_version_within_its_range():
    lines = [line for line in (ROOT / "requirements.txt").read_text().splitlines() if line[:1].isalpha()]
    pins = {pin.name: str(pin.specifier).removeprefix("==") for pin in map(Requirement, lines)}
    extras = [
        item
        for name, items in PROJECT["project"]["optional-dependencies"].items()
        if name != "all"
        for item in items
    ]
    for needed in map(Requirement, PROJECT["project"]["dependencies"] + extras):
        assert pins[needed.name] in needed.specifier, needed
