"""Small models with the operators of real ones, and the configs of the real ones."""

import numpy as np
import onnx

from harness import build, noise

FLOAT = '{"inputs": {"0": ["float"]}}'
INT64 = '{"inputs": {"0": ["int64_t"]}}'


def line(opset, floats, *others):
    return f"ai.onnx;{opset};" + ",".join([*(op + FLOAT for op in floats.split()), *others]) + "\n"


RESNET_CONFIG = line(20, "Add Conv Gemm MaxPool ReduceMean Relu", "Reshape")
MINILM_CONFIG = line(
    11,
    "Add Div Erf Gather MatMul Mul ReduceMean Softmax Sqrt Sub Transpose",
    *(op + INT64 for op in ["Concat", "Gather", "Slice"]),
    'Cast{"inputs": {"0": ["int64_t"]}, "outputs": {"0": ["float"]}}',
    'Pow{"inputs": {"0": ["float"], "1": ["float"]}}',
    "Reshape,Shape,Unsqueeze",
)


def save(model, feeds, folder):
    """Returns the arguments that run the model."""
    folder.mkdir(parents=True, exist_ok=True)
    onnx.save(model, folder / "model.onnx")
    arguments = [folder / "model.onnx"]
    for name, value in feeds.items():
        np.save(folder / f"{name}.npy", value)
        arguments += ["-i", f"{name}={folder / name}.npy"]
    return arguments


def convolutions():
    feeds = {"x": noise(1, 3, 33, 33)}
    constants = {
        "stem": noise(32, 3, 5, 5) / 8,
        "w": noise(32, 32, 3, 3) / 16,
        "depthwise": noise(32, 1, 3, 3) / 3,
        "b": noise(32),
        "space": [2, 3],
        "flat": [1, 32],
        "head": noise(10, 32),
    }
    nodes = """a = Conv(x, stem, b) r = Relu(a) p = MaxPool <kernel_shape = [3, 3]> (r)
        c = Conv <pads = [1, 1, 1, 1]> (p, w, b) s = Add(c, p) t = Relu(s)
        d = Conv <group = 32> (t, depthwise) m = ReduceMean(d, space) f = Reshape(m, flat)
        y = Gemm <transB = 1> (f, head)"""
    return build(nodes, feeds, constants, opset=20), feeds


def transformer():
    feeds = {
        "ids": np.int64([[3, 1, 4, 1, 5, 9, 2]]),
        "mask": np.int64([[0, 0, 0, 0, 0, -99, -99]]),
    }
    constants = {
        "table": noise(10, 24),
        "w": noise(24, 24) / 5,
        "gain": noise(24),
        "zero": [0],
        "two_axes": [2],
        "heads": [2, 12],
        "width": [24],
        "half": 0.5,
        "one": 1.0,
        "two": 2.0,
        "root2": 2**0.5,
    }
    nodes = """x = Gather(table, ids) size = Shape(x) lead = Slice(size, zero, two_axes)
        split = Concat <axis = 0> (lead, heads) whole = Concat <axis = 0> (lead, width)
        p = MatMul(x, w) h = Reshape(p, split)
        q = Transpose <perm = [0, 2, 1, 3]> (h) k = Transpose <perm = [0, 2, 3, 1]> (h)
        v = Transpose <perm = [0, 2, 1, 3]> (h)
        wide = Unsqueeze <axes = [1, 2]> (mask) bias = Cast <to = 1> (wide)
        qk = MatMul(q, k) scaled = Div(qk, two) masked = Add(scaled, bias)
        weights = Softmax <axis = 3> (masked) mixed = MatMul(weights, v)
        turned = Transpose <perm = [0, 2, 1, 3]> (mixed) joined = Reshape(turned, whole)
        m = ReduceMean <axes = [-1]> (joined) c = Sub(joined, m) square = Pow(c, two)
        variance = ReduceMean <axes = [-1]> (square) safe = Add(variance, half) d = Sqrt(safe)
        n = Div(c, d) normal = Mul(n, gain) u = MatMul(normal, w)
        z = Div(u, root2) e = Erf(z) g = Add(e, one) gated = Mul(u, g) y = Mul(gated, half)"""
    return build(nodes, feeds, constants, opset=11), feeds


def pruned():
    feeds = {"x": noise(37, 200)}
    constants = {
        "u": noise(200, 300) * (noise(200, 300, seed=1) > 1.7),
        "v": noise(300, 88) * (noise(300, 22) > 1.5).repeat(4, axis=1),
    }
    return build("m = MatMul(x, u) r = Relu(m) y = MatMul(r, v)", feeds, constants, opset=20), feeds
