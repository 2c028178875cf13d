"""What every test gets: no account, cluster or outside server from the developer's environment."""

import os
import sys

import pytest

for name in list(os.environ):
    if name.startswith("WANDB_") or name in ("RAY_ADDRESS", "RAY_API_SERVER_ADDRESS"):
        del os.environ[name]
os.environ.update(
    WANDB_MODE="offline",
    WANDB_BASE_URL="http://127.0.0.1:9",
    WANDB_ERROR_REPORTING="false",
    OMP_NUM_THREADS="1",  # tests run side by side
    SDL_VIDEODRIVER="dummy",
    PYGAME_HIDE_SUPPORT_PROMPT="1",
)
if not os.environ.get("HUDDLE_TEST_GPU"):
    os.environ["CUDA_VISIBLE_DEVICES"] = ""


def pytest_collection_modifyitems(items):
    for item in items:
        if item.get_closest_marker("slow") and not os.environ.get("HUDDLE_SLOW_TESTS"):
            item.add_marker(pytest.mark.skip(reason="set HUDDLE_SLOW_TESTS=1"))


@pytest.fixture(scope="session")
def huddle_command():
    """The start of a command line that runs the `huddle` under test."""
    return [sys.executable, "-m", "huddle.cli"]
