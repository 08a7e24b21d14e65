"""The pools, on every instruction set."""

import numpy as np
import pytest
from windows import attributes, taps

from harness import ISAS, build, check, noise

CASES = {
    "3x3 strided": ((2, 35, 13, 30), [3, 3], {"strides": [2, 2], "pads": [1, 1, 1, 1]}),
    "uneven": ((1, 16, 7, 9), [2, 4], {"pads": [1, 0, 0, 3]}),
    "dilated": ((1, 3, 9, 19), [2, 3], {"dilations": [3, 2], "pads": [1, 1, 1, 1]}),
    "1-D": ((2, 5, 33), [4], {"strides": [3]}),
    "3-D": ((1, 9, 4, 5, 6), [2, 2, 3], {"pads": [1, 0, 1, 0, 1, 1]}),
}


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("case", CASES)
def test_pools(case, isa):
    shape, kernel, window = CASES[case]
    feeds = {"x": noise(*shape)}
    seen = np.stack([values for _, values in taps(feeds["x"], kernel, np.nan, **window)])
    for op, extra, expected in [
        ("MaxPool", {}, np.nanmax(seen, 0)),
        ("AveragePool", {}, np.nanmean(seen, 0)),
        ("AveragePool", {"count_include_pad": 1}, np.nansum(seen, 0) / len(seen)),
    ]:
        node = f"y = {op} {attributes(kernel_shape=kernel, **window, **extra)} (x)"
        check(build(node, feeds, opset=19), feeds, [expected], isa=isa)


@pytest.mark.parametrize(
    ("window", "expected"),
    [
        # The last window hangs over the padding's end, and that part is not counted.
        ("strides = [3], pads = [1, 1], ceil_mode = 1", [3 / 3, 12 / 3, 6 / 2]),
        ('strides = [1], auto_pad = "SAME_LOWER"', [3 / 3, 6 / 3, 9 / 3, 12 / 3, 15 / 3, 11 / 3]),
    ],
)
def test_average_counts_padding_at_both_ends_and_no_further(window, expected):
    feeds = {"x": np.float32([[[1, 2, 3, 4, 5, 6]]])}
    node = f"y = AveragePool <kernel_shape = [3], count_include_pad = 1, {window}> (x)"
    check(build(node, feeds), feeds, [[[expected]]])
