"""Reductions, scans, selection, pools and normalizations."""

import numpy as np

from .spec import (
    DOUBLES,
    LONGS,
    MAP,
    MILLION,
    PHOTO,
    POSITIVE,
    TOKENS,
    VOLUME,
    Operand,
    boxes,
    case,
    const,
    floats,
    mask,
    real,
    weight,
    whole,
)

CASES = [
    case("TopK", "k=50 of 8x50257", real(8, 50257), const([50]), outputs=2),
    case("TopK", "k=1 of 1000x1000", MILLION, const([1]), outputs=2),
    case("TopK", "k=5 of 1000x1000", MILLION, const([5]), outputs=2),
    case("TopK", "k=2 of 4096x8", real(4096, 8), const([2]), outputs=2),
    case("TopK", "k=1000 of 200000", real(1, 200000), const([1000]), outputs=2),
    case("TopK", "full sort of 50257", real(1, 50257), const([50257]), outputs=2),
    case("TopK", "k=10 on axis 0", MILLION, const([10]), outputs=2, axis=0),
    case(
        "NonMaxSuppression",
        "8400 boxes, 80 classes",
        boxes(1, 8400),
        real(1, 80, 8400, low=0),
        const([100]),
        floats([0.5]),
        floats([0.95]),
    ),
    case(
        "NonMaxSuppression",
        "20000 boxes, keep 300",
        boxes(1, 20000),
        real(1, 1, 20000, low=0),
        const([300]),
        floats([0.7]),
    ),
    case(
        "NonMaxSuppression",
        "5000 boxes, keep all",
        boxes(1, 5000),
        real(1, 1, 5000, low=0),
        const([5000]),
        floats([0.5]),
    ),
    case("ArgMax", "last axis 8x50257", real(8, 50257), axis=-1),
    case("ArgMax", "channels 21x256x256", real(1, 21, 256, 256), axis=1),
    case("ArgMax", "last axis 100000x10", real(100000, 10), axis=-1),
    case("ArgMin", "int64", LONGS, axis=-1),
    case("NonZero", "bool", mask(1000, 1000)),
    case("Unique", "int64 100000", whole(100000, high=5000), outputs=4),
    case("Compress", "flat", real(1000000), mask(1000000)),
    case("Compress", "rows", real(20000, 85), mask(20000), axis=0),
    case("OneHot", "4096x1000", whole(4096, high=1000), const(1000), floats([0, 1])),
    *(
        case(op, f"axis {axis} of 64x128x128", real(64, 128, 128), const([axis]))
        for op in ("ReduceSum", "ReduceMax", "ReduceL2")
        for axis in range(3)
    ),
    *(case(op, "last axis of 3", real(300000, 3), const([1])) for op in ("ReduceSum", "ReduceMax")),
    case("ReduceSum", "axis 0 of 300000x3", real(300000, 3), const([0])),
    case("ReduceSum", "middle axis of 100000x3x2", real(100000, 3, 2), const([1])),
    case("ReduceMean", "all axes", MILLION),
    case("ReduceMax", "uint8 channels", PHOTO, const([1])),
    case("ReduceMean", "axes 0,2,3", real(16, 64, 32, 32), const([0, 2, 3])),
    *(
        case(op, f"{note} axis {axis}", data, const([axis]))
        for op in ("ReduceSum", "ReduceMax")
        for note, data in (("int64", LONGS), ("float64", DOUBLES))
        for axis in (0, 1)
    ),
    *(
        case(op, "last axis", MILLION, const([1]))
        for op in ("ReduceProd", "ReduceLogSumExp", "ReduceMin")
    ),
    case("CumSum", "last axis", MILLION, const(1)),
    case("CumSum", "axis 0", MILLION, const(0)),
    case("CumSum", "last axis of 3", real(300000, 3), const(1)),
    case("CumSum", "int64", LONGS, const(1)),
    case("Softmax", "last axis", TOKENS),
    case("Softmax", "last axis of 2", real(300000, 2)),
    case("Softmax", "channels", real(1, 21, 256, 256), axis=1),
    case("Softmax", "float64", DOUBLES),
    case("LogSoftmax", "vocabulary", real(16, 50257)),
    case("InstanceNormalization", "2-D", MAP, weight(64), weight(64)),
    case("InstanceNormalization", "1-D", real(1, 512, 2000), weight(512), weight(512)),
    case(
        "GroupNormalization",
        "32 groups",
        real(1, 320, 64, 64),
        weight(320),
        weight(320),
        num_groups=32,
    ),
    case("LayerNormalization", "768", TOKENS, weight(768), weight(768)),
    case("LayerNormalization", "16", real(65536, 16), weight(16), weight(16)),
    case("LayerNormalization", "float64", DOUBLES, *[weight(1000, dtype="float64")] * 2),
    case("RMSNormalization", "768", TOKENS, weight(768), opset=23),
    case("BatchNormalization", "2-D", MAP, weight(64), weight(64), weight(64), floats([1] * 64)),
    case("LpNormalization", "rows", MILLION),
    case("MeanVarianceNormalization", "2-D", MAP),
    case("LRN", "5", real(1, 96, 55, 55), size=5),
    case("MaxPool", "3x3 s=2", MAP, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4),
    case("MaxPool", "13x13", real(1, 256, 20, 20), kernel_shape=[13, 13], pads=[6] * 4),
    case("MaxPool", "9x9, 1 channel", real(1, 1, 480, 640), kernel_shape=[9, 9], pads=[4] * 4),
    case("MaxPool", "with indices", MAP, outputs=2, kernel_shape=[2, 2], strides=[2, 2]),
    case("MaxPool", "1-D", real(1, 128, 8000), kernel_shape=[4], strides=[4]),
    case("MaxPool", "3-D", VOLUME, kernel_shape=[2] * 3, strides=[2] * 3),
    case("MaxPool", "3x3 of 14x14", real(1, 512, 14, 14), kernel_shape=[3, 3], pads=[1] * 4),
    case("MaxPool", "uint8 2x2", PHOTO, kernel_shape=[2, 2], strides=[2, 2]),
    case("AveragePool", "31x31", real(1, 3, 256, 256), kernel_shape=[31, 31], pads=[15] * 4),
    case("AveragePool", "3x3", MAP, kernel_shape=[3, 3], pads=[1] * 4),
    case("AveragePool", "1-D k=25", real(32, 7, 720), kernel_shape=[25]),
    case("AveragePool", "3-D", VOLUME, kernel_shape=[2] * 3, strides=[2] * 3),
    case("GlobalAveragePool", "7x7", real(8, 2048, 7, 7)),
    case("GlobalMaxPool", "128x128", MAP),
    *(
        case(op, "last axis", POSITIVE, const([1]))
        for op in ("ReduceL1", "ReduceLogSum", "ReduceSumSquare")
    ),
    case("CumProd", "last axis", real(1000, 1000, low=0.99, high=1.01), const(1), opset=26),
    case("LogCumSumExp", "last axis", MILLION, axis=1, opset=29),
    case("Hardmax", "last axis", MILLION),
    case("SimplifiedLayerNormalization", "768", TOKENS, weight(768)),
    case("LpPool", "3x3", MAP, kernel_shape=[3, 3]),
    case("GlobalLpPool", "128x128", MAP),
    case(
        "MaxUnpool",
        "2x2",
        real(1, 64, 64, 64),
        Operand(lambda _: np.arange(0, 1 << 20, 4).reshape(1, 64, 64, 64)),
        kernel_shape=[2, 2],
        strides=[2, 2],
    ),
    case("NegativeLogLikelihoodLoss", "1000 classes", MILLION, whole(1000, high=1000)),
    case("SoftmaxCrossEntropyLoss", "1000 classes", MILLION, whole(1000, high=1000)),
]
