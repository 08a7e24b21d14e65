"""The operators of com.microsoft."""

from typing import Any

from onnx import helper

from .spec import (
    MAP,
    MILLION,
    TOKENS,
    Case,
    Operand,
    case,
    const,
    fed,
    floats,
    mask,
    real,
    texts,
    weight,
    whole,
)


def contrib(op: str, note: str, *operands: Operand | None, **attributes: Any) -> Case:
    result = case(f"com.microsoft.{op}", note, *operands, **attributes)
    # ONNX Runtime sums these in integers or by a table, so a result near a tie may round otherwise.
    result.steps = int(op in ("QLinearAveragePool", "QLinearSoftmax"))
    return result


def unsigned(*shape: int) -> Operand:
    return whole(*shape, high=256, dtype="uint8")


def signed(*shape: int) -> Operand:
    """Constant weights, small enough that ONNX Runtime's 16-bit sums do not saturate."""
    return whole(*shape, high=60, dtype="int8").fixed()


def scaled(operand: Operand | None = None, scale: float = 0.02) -> tuple[Operand, ...]:
    """An operand with its scale and zero point, or only those two."""
    return (*([operand] if operand else []), floats(scale), const(128, "uint8"))


def softmax() -> Case:
    """Its attribute `opset` has the name of a parameter of `case`."""
    result = contrib(
        "QLinearSoftmax", "last axis", *scaled(BYTES), floats(1 / 256), const(0, "uint8")
    )
    result.nodes[0].attribute.append(helper.make_attribute("opset", 13))
    return result


BYTES = unsigned(1, 64, 128, 128)
ROWS = real(128, 768)
WIDTH = weight(768)
EXPERTS = {"k": 2, "activation_type": "relu", "normalize_routing_weights": 1}

CASES = [
    contrib(
        "Attention", "128 tokens", real(1, 128, 768), weight(768, 2304), weight(2304), num_heads=12
    ),
    contrib("MultiHeadAttention", "256 tokens", *[real(1, 256, 768)] * 3, num_heads=12),
    contrib(
        "GroupQueryAttention",
        "one token after 1023",
        real(1, 1, 896),
        *[real(1, 1, 128)] * 2,
        *[real(1, 2, 1023, 64)] * 2,
        fed([1023], "int32"),
        fed(1024, "int32"),
        outputs=3,
        num_heads=14,
        kv_num_heads=2,
    ),
    contrib(
        "QAttention",
        "128 tokens",
        unsigned(1, 128, 768),
        signed(768, 2304),
        weight(2304),
        floats(1e-3),
        floats(1e-4),
        num_heads=12,
    ),
    contrib(
        "RotaryEmbedding",
        "12 heads of 256",
        real(4, 256, 768),
        whole(4, 256, high=256),
        *[real(256, 32)] * 2,
    ),
    contrib(
        "EmbedLayerNormalization",
        "8x256",
        whole(8, 256, dtype="int32"),
        None,
        weight(3000, 768),
        weight(256, 768),
        None,
        WIDTH,
        WIDTH,
        outputs=2,
    ),
    *(
        contrib(op, "768", TOKENS, TOKENS, WIDTH)
        for op in ("SkipLayerNormalization", "SkipSimplifiedLayerNormalization")
    ),
    *(contrib(op, "768", TOKENS, WIDTH) for op in ("BiasGelu", "FastGelu")),
    *(contrib(op, "float32", MILLION) for op in ("Gelu", "QuickGelu")),
    contrib("CDist", "500 by 500", real(500, 64), real(500, 64), metric="euclidean"),
    contrib("Inverse", "2000 of 4x4", real(2000, 4, 4)),
    contrib("FusedConv", "3x3", MAP, weight(64, 64, 3, 3), activation="Relu"),
    contrib("FusedGemm", "768", ROWS, weight(768, 768), WIDTH, activation="Relu"),
    *(
        contrib(op, "768", ROWS, real(768, 768), transB=1)
        for op in ("FusedMatMul", "TransposeMatMul")
    ),
    contrib(
        "ConvTransposeWithDynamicPads",
        "k=4 s=2",
        real(1, 64, 64, 64),
        weight(64, 64, 4, 4),
        fed([1] * 4),
        strides=[2, 2],
    ),
    contrib("DynamicQuantizeMatMul", "768", ROWS, signed(768, 768), floats(0.01)),
    contrib(
        "MatMulIntegerToFloat",
        "768",
        unsigned(128, 768),
        signed(768, 768),
        floats(0.01),
        floats(0.01),
    ),
    contrib("MatMulInteger16", "384", *[whole(384, 384, dtype="int16")] * 2),
    *(
        contrib(
            "MatMulNBits",
            f"{rows} rows",
            real(rows, 2048),
            unsigned(2048, 64, 16).fixed(),
            weight(2048 * 64),
            K=2048,
            N=2048,
            bits=4,
            block_size=32,
        )
        for rows in (1, 64)
    ),
    contrib(
        "MatMulBnb4",
        "one row",
        real(1, 2048),
        unsigned(2048 * 1024).fixed(),
        weight(2048 * 32),
        K=2048,
        N=2048,
        block_size=64,
        quant_type=1,
    ),
    contrib(
        "GatherBlockQuantized",
        "embedding",
        unsigned(30000, 192).fixed(),
        whole(8, 256, high=30000),
        weight(30000, 12),
        block_size=32,
    ),
    contrib(
        "MoE",
        "2 of 8",
        real(32, 512),
        real(32, 8),
        weight(8, 1024, 512),
        None,
        weight(8, 512, 1024),
        **EXPERTS,
    ),
    contrib(
        "QGemm",
        "768",
        *scaled(unsigned(128, 768)),
        signed(768, 768),
        floats(0.01),
        const(0, "int8"),
    ),
    *(
        contrib(op, "bytes", *scaled(BYTES), *scaled(BYTES), *scaled(scale=0.05))
        for op in ("QLinearAdd", "QLinearMul")
    ),
    *(
        contrib(op, "bytes", *scaled(BYTES), *scaled())
        for op in ("QLinearSigmoid", "QLinearLeakyRelu", "QLinearGlobalAveragePool")
    ),
    contrib(
        "QLinearAveragePool", "2x2", *scaled(BYTES), *scaled(), kernel_shape=[2, 2], strides=[2, 2]
    ),
    softmax(),
    contrib("QLinearConcat", "channels", *scaled(), *scaled(BYTES), *scaled(BYTES, 0.01), axis=1),
    contrib(
        "QLinearWhere",
        "bytes",
        mask(1, 64, 128, 128),
        *scaled(BYTES),
        *scaled(BYTES, 0.01),
        *scaled(),
    ),
    contrib(
        "NhwcMaxPool", "3x3 s=2", unsigned(1, 128, 128, 64), kernel_shape=[3, 3], strides=[2, 2]
    ),
    contrib("MurmurHash3", "int32", whole(1000000, dtype="int32")),
    contrib("UnfoldTensor", "frames", real(8, 48000), dim=1, size=400, step=160),
    contrib(
        "Tokenizer",
        "5000 texts",
        texts(5000, 8),
        mark=0,
        mincharnum=1,
        pad_value="#",
        separators=[" "],
    ),
    contrib(
        "QMoE",
        "2 of 8",
        real(32, 512),
        real(32, 8),
        unsigned(8, 1024, 256).fixed(),
        weight(8, 1024),
        None,
        unsigned(8, 512, 512).fixed(),
        weight(8, 512),
        **EXPERTS,
    ),
]
