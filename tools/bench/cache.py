"""Times a decoding step that adds one token to a key-value cache.

A donated cache may be updated in place. A lent cache, which is an ordinary input, must be copied.
Then this times one token's attention, with one and with several query heads for each head of keys.
"""

import statistics
from functools import partial
from typing import Any

import numpy as np
import onnx
from turns import onnxruntime, open_session, ratio, take_turns

import tenon

HEADS, WIDTH = 8, 64
GROWING = ("Concat", "Attention")


def step(op: str, tokens: int) -> tuple[onnx.ModelProto, dict[str, Any], list[str]]:
    """Returns the model, its inputs and the names of the caches. The last outputs update those."""
    random = np.random.default_rng(0)
    feeds: dict[str, Any] = {"k": random.standard_normal((1, HEADS, tokens, WIDTH), np.float32)}
    feeds["new"] = random.standard_normal((1, HEADS, 1, WIDTH), np.float32)
    outputs, caches = ["k2"], ["k"]
    if op == "TensorScatter":
        feeds["at"] = np.array([tokens - 1])
        node = "k2 = TensorScatter(k, new, at)"
    elif op == "Concat":
        node = "k2 = Concat <axis = 2> (k, new)"
    elif op == "Attention":
        feeds["v"] = feeds["k"] / 2
        outputs, caches = ["y", "k2", "v2"], ["k", "v"]
        node = "y, k2, v2 = Attention(new, new, new, , k, v)"
    elif op == "ScatterND":
        feeds["at"] = np.array([[[[0, head, tokens - 1]] for head in range(HEADS)]])
        node = "k2 = ScatterND(k, at, new)"
    else:
        feeds |= {"v": feeds["k"] / 2, "new": feeds["new"].reshape(1, 1, -1)}
        feeds |= {"last": np.array([tokens - 1], np.int32), "total": np.array(tokens, np.int32)}
        outputs, caches = ["y", "k2", "v2"], ["k", "v"]
        node = f"""y, k2, v2 = com.microsoft.{op} <num_heads = {HEADS}, kv_num_heads = {HEADS}>
            (new, new, new, k, v, last, total)"""
    return model_of(node, feeds, outputs), feeds, caches


def model_of(node: str, feeds: dict[str, Any], outputs: list[str]) -> onnx.ModelProto:
    header = '<ir_version: 10, opset_import: ["" : 24, "com.microsoft" : 1]>'
    model = onnx.parser.parse_model(f"{header} step () => () {{ {node} }}")
    for name, value in feeds.items():
        element = onnx.helper.np_dtype_to_tensor_dtype(value.dtype)
        free = [None] * value.ndim
        model.graph.input.append(onnx.helper.make_tensor_value_info(name, element, free))
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in outputs)
    return model


def measure(op: str, tokens: int) -> None:
    model, feeds, caches = step(op, tokens)
    ours, theirs = open_session(tenon, model), open_session(onnxruntime(), model)
    held = feeds | {name: ours.upload(name, feeds[name]) for name in caches}
    kept = [f"{name}2" for name in caches]

    def donate() -> None:
        outputs = ours.run(None, held, keep_on_device=kept, donate=caches)
        held.update(zip(caches, outputs[-len(caches) :], strict=True))

    def donate_while_growing() -> None:
        """Once the cache has grown by an eighth, this starts again, which the median leaves out."""
        if held["k"].shape[2] > tokens * 9 // 8:
            held.update({name: ours.upload(name, feeds[name]) for name in caches})
        donate()

    donate()
    for name, wanted in zip(caches, theirs.run(kept, feeds), strict=True):
        np.testing.assert_array_equal(held[name].numpy(), wanted)
    donated = donate_while_growing if op in GROWING else donate
    times = take_turns([donated, lambda: ours.run(None, feeds), lambda: theirs.run(None, feeds)])
    figures = " | ".join(f"{1e6 * statistics.median(each):7.1f}" for each in times)
    print(f"{op:19} | {tokens:6} | {figures} | {ratio(times[2], times[0]):.1f}")


def measure_groups(keys: int) -> None:
    random = np.random.default_rng(0)
    k, v = random.standard_normal((2, 1, 2, keys, WIDTH), np.float32)
    groups = (1, 3, 7, 16)
    works = []
    for group in groups:
        feeds = {"q": random.standard_normal((1, 2 * group, 1, WIDTH), np.float32), "k": k, "v": v}
        session = open_session(tenon, model_of("y = Attention(q, k, v)", feeds, ["y"]))
        works.append(partial(session.run, None, feeds))
    times = take_turns(works)
    for group, own in zip(groups, times, strict=True):
        print(f"{group:2} | {1e6 * statistics.median(own):7.1f} | {ratio(own, times[0]):.1f}")


if __name__ == "__main__":
    print("Operator, tokens; microseconds donated, lent, and on ONNX Runtime; that over donated")
    for operator in (*GROWING, "GroupQueryAttention", "TensorScatter", "ScatterND"):
        for length in (128, 2048):
            measure(operator, length)
    print("\nQuery heads for each of 2 heads of 4,096 keys; microseconds; that over the first")
    measure_groups(4096)
