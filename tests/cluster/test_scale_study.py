import csv

import pytest
from PIL import Image
from sweep_support import huddle, lay_out, offline_runs

from huddle.cluster.sweeps.scale import run_scale
from huddle.experiment.errors import InputError


def test_each_policy_plays_at_each_size(tmp_path):
    lay_out(tmp_path)
    command = (
        "scale base.yaml env.crowding=1 wandb.project=tests --agents 7,2 --episodes 4 --parallel 2 --out out"
    )
    status, output = huddle(command, tmp_path)
    assert status == 0, output

    table = list(csv.DictReader((tmp_path / "out/scale.csv").read_text().splitlines()))
    scores = [
        [float(row[key]) for key in ("trained_agents", "evaluated_agents", "return_per_agent")]
        for row in table
    ]
    assert scores == [[2, 2, 3], [2, 7, 8], [7, 2, 3], [7, 7, 8]]
    for row, agents in ((table[0], 2), (table[3], 7)):
        assert float(row["agent_steps_per_second"]) == pytest.approx(
            agents * float(row["env_steps_per_second"])
        )
        assert 50 < float(row["peak_memory_mb"]) < 5000
    assert Image.open(tmp_path / "out/scale.png").format == "PNG"

    ((run, rows, exit_code),) = offline_runs(tmp_path / "out/summary")
    assert (run.run_group, exit_code) == ("out", 0)
    assert [(row["agents"], row["return_per_agent"]) for row in rows[:2]] == [(2, 3), (7, 8)]
    assert (rows[2]["table.nrows"], rows[3]["plot.format"]) == (4, "png")


@pytest.mark.parametrize(
    ("agents", "overrides", "message"),
    [
        ([5, 10**8], [], "n_agents"),
        ([5, 20], ["env.n_agents=3"], "env.n_agents is swept"),
        (list(range(1, 30)), [], "1 to 20 team sizes"),
    ],
)
def test_a_bad_study_is_refused_before_any_size_trains(tmp_path, agents, overrides, message):
    with pytest.raises(InputError, match=message):
        run_scale("traffic_junction", agents, overrides, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()
