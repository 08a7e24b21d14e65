"""The example for Ray Data, on a local Ray. Run by `tools/dev test-clients`."""

import runpy
from pathlib import Path

import numpy as np
import ray

import tenon

EXAMPLE = Path(__file__).parents[2] / "examples/ray_data/score.py"


def test_two_workers_score_as_one_session_does(monkeypatch):
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    example = runpy.run_path(str(EXAMPLE))
    images = np.random.default_rng(0).uniform(0, 16, (2000, 8, 8)).astype(np.float32)
    with ray.init(
        address="local", num_cpus=3, include_dashboard=False, _node_ip_address="127.0.0.1"
    ):
        ray.data.DataContext.get_current().wait_for_min_actors_s = 120
        data = ray.data.from_items([{"id": i, "pixels": image} for i, image in enumerate(images)])
        rows = sorted(example["score"](data, workers=2).take_all(), key=lambda row: row["id"])
    (expected,) = tenon.InferenceSession(example["MODEL"]).run(None, {"pixels": images})
    assert [row["digit"] for row in rows] == expected.argmax(axis=1).tolist()
    assert len({row["worker"] for row in rows}) == 2
