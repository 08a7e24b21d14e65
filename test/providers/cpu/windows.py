"""Plain loops over sliding windows, as the oracle for convolutions and pools."""

import numpy as np


def taps(x, kernel, fill, strides=None, dilations=None, pads=None):
    """Yields each tap's position in the kernel, and what it sees in every window."""
    rank = len(kernel)
    strides, dilations, pads = (
        strides or [1] * rank,
        dilations or [1] * rank,
        pads or [0] * 2 * rank,
    )
    widths = [(0, 0), (0, 0), *zip(pads[:rank], pads[rank:], strict=True)]
    padded = np.pad(x.astype(np.float64), widths, constant_values=fill)
    for tap in np.ndindex(*kernel):
        axes = zip(tap, kernel, strides, dilations, padded.shape[2:], strict=True)
        window = (slice(t * d, size - (k - 1 - t) * d, s) for t, k, s, d, size in axes)
        yield tap, padded[:, :, *window]


def convolve(x, weights, bias=None, group=1, **window):
    total = 0
    for tap, seen in taps(x, weights.shape[2:], 0, **window):
        grouped = seen.reshape(len(x), group, weights.shape[1], *seen.shape[2:])
        matrix = weights[:, :, *tap].reshape(group, len(weights) // group, weights.shape[1])
        total = total + np.einsum("ngc...,gmc->ngm...", grouped, matrix, optimize=True)
    total = total.reshape(len(x), len(weights), *total.shape[3:])
    return total if bias is None else total + bias.reshape(-1, *[1] * (x.ndim - 2))


def attributes(**values):
    return "<" + ", ".join(f"{k} = {v}" for k, v in values.items()) + ">" if values else ""
