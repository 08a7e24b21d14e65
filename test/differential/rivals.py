"""The ways of running a case. Each must agree with cpu's baseline without the optimizer."""

import functools
import os

import numpy as np
from onnx import numpy_helper

import tenon
from differential.draft import MOST_TAME, open_session
from differential.rounding import all_values, distance, magnitudes, spreads, with_wide_sums
from harness import ISAS

# Of each element's magnitude, besides what rounding explains.
TOLERANCE = 1e-5


def onnxruntime(model):
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime as peer

    options = peer.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    options.enable_mem_reuse = False  # It takes dimensions of one name to be equal.
    options.graph_optimization_level = peer.GraphOptimizationLevel.ORT_DISABLE_ALL
    return peer.InferenceSession(with_wide_sums(model).SerializeToString(), options)


def way(*arguments, **options):
    return lambda model: open_session(model, *arguments, **options)


RIVALS = {isa: way(isa=isa) for isa in ISAS} | {
    "unoptimized": way(optimize=False),
    "threads": way(threads=3),
    "blas": way("blas"),
    "dnnl": way("dnnl"),
    "opencl": way("opencl"),
    "onnxruntime": onnxruntime,
}


class Reference:
    """What one set of inputs should give."""

    def __init__(self, model, feeds):
        self.model, self.feeds = model, feeds
        try:
            self.outputs = open_session(model, optimize=False, isa="baseline").run(None, feeds)
        except tenon.Error:
            self.outputs = None

    @functools.cached_property
    def spreads(self):
        return spreads(self.model, self.feeds)

    @functools.cached_property
    def values(self):
        return all_values(self.model, self.feeds)

    def difference(self, actual):
        for index, (found, wanted) in enumerate(zip(actual, self.outputs, strict=True)):
            name = self.model.graph.output[index].name
            if (found.dtype, found.shape) != (wanted.dtype, wanted.shape):
                return f"{name} is {found.dtype} {found.shape}, not {wanted.dtype} {wanted.shape}"
            excess = distance(found, wanted)
            if wanted.dtype.kind == "f":
                excess = excess - TOLERANCE * magnitudes(wanted) - np.finfo(np.float32).tiny
            if np.any(excess > 0) and np.any(excess := excess - 4 * self.spreads[index] > 0):
                place = tuple(np.argwhere(excess)[0].tolist())
                return (
                    f"{name} differs in {excess.sum()} of {excess.size} elements;"
                    f" at {place} it is {found[place]}, not {wanted[place]}"
                )
        return None


def references(case):
    return [Reference(case.model, feeds) for feeds in case.feeds]


def is_beyond_the_peer(node, values):
    """Whether ONNX leaves a node's result open, or ONNX Runtime is known to lose it."""
    x, y = (values.get(names[0]) if names else None for names in (node.input, node.output))
    if y.dtype == np.float16:  # It keeps such values in float32, where they do not overflow.
        return np.isinf(y).any()
    if node.op_type == "Cast":
        return y.dtype == np.int32 and np.any(np.abs(x, dtype=float) >= 2**31)
    # Its LRN keeps a running sum, and its normalization scales before it subtracts the mean.
    return node.op_type in ("LRN", "InstanceNormalization") and np.any(np.abs(x) > MOST_TAME)


def is_excused(rival, reference):
    """Only ONNX Runtime ever is. ONNX also leaves open what many operators make of a NaN."""
    if rival != "onnxruntime":
        return False
    graph = reference.model.graph
    values = reference.values | reference.feeds
    if any(np.isnan(x).any() for x in values.values()):
        return True
    values |= {data.name: numpy_helper.to_array(data) for data in graph.initializer}
    return any(is_beyond_the_peer(node, values) for node in graph.node)


def is_plain(reference):
    """ONNX Runtime may crash on inputs that do not suit the model, or that make an empty value."""
    return reference.outputs is not None and all(
        data.size > 0 for data in [*reference.values.values(), *reference.feeds.values()]
    )


def attempt(session, feeds):
    try:
        return session.run(None, feeds)
    except Exception as error:  # ONNX Runtime's have no common base.
        return error


def finding(case, rival, expected=None):
    """How the rival goes wrong, or None. One session serves all the inputs, and the first again."""
    expected = expected or references(case)
    model = case.for_rivals()
    try:
        session = RIVALS[rival](model)
    except Exception as error:
        return (
            None if rival == "onnxruntime" or expected[0].outputs is None else f"refused: {error}"
        )
    for number, reference in [*enumerate(expected), (0, expected[0])]:
        if rival == "onnxruntime" and not is_plain(reference):
            continue
        actual = attempt(session, reference.feeds)
        is_refused = isinstance(actual, Exception)
        if reference.outputs is None or (is_refused and rival == "onnxruntime"):
            continue
        problem = f"refused: {actual}" if is_refused else reference.difference(actual)
        if problem and not is_excused(rival, reference):
            return f"{problem} (inputs {number})"
    if rival not in ("onnxruntime", "opencl") and expected[-1].outputs is not None:
        reused, fresh = (attempt(s, case.feeds[-1]) for s in (session, RIVALS[rival](model)))
        if not isinstance(fresh, Exception):
            same = (
                np.array_equal(a, b, equal_nan=True) for a, b in zip(reused, fresh, strict=True)
            )
            return None if all(same) else "reused: a fresh session gives other numbers"
    return None
