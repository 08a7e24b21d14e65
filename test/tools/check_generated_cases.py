"""Checks the cases in a folder with ONNX's checker and reference. It needs ONNX 1.24, which knows
every opset that the conformance kit generates."""

import sys
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.reference import ReferenceEvaluator


def main(folder):
    compared = 0
    for case in sorted(folder.iterdir()):
        model = onnx.load(case / "model.onnx")
        onnx.checker.check_model(model, full_check=True)
        inputs, outputs = (
            {
                t.name: numpy_helper.to_array(t)
                for t in map(onnx.load_tensor, case.glob(f"*_0/{kind}*"))
            }
            for kind in ("input", "output")
        )
        # The reference is slow, fails on some scalars, and has only the newest of many operators.
        is_small = all(
            value.ndim and 0 < value.size < 2000 for value in [*inputs.values(), *outputs.values()]
        )
        # Its GatherElements refuses a negative axis, its LRN counts images in place of channels,
        # its ConvTranspose fails on most groups, and its recurrent layers only run forwards.
        # It lacks MaxRoiPool and the operators of other domains.
        faulty = {"MaxRoiPool", "GatherElements", "LRN", "ConvTranspose", "GRU", "LSTM", "RNN"}
        is_float = "_float32_" in case.name and faulty.isdisjoint(
            n.op_type for n in model.graph.node
        )
        is_standard = all(node.domain in ("", "ai.onnx.ml") for node in model.graph.node)
        if is_float and is_standard and model.opset_import[0].version >= 22 and is_small:
            expected = ReferenceEvaluator(model).run(list(outputs), inputs)
            for actual, wanted in zip(outputs.values(), expected, strict=True):
                assert actual.shape == wanted.shape
                atol = max(1e-4 * float(np.abs(np.float64(wanted)).max()), 1e-6)  # As in the kit.
                np.testing.assert_allclose(actual, wanted, rtol=0, atol=atol, err_msg=case.name)
            compared += 1
    assert compared > 150


if __name__ == "__main__":
    main(Path(sys.argv[1]))
