"""ConvTranspose, against a loop that adds up each tap."""

import numpy as np
import pytest
from windows import attributes

from harness import CPU_AND_DNNL, ISAS, build, check, noise


def spread(x, weights, strides, dilations, group):
    """The whole output, before any padding is cut from it."""
    kernel = weights.shape[2:]
    axes = list(zip(x.shape[2:], kernel, strides, dilations, strict=True))
    space = [(size - 1) * s + (k - 1) * d + 1 for size, k, s, d in axes]
    y = np.zeros((len(x), group, weights.shape[1], *space))
    grouped = x.reshape(len(x), group, x.shape[1] // group, *x.shape[2:])
    for tap in np.ndindex(*kernel):
        matrix = weights[:, :, *tap].reshape(group, len(weights) // group, weights.shape[1])
        places = [
            slice(t * d, t * d + (size - 1) * s + 1, s)
            for t, (size, _, s, d) in zip(tap, axes, strict=True)
        ]
        y[..., *places] += np.einsum("ngc...,gcm->ngm...", grouped, matrix)
    return y.reshape(len(x), -1, *space)


# Input shape, weight shape, attributes, and what is cut before and after on each axis.
CASES = {
    "doubling": ((2, 19, 5, 7), (19, 9, 2, 2), {"strides": [2, 2]}, [(0, 0), (0, 0)]),
    "padded": (
        (1, 4, 5, 6),
        (4, 3, 3, 4),
        {"strides": [2, 3], "pads": [1, 2, 0, 1], "output_padding": [1, 2]},
        [(1, -1), (2, -1)],
    ),
    "grouped": ((2, 6, 9), (6, 2, 3), {"group": 3, "dilations": [2]}, [(0, 0)]),
    "3-D": ((1, 2, 3, 2, 4), (2, 3, 2, 3, 1), {"strides": [1, 2, 3]}, [(0, 0)] * 3),
    "same upper": ((1, 2, 5), (2, 2, 3), {"strides": [2], "auto_pad": '"SAME_UPPER"'}, [(0, 1)]),
    "same lower": ((1, 2, 5), (2, 2, 3), {"strides": [2], "auto_pad": '"SAME_LOWER"'}, [(1, 0)]),
    "smaller output": ((1, 2, 5), (2, 2, 4), {"strides": [2], "output_shape": [9]}, [(2, 1)]),
    "padding past the taps": ((1, 2, 2), (2, 2, 9), {"pads": [7, 1]}, [(7, 1)]),
    "to one channel": ((1, 40, 3, 50), (40, 1, 2, 2), {"strides": [2, 2]}, [(0, 0)] * 2),
    "cropped": ((2, 5, 3, 220), (5, 33, 4, 4), {"strides": [2, 2], "pads": [1] * 4}, [(1, 1)] * 2),
    "overlap and add": ((1, 6, 5), (6, 1, 160), {"strides": [40], "pads": [3, 50]}, [(3, 50)]),
    **{
        f"{groups} groups of {size}": (
            (2, groups * size, 3, 19),
            (groups * size, size, 4, 3),
            {"group": groups, "strides": [2, 2], "pads": [1] * 4},
            [(1, 1)] * 2,
        )
        for groups, size in ((3, 1), (35, 1), (5, 4), (2, 19))
    },
    "no input channels": ((1, 0, 3), (0, 2, 2), {}, [(0, 0)]),
}


def convolve_transposed(case):
    """Returns the node, its input and constants, and its result."""
    shape, filters, given, cuts = CASES[case]
    x, w, ones = noise(*shape), noise(*filters), [1] * len(cuts)
    y = spread(
        x, w, given.get("strides", ones), given.get("dilations", ones), given.get("group", 1)
    )
    y = np.pad(y, [(0, 0), (0, 0), *((0, max(-after, 0)) for _, after in cuts)])
    y = y[..., *(slice(before, -after if after > 0 else None) for before, after in cuts)]
    bias = noise(y.shape[1])
    node = f"ConvTranspose {attributes(**given)} (x, w, b)"
    return node, x, {"w": w, "b": bias}, y + bias.reshape(-1, *ones)


@pytest.mark.parametrize(
    "provider", [*(("cpu", {"isa": isa}) for isa in ISAS), *CPU_AND_DNNL[1:]], ids=str
)
@pytest.mark.parametrize("case", CASES)
def test_conv_transpose(case, provider):
    node, x, constants, y = convolve_transposed(case)
    check(build(f"y = {node}", {"x": x}, constants), {"x": x}, [y], providers=[provider])


@pytest.mark.parametrize("case", CASES)
def test_a_residual_and_an_activation_follow(case):
    node, x, constants, y = convolve_transposed(case)
    feeds = {"x": x, "r": noise(*y.shape)}
    model = build(f"c = {node} s = Add(c, r) y = LeakyRelu(s)", feeds, constants)
    check(model, feeds, [np.maximum(y + feeds["r"], (y + feeds["r"]) / 100)])
