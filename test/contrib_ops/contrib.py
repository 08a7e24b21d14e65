"""What the tests of com.microsoft share: running one node, and the formulas of attention."""

import math

import numpy as np
import pytest

import tenon
from harness import build, check, session


def model_of(node, operands, outputs, domain="com.microsoft.", **options):
    """Each letter of `outputs` names one, and _ leaves one out."""
    text = f"{', '.join(name.strip('_') for name in outputs)} = {domain}{node}"
    return build(text, operands, outputs=outputs.replace("_", ""), **options)


def run(node, operands, expected, outputs="y", domain="com.microsoft.", opset=18, **options):
    """Checks a node whose inputs have fixed sizes, and then free ones."""
    operands = {name: np.asarray(value) for name, value in operands.items()}
    for free in False, True:
        model = model_of(node, operands, outputs, domain, opset=opset, free=free)
        check(model, operands, expected, **options)


def refused(node, operands, message, outputs="y", domain="com.microsoft."):
    operands = {name: np.asarray(value) for name, value in operands.items()}
    with pytest.raises(tenon.Error, match=message):
        session(model_of(node, operands, outputs, domain, free=True)).run(None, operands)


def split(x, heads):
    return x.reshape(*x.shape[:2], heads, -1).swapaxes(1, 2)


def attend(q, k, v, sees=True, bias=0.0, cap=0.0):
    """From [batch, heads, positions, width] to [batch, positions, heads * width]."""
    k, v = (np.float64(x).repeat(q.shape[1] // x.shape[1], axis=1) for x in (k, v))
    scores = q @ k.swapaxes(2, 3) / math.sqrt(q.shape[3])
    weights = np.exp((cap * np.tanh(scores / cap) if cap else scores) + bias) * sees
    y = (weights / weights.sum(-1, keepdims=True) @ v).swapaxes(1, 2)
    return y.reshape(*y.shape[:2], -1)


def rotate(x, cos, sin, interleaved=False):
    """The tables are [batch, positions, pairs]."""
    pairs, y = cos.shape[-1], x.copy()
    a, b = np.s_[: 2 * pairs : 2], np.s_[1 : 2 * pairs : 2]
    if not interleaved:
        a, b = np.s_[:pairs], np.s_[pairs : 2 * pairs]
    y[..., a] = x[..., a] * cos[:, None] - x[..., b] * sin[:, None]
    y[..., b] = x[..., a] * sin[:, None] + x[..., b] * cos[:, None]
    return y
