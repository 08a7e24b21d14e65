"""MoE and QMoE, against their formula in NumPy."""

import ml_dtypes
import numpy as np
import pytest
from onnx import numpy_helper

import tenon
from harness import ISAS, assert_close, build, check, noise, session, steps

EXPERTS = 5
INPUTS = {
    "MoE": "x logits w1 b1 w2 b2 w3 b3",
    "QMoE": "x logits w1 s1 b1 w2 s2 b2 w3 s3 b3 z1 z2 z3 shares g1 g2 a1",
}
SWIGLU = {"activation_type": "swiglu", "swiglu_fusion": 1}
CLAMPED = SWIGLU | {"activation_alpha": 1.702, "activation_beta": 1.0, "swiglu_limit": 0.75}
FLOAT4 = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6])


def pack(codes, bits):
    """Each row becomes a stream of bits, which starts with the lowest bit of a byte."""
    stream = (codes[..., None] >> np.arange(bits) & 1).reshape(*codes.shape[:-1], -1)
    return np.packbits(stream.astype(np.uint8), axis=-1, bitorder="little")


class Layer:
    """One node with random operands. It is a QMoE if it has `expert_weight_bits`."""

    def __init__(
        self, tokens=(7,), hidden=64, inner=96, dtype=np.float32, extras="b", **attributes
    ):
        """The letters of `extras` add biases (b) and zero points (z)."""
        self.op = "QMoE" if "expert_weight_bits" in attributes else "MoE"
        self.attributes = {"k": 2} | attributes
        self.dtype = dtype
        self.operands = {
            "x": noise(*tokens, hidden).astype(dtype),
            "logits": noise(np.prod(tokens), EXPERTS).astype(dtype),
        }
        width = 2 * inner if attributes.get("activation_type") == "swiglu" else inner
        self.matrices = {}
        for i, shape in (1, (EXPERTS, width, hidden)), (2, (EXPERTS, hidden, inner)):
            if self.op == "MoE":
                self.operands[f"w{i}"] = (noise(*shape, seed=i) / shape[2] ** 0.5).astype(dtype)
                self.matrices[i] = np.float64(self.operands[f"w{i}"])
            else:
                self.matrices[i] = self.quantize(i, shape, "z" in extras)
            if "b" in extras:
                self.operands[f"b{i}"] = noise(*shape[:2], seed=i).astype(dtype)

    def quantize(self, i, shape, has_zeros):
        random = np.random.default_rng([i, *shape])
        get = self.attributes.get
        bits = get(f"fc{i}_expert_weight_bits", get("expert_weight_bits"))
        kind = get("quant_type", "int")
        block = {"fp4": 32, "nvfp4": 16}.get(kind, get("block_size"))
        grid = (*shape[:2], -(-shape[2] // block)) if block else shape[:2]

        def spread(parameter):
            rows = np.float64(parameter).reshape(*shape[:2], -1)
            return rows.repeat(block or shape[2], axis=2)[..., : shape[2]]

        codes = random.integers(0, 2**bits, shape)
        self.operands[f"w{i}"] = pack(codes, bits)
        scales = random.uniform(1, 4, grid)
        if kind != "int":
            dtype = ml_dtypes.float8_e8m0fnu if kind == "fp4" else ml_dtypes.float8_e4m3fn
            scales = self.operands[f"s{i}"] = np.float32(scales).astype(dtype)
            overall = self.operands[f"g{i}"] = np.float32(random.uniform(0.01, 0.02, EXPERTS))
            return FLOAT4[codes] * spread(scales) * overall[:, None, None]
        scales = self.operands[f"s{i}"] = (scales / 2**bits / shape[2] ** 0.5).astype(self.dtype)
        zeros = np.full(grid, 2 ** (bits - 1))
        if has_zeros:
            zeros = random.integers(0, 2**bits, grid)
            self.operands[f"z{i}"] = pack(zeros, bits)
        return (codes - spread(zeros)) * spread(scales)

    def activate(self, h):
        get = self.attributes.get
        match get("activation_type", "relu"):
            case "relu":
                return np.maximum(h, 0)
            case "gelu":
                return h / 2 * (1 + np.tanh((2 / np.pi) ** 0.5 * (h + 0.044715 * h**3)))
            case "silu":
                return h / (1 + np.exp(-h))
            case "swiglu":
                limit = get("swiglu_limit", np.inf)
                gate, linear = np.minimum(h[::2], limit), np.clip(h[1::2], -limit, limit)
                swish = gate / (1 + np.exp(-get("activation_alpha", 1) * gate))
                return swish * (linear + get("activation_beta", 0))
        return h

    def expected(self):
        x = np.float64(self.operands["x"])
        tokens = x.reshape(-1, x.shape[-1])
        y = np.zeros_like(tokens)
        b1, b2 = (np.float64(self.operands.get(f"b{i}", np.zeros(EXPERTS))) for i in (1, 2))
        shares = self.operands.get("shares")
        get = self.attributes.get
        has_plain_integers = get("expert_weight_bits") in (2, 4, 8) and not get("quant_type")
        normalizes = get("normalize_routing_weights") or (has_plain_integers and shares is None)
        for t, logits in enumerate(np.float64(self.operands["logits"])):
            chosen = np.argsort(logits, kind="stable")[-self.attributes["k"] :]
            weights = np.exp(logits) / np.exp(logits).sum() if shares is None else shares[t]
            weights = weights[chosen]
            if normalizes:
                weights = weights / weights.sum()
            for e, weight in zip(chosen, weights, strict=True):
                h = self.activate(self.matrices[1][e] @ tokens[t] + b1[e])
                y[t] += weight * (self.matrices[2][e] @ h + b2[e])
        return y.reshape(x.shape)

    def model(self, constant=True, free=False):
        """Returns the model and its feeds."""
        fed = ("x", "logits", "shares") if constant else self.operands
        feeds = {name: value for name, value in self.operands.items() if name in fed}
        constants = {name: value for name, value in self.operands.items() if name not in fed}
        names = ",".join(name * (name in self.operands) for name in INPUTS[self.op].split())
        attributes = ", ".join(f"{name} = {value!r}" for name, value in self.attributes.items())
        node = f"y = com.microsoft.{self.op} <{attributes}> ({names.rstrip(',')})"
        return build(node.replace("'", '"'), feeds, constants, opset=24, free=free), feeds

    def check(self, **options):
        # A result of 16 bits is rounded once, by up to half a step.
        rounding = 0 if self.dtype == np.float32 else float(ml_dtypes.finfo(self.dtype).eps) / 2
        expected = self.expected()
        for constant, free in (True, False), (True, True), (False, True):
            model, feeds = self.model(constant, free)
            for optimize in True, False:
                (y,) = session(model, optimize=optimize, **options).run(None, feeds)
                assert y.dtype == self.dtype
                assert_close(np.float32(y), expected, 1e-5 + rounding)


def bits(count, **others):
    return {"expert_weight_bits": count} | others


CASES = {
    "defaults": {"extras": "", "k": 1},
    "all experts": {"k": EXPERTS, "activation_type": "identity"},
    "normalized": {"normalize_routing_weights": 1, "activation_type": "silu"},
    "odd sizes": {"hidden": 19, "inner": 67, "activation_type": "gelu"},
    "batches": {"tokens": (2, 3)} | SWIGLU,
    "clamped gate": CLAMPED,
    "bfloat16": {"dtype": ml_dtypes.bfloat16},
    "float16": {"dtype": np.float16} | SWIGLU,
    **{
        f"{count} bits, block {block}, extras {extras}": bits(
            count, block_size=block, extras=extras, **CLAMPED
        )
        for count in (2, 3, 4, 8)
        for block in (0, 32)
        for extras in ("b", "z")
    },
    "short columns": bits(4, hidden=10, inner=6, extras="bz", activation_type="gelu"),
    "partial blocks": bits(4, hidden=48, inner=80, block_size=32, extras="z"),
    "one block": bits(8, block_size=128, extras="z", activation_type="silu"),
    "mixed widths": bits(4, fc1_expert_weight_bits=2, fc2_expert_weight_bits=8, block_size=16),
    "accuracy level": bits(4, block_size=32, accuracy_level=4),
    "quantized float16": bits(4, block_size=32, dtype=np.float16, **SWIGLU),
    "quantized bfloat16": bits(8, dtype=ml_dtypes.bfloat16),
    "mxfp4": bits(4, quant_type="fp4", weights_prepacked=1, dtype=np.float16, **CLAMPED),
    "nvfp4": bits(4, quant_type="nvfp4", weights_prepacked=1, block_size=16, **SWIGLU),
}


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("case", CASES)
def test_formula(case, isa):
    for tokens in (1,), (7,), (50,):
        Layer(**{"tokens": tokens} | CASES[case]).check(isa=isa)


@pytest.mark.parametrize("normalizes", [0, 1])
def test_router_weights_replace_the_softmax(normalizes):
    layer = Layer(**bits(4, normalize_routing_weights=normalizes))
    layer.operands["shares"] = noise(7, EXPERTS, seed=3) + (4 if normalizes else 0)
    layer.check()


def test_equal_logits_choose_the_later_experts():
    layer = Layer()
    layer.operands["logits"][:, :4] = 1
    layer.operands["logits"][::2, 1:] = -np.inf
    layer.check()


def test_a_nan_logit_spoils_only_its_own_token():
    layer = Layer()
    expected = layer.expected()
    layer.operands["logits"][2, 1] = expected[2] = np.nan
    check(*layer.model(), [expected])


def test_float16_weights_may_be_constant_in_only_one_projection():
    layer = Layer(dtype=np.float16)
    model, feeds = layer.model(constant=False)
    model.graph.initializer.append(numpy_helper.from_array(feeds.pop("w1"), "w1"))
    model.graph.input.remove(next(port for port in model.graph.input if port.name == "w1"))
    check(model, feeds, [layer.expected()], tolerance=1e-5 + 2**-11)


def test_no_tokens():
    layer = Layer(tokens=(0,))
    check(*layer.model(), [np.zeros((0, 64), np.float32)])


@pytest.mark.parametrize("options", [{}, bits(4, block_size=32)])
def test_older_shapes_have_the_same_memory(options):
    layer = Layer(**options)
    for name, depth in ("w1", 64), ("w2", 96):
        layer.operands[name] = layer.operands[name].reshape(EXPERTS, depth, -1)
    for constant in True, False:
        check(*layer.model(constant), [layer.expected()])
    model, feeds = layer.model(free=True)
    with pytest.raises(tenon.Error, match=r"hidden size is fixed|should have shape"):
        session(model).run(None, feeds)


@pytest.mark.parametrize("options", [{}, bits(4, block_size=32)])
def test_bits_do_not_depend_on_the_threads(options):
    model, feeds = Layer((70,), 256, 320, k=3, **SWIGLU, **options).model()
    first, *others = (session(model, threads=count).run(None, feeds)[0] for count in (1, 2, 5))
    for other in others:
        np.testing.assert_array_equal(other, first)


@pytest.mark.parametrize(
    ("case", "note"),
    [
        ("float16", "kept as float16"),
        ("quantized float16", "kept at 4 bits, in blocks of 32"),
        ("mxfp4", "kept at 4 bits, in blocks of 32"),
    ],
)
def test_weights_stay_small(case, note):
    notes = [step["note"] for step in steps(Layer(**CASES[case]).model()[0]) if step["note"]]
    assert [line.split(": ")[1] for line in "\n".join(notes).splitlines()] == [note, note]


def floats(*shape):
    return np.ones(shape, np.float32)


# Each case has the layer's options, the attributes and operands to change, and the message.
REFUSED = [
    ({}, {"k": 0}, "k is 0"),
    ({}, {"k": 6}, "k is 6"),
    ({}, {"activation_type": "tanh"}, "unknown activation_type"),
    ({}, {"activation_type": "geglu"}, "no kernel for the activation geglu"),
    ({}, {"use_sparse_mixer": 1}, "no kernel for use_sparse_mixer"),
    (SWIGLU, {"swiglu_fusion": 2}, "unless it is interleaved"),
    ({}, SWIGLU, r"should have shape \[5, 192, 64\]"),
    ({}, {"w3": floats(5, 96, 64)}, "fc3"),
    ({}, {"x": floats(64)}, "2 or 3 axes"),
    ({}, {"x": floats(7, 63)}, "hidden size"),
    ({}, {"logits": floats(6, 5)}, r"\[7, 5\]"),
    ({}, {"w2": floats(4, 64, 96)}, r"should have shape \[4, 96, 64\]"),
    ({}, {"w2": floats(64, 96)}, "three axes"),
    ({}, {"w2": floats(5, 64, 0)}, "three axes"),
    ({}, {"b1": floats(5, 95)}, r"should have shape \[5, 96\]"),
    (bits(4), bits(5), "cannot have 5 bits"),
    (bits(4), bits(8), "should have shape"),
    (bits(4), {"block_size": 24}, "not a multiple of 16"),
    (bits(4), {"weights_prepacked": 1}, "GPU's layout"),
    (bits(4), {"quant_type": "fp4"}, "GPU's layout"),
    (bits(4), {"quant_type": "fp8"}, "no kernel for the quant_type fp8"),
    (bits(4), {"s2": None}, "fc2 needs scales"),
    (bits(4), {"s1": floats(5, 95)}, r"should have shape \[5, 96\]"),
    (bits(4, block_size=32), {"block_size": 16}, r"should have shape \[5, 96, 4\]"),
    (bits(4), {"z1": np.ones((5, 96), np.uint8)}, r"should have shape \[5, 48\]"),
    (bits(4), {"shares": floats(7, 4)}, r"\[7, 5\]"),
    (bits(4), {"a1": floats(1)}, "quantized activations"),
    (CASES["nvfp4"], {"g1": floats(4)}, r"should have shape \[5\]"),
    (CASES["nvfp4"], {"g1": None}, "needs global scales"),
]


@pytest.mark.parametrize(("options", "changes", "message"), REFUSED)
@pytest.mark.parametrize("constant", [True, False])
def test_refused(options, changes, message, constant):
    layer = Layer(**options)
    for name, value in changes.items():
        if value is None:
            del layer.operands[name]
        else:
            (layer.operands if isinstance(value, np.ndarray) else layer.attributes)[name] = value
    model, feeds = layer.model(constant, free=True)
    with pytest.raises(tenon.Error, match=message):
        session(model).run(None, feeds)
