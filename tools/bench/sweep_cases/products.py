"""Matrix products, attention and recurrent layers."""

from .spec import MILLION, Case, case, const, floats, real, weight, whole


def recurrent(
    op: str, gates: int, note: str, steps: int, batch: int, width: int, hidden: int, sides: int = 1
) -> Case:
    return case(
        op,
        note,
        real(steps, batch, width),
        weight(sides, gates * hidden, width),
        weight(sides, gates * hidden, hidden),
        weight(sides, 2 * gates * hidden),
        hidden_size=hidden,
        direction="bidirectional" if sides == 2 else "forward",
    )


CASES = [
    case(
        "Einsum",
        "attention",
        real(2, 12, 256, 64),
        real(2, 12, 256, 64),
        equation="bhqd,bhkd->bhqk",
    ),
    case("Einsum", "masks", real(1, 100, 256), real(1, 256, 64, 64), equation="bqc,bchw->bqhw"),
    case(
        "Einsum",
        "relative positions",
        real(12, 64, 64, 64),
        real(64, 64, 64),
        equation="bhwc,hkc->bhwk",
    ),
    case("Einsum", "row dots", MILLION, MILLION, equation="ij,ij->i"),
    case("Einsum", "outer", real(2048), real(512), equation="i,j->ij"),
    case(
        "Einsum",
        "three operands",
        real(64, 128),
        real(32, 128, 128),
        real(64, 128),
        equation="bi,oij,bj->bo",
    ),
    *(
        case(
            "MatMul",
            f"{dtype} 384",
            real(384, 384, dtype=dtype, high=9),
            real(384, 384, dtype=dtype, high=9),
        )
        for dtype in ("float32", "float16", "float64", "int32", "int64")
    ),
    case(
        "MatMul",
        "float64 1x2048x2048",
        real(1, 2048, dtype="float64"),
        weight(2048, 2048, dtype="float64"),
    ),
    case("MatMul", "50000 of 3x3", real(50000, 3, 3), real(50000, 3, 3)),
    case("MatMul", "points 200000x3x3", real(200000, 3), real(3, 3)),
    case("MatMul", "matrix by vector", real(20000, 384), real(384)),
    case(
        "Gemm",
        "float64 transB",
        real(256, 512, dtype="float64"),
        weight(256, 512, dtype="float64"),
        transB=1,
    ),
    case("Gemm", "fed transB, one row", real(1, 384), real(20000, 384), transB=1),
    case(
        "MatMulInteger",
        "both fed",
        whole(256, 768, dtype="uint8"),
        whole(768, 768, high=60, dtype="int8"),
    ),
    case("Det", "10000 of 3x3", real(10000, 3, 3)),
    recurrent("LSTM", 4, "500 steps of 256", 500, 1, 256, 256),
    recurrent("LSTM", 4, "both ways, batch 32", 50, 32, 128, 128, sides=2),
    recurrent("LSTM", 4, "5000 steps of 16", 5000, 1, 8, 16),
    recurrent("GRU", 3, "500 steps of 256", 500, 1, 256, 256),
    recurrent("GRU", 3, "batch 32", 50, 32, 128, 128),
    recurrent("RNN", 1, "500 steps of 256", 500, 1, 256, 256),
    case(
        "QLinearMatMul",
        "256x768x768",
        whole(256, 768, dtype="uint8"),
        floats(0.01),
        const(50, "uint8"),
        whole(768, 768, high=60, dtype="int8").fixed(),
        floats(0.01),
        const(0, "int8"),
        floats(1),
        const(128, "uint8"),
    ),
    case(
        "GroupedMatMul",
        "8 groups",
        real(256, 512),
        weight(8, 512, 512),
        whole(256, 1, high=8),
        opset=29,
    ),
    case("Attention", "12 heads of 256", *[real(1, 12, 256, 64)] * 3, opset=23),
    case(
        "RotaryEmbedding",
        "12 heads of 256",
        real(4, 12, 256, 64),
        *[real(4, 256, 32)] * 2,
        opset=23,
    ),
    case(
        "LinearAttention",
        "8 heads of 64",
        *[real(1, 256, 512, low=-0.1, high=0.1)] * 3,
        outputs=2,
        opset=27,
        q_num_heads=8,
        kv_num_heads=8,
        update_rule="linear",
    ),
]
