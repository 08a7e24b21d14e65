"""Times a decoding step that adds one token to a key-value cache.

A donated cache may be updated in place. A lent cache, which is an ordinary input, must be copied.
"""

import statistics
from typing import Any

import numpy as np
import onnx
from turns import onnxruntime, open_session, ratio, take_turns

import tenon

HEADS, WIDTH = 8, 64


def step(op: str, tokens: int) -> tuple[onnx.ModelProto, dict[str, Any], list[str]]:
    """Returns the model, its inputs and the names of the caches. The last outputs update those."""
    random = np.random.default_rng(0)
    feeds: dict[str, Any] = {"k": random.standard_normal((1, HEADS, tokens, WIDTH), np.float32)}
    feeds["new"] = random.standard_normal((1, HEADS, 1, WIDTH), np.float32)
    outputs, caches = ["k2"], ["k"]
    if op == "TensorScatter":
        feeds["at"] = np.array([tokens - 1])
        node = "k2 = TensorScatter(k, new, at)"
    elif op == "ScatterND":
        feeds["at"] = np.array([[[[0, head, tokens - 1]] for head in range(HEADS)]])
        node = "k2 = ScatterND(k, at, new)"
    else:
        feeds |= {"v": feeds["k"] / 2, "new": feeds["new"].reshape(1, 1, -1)}
        feeds |= {"last": np.array([tokens - 1], np.int32), "total": np.array(tokens, np.int32)}
        outputs, caches = ["y", "k2", "v2"], ["k", "v"]
        node = f"""y, k2, v2 = com.microsoft.{op} <num_heads = {HEADS}, kv_num_heads = {HEADS}>
            (new, new, new, k, v, last, total)"""
    header = '<ir_version: 10, opset_import: ["" : 24, "com.microsoft" : 1]>'
    model = onnx.parser.parse_model(f"{header} step () => () {{ {node} }}")
    for name, value in feeds.items():
        element = onnx.helper.np_dtype_to_tensor_dtype(value.dtype)
        model.graph.input.append(onnx.helper.make_tensor_value_info(name, element, value.shape))
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in outputs)
    return model, feeds, caches


def measure(op: str, tokens: int) -> None:
    model, feeds, caches = step(op, tokens)
    ours, theirs = open_session(tenon, model), open_session(onnxruntime(), model)
    held = feeds | {name: ours.upload(name, feeds[name]) for name in caches}
    kept = [f"{name}2" for name in caches]

    def donate() -> None:
        outputs = ours.run(None, held, keep_on_device=kept, donate=caches)
        held.update(zip(caches, outputs[-len(caches) :], strict=True))

    times = take_turns([donate, lambda: ours.run(None, feeds), lambda: theirs.run(None, feeds)])
    expected = theirs.run(kept, feeds)
    for name, wanted in zip(caches, expected, strict=True):
        np.testing.assert_array_equal(held[name].numpy(), wanted)
    figures = " | ".join(f"{1e6 * statistics.median(each):7.1f}" for each in times)
    print(f"{op:19} | {tokens:6} | {figures} | {ratio(times[2], times[0]):.1f}")


if __name__ == "__main__":
    print("Operator, tokens; microseconds donated, lent, and on ONNX Runtime; that over donated")
    for operator in ("GroupQueryAttention", "TensorScatter", "ScatterND"):
        for length in (128, 2048):
            measure(operator, length)
