"""Checks whether a runtime's outputs agree with ONNX Runtime's."""

from pathlib import Path

import numpy as np

TOLERANCE = 1e-3  # Relative to the largest magnitude in the expected output.

# Quantization turns a last-bit difference into a whole step, so these models are judged by the
# cosine similarity of their first output.
LEAST_COSINE = {"smollm-q4": 0.999, "resnet18-qdq": 0.999, "minilm-int8": 0.98}
LEAST_COSINE |= {"smollm-qdq4": 0.999, "minilm-fp16": 0.9999}


def relative_error(actual_file: Path, expected_file: Path) -> float:
    """Returns the norm of the first outputs' difference over the norm of the expected one."""
    actual, expected = (
        np.load(file)["arr_0"].astype(float) for file in (actual_file, expected_file)
    )
    if actual.shape != expected.shape:
        return float("inf")
    return float(np.linalg.norm(actual - expected) / np.linalg.norm(expected))


def compare(model: str, actual_file: Path, expected_file: Path) -> tuple[bool, str]:
    """Returns whether the outputs in two .npz files agree, and a short text on how closely."""
    actual, expected = (list(np.load(file).values()) for file in (actual_file, expected_file))
    if [(a.dtype, a.shape) for a in actual] != [(e.dtype, e.shape) for e in expected]:
        return False, "other types or shapes"
    if model in LEAST_COSINE:
        a, e = actual[0].ravel().astype(float), expected[0].ravel().astype(float)
        cosine = a @ e / (np.linalg.norm(a) * np.linalg.norm(e))
        return bool(cosine >= LEAST_COSINE[model]), f"cosine {cosine:.4f}"
    errors = [0.0]
    for a, e in zip(actual, expected, strict=True):
        if np.array_equal(a, e):
            continue
        if e.dtype.kind != "f":
            return False, "other integers"
        errors.append(np.abs(a - e).max() / np.abs(e).max())
    worst = np.max(errors)
    return bool(worst <= TOLERANCE), f"{worst:.0e}"
