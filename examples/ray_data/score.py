"""Scores a data set with Ray Data, on one session for each actor. Needs the package ray[data]."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import ray

import tenon

MODEL = Path(__file__).parent.parent / "digits" / "digits.onnx"


class Scorer:
    def __init__(self, session: tenon.InferenceSession) -> None:
        self.session = session  # Ray pickles the session with its model, so workers need no file.

    def __call__(self, batch: dict[str, Any]) -> dict[str, Any]:
        (probabilities,) = self.session.run(None, {"pixels": batch["pixels"]})
        digits = probabilities.argmax(axis=1)
        return {"id": batch["id"], "digit": digits, "worker": np.full(len(digits), os.getpid())}


def score(data: ray.data.Dataset, workers: int) -> ray.data.Dataset:
    # Ray gives each actor one processor.
    session = tenon.InferenceSession(MODEL, tenon.SessionOptions(intra_op_num_threads=1))
    actors = ray.data.ActorPoolStrategy(size=workers)
    return data.map_batches(Scorer, fn_constructor_args=[session], compute=actors, batch_size=64)


def main() -> None:
    images = np.random.default_rng(0).uniform(0, 16, (2000, 8, 8)).astype(np.float32)
    data = ray.data.from_items([{"id": i, "pixels": image} for i, image in enumerate(images)])
    print(score(data, workers=2).take(5))


if __name__ == "__main__":
    main()
