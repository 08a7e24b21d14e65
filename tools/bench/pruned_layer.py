"""Times one pruned layer beside Tenon's dense product and ONNX Runtime, on one thread."""

import argparse
import itertools
import statistics
import sys
from functools import partial

import numpy as np
import onnx
from turns import onnxruntime, open_session, ratio, take_turns

import tenon


def layer(options: argparse.Namespace, block: str, zeros: float, rows: int) -> onnx.ModelProto:
    """Returns a MatMul with `zeros` percent of its blocks zeroed. "4x1" is 4 outputs by 1 input."""
    height, width = map(int, block.split("x"))
    random = np.random.default_rng(0)
    kept = random.random((options.depth // width, options.outputs // height)) >= zeros / 100
    mask = kept.repeat(width, axis=0).repeat(height, axis=1)
    weights = random.standard_normal(mask.shape, np.float32) * mask
    size = "rows" if options.free else rows
    model = onnx.parser.parse_model(f"""<ir_version: 10, opset_import: ["" : 21]>
        layer (float[{size}, {len(mask)}] x) => (float[{size}, ?] y) {{ y = MatMul(x, w) }}""")
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
    return model


def measure(options: argparse.Namespace, block: str, zeros: float, rows: int) -> list[str]:
    model = layer(options, block, zeros, rows)
    isa = {"isa": options.isa} if options.isa else {}
    sessions = [
        open_session(tenon, model, [("cpu", isa)]),
        open_session(tenon, model, [("cpu", isa | {"sparse": "off"})]),
        open_session(onnxruntime(), model),
    ]
    depth = model.graph.initializer[0].dims[0]
    feeds = {"x": np.random.default_rng(1).standard_normal((rows, depth), np.float32)}
    runs = [partial(session.run, None, feeds) for session in sessions]
    (actual,), (expected,) = runs[0](), runs[2]()
    if np.abs(actual - expected).max() > 1e-4 * np.abs(expected).max():
        sys.exit(f"the results differ for {block} blocks, {zeros}% zeros and {rows} rows")
    planned, *others = take_turns(runs)
    return [
        f"{min(ratio(other, planned) for other in others):5.2f}",
        f"{1e6 * statistics.median(planned):5.0f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/dev bench-sparse", description=__doc__)
    parser.add_argument("--blocks", nargs="+", default=["1x1", "4x1", "1x4", "16x16"])
    parser.add_argument("--zeros", nargs="+", type=float, default=[50, 70, 80, 90, 95])
    parser.add_argument("--rows", nargs="+", type=int, default=[1, 4, 16, 128])
    parser.add_argument("--depth", type=int, default=768)
    parser.add_argument("--outputs", type=int, default=3072)
    parser.add_argument("--free", action="store_true", help="leave the row count to the run")
    parser.add_argument("--isa", help="for Tenon")
    options = parser.parse_args()
    print("Times as fast as the faster of the two others, and microseconds")
    print("blocks | zeros |", " | ".join(f"{rows:6} rows" for rows in options.rows))
    for block, zeros in itertools.product(options.blocks, options.zeros):
        cells = (" ".join(measure(options, block, zeros, rows)) for rows in options.rows)
        print(f"{block:6} | {zeros:4g}% |", " | ".join(cells), flush=True)


if __name__ == "__main__":
    main()
