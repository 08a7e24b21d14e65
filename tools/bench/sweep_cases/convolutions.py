"""Convolutions."""

from .spec import MAP, VOLUME, case, const, floats, real, weight, whole

CASES = [
    case(
        "Conv",
        "1-D k=7 dilated",
        real(1, 128, 4000),
        weight(128, 128, 7),
        dilations=[3],
        pads=[9, 9],
    ),
    case(
        "Conv",
        "1-D depthwise k=31",
        real(1, 256, 1000),
        weight(256, 1, 31),
        group=256,
        pads=[15, 15],
    ),
    case("Conv", "1-D as an STFT", real(1, 1, 160000), weight(402, 1, 400), strides=[160]),
    case("Conv", "1-D filter k=101", real(1, 1, 160000), weight(1, 1, 101)),
    case("Conv", "1-D to one channel", real(1, 32, 50000), weight(1, 32, 7), pads=[3, 3]),
    case("Conv", "3-D", real(1, 32, 16, 32, 32), weight(32, 32, 3, 3, 3), pads=[1] * 6),
    case("Conv", "3-D depthwise", VOLUME, weight(16, 1, 3, 3, 3), group=16, pads=[1] * 6),
    case("Conv", "32 groups", real(1, 128, 56, 56), weight(128, 4, 3, 3), group=32, pads=[1] * 4),
    case(
        "Conv",
        "dilation 12",
        real(1, 256, 33, 33),
        weight(256, 256, 3, 3),
        dilations=[12, 12],
        pads=[12] * 4,
    ),
    case("Conv", "blur 11x11, 3 channels", real(1, 3, 512, 512), weight(3, 1, 11, 11), group=3),
    case("Conv", "Sobel, 1 channel", real(1, 1, 1024, 1024), weight(2, 1, 3, 3)),
    case("Conv", "64 to 3 channels", MAP, weight(3, 64, 3, 3), pads=[1] * 4),
    *(
        case(
            "Conv",
            f"depthwise {k}x{k} stride {stride}",
            real(1, channels, side, side),
            weight(channels, 1, k, k),
            group=channels,
            strides=[stride] * 2,
            pads=[k // 2] * 4,
        )
        for k, stride, channels, side in ((3, 1, 144, 56), (5, 2, 240, 28), (7, 1, 384, 14))
    ),
    case(
        "Conv", "groups of 16", real(1, 320, 14, 14), weight(320, 16, 3, 3), group=20, pads=[1] * 4
    ),
    case("Conv", "groups of 24", real(1, 96, 28, 28), weight(96, 24, 3, 3), group=4, pads=[1] * 4),
    case("Conv", "channel multiplier", real(1, 32, 56, 56), weight(64, 1, 3, 3), group=32),
    case("Conv", "3 to 3 channels", real(1, 3, 256, 256), weight(3, 3, 5, 5)),
    case("Conv", "1x7", real(1, 160, 17, 17), weight(160, 160, 1, 7), pads=[0, 3, 0, 3]),
    case("Conv", "1-D k=3", real(1, 256, 1500), weight(256, 256, 3), pads=[1, 1]),
    case(
        "Conv",
        "dilation 2",
        real(1, 128, 64, 64),
        weight(128, 128, 3, 3),
        dilations=[2, 2],
        pads=[2] * 4,
    ),
    case("Conv", "fed weights", real(1, 256, 32, 32), real(256, 256, 3, 3), pads=[1] * 4),
    case(
        "ConvTranspose",
        "2-D k=4 s=2",
        real(1, 128, 64, 64),
        weight(128, 64, 4, 4),
        strides=[2, 2],
        pads=[1] * 4,
    ),
    case(
        "ConvTranspose",
        "1-D k=16 s=8",
        real(1, 256, 500),
        weight(256, 128, 16),
        strides=[8],
        pads=[4, 4],
    ),
    case(
        "ConvTranspose",
        "1-D as an inverse STFT",
        real(1, 514, 500),
        weight(514, 1, 512),
        strides=[128],
    ),
    case(
        "ConvTranspose",
        "3-D k=2 s=2",
        real(1, 64, 16, 16, 16),
        weight(64, 32, 2, 2, 2),
        strides=[2] * 3,
    ),
    case(
        "ConvTranspose",
        "depthwise",
        MAP,
        weight(64, 1, 4, 4),
        group=64,
        strides=[2, 2],
        pads=[1] * 4,
    ),
    case(
        "ConvInteger",
        "3x3",
        whole(1, 64, 56, 56, dtype="uint8"),
        whole(64, 64, 3, 3, high=60, dtype="uint8").fixed(),
        pads=[1] * 4,
    ),
    *(
        case(
            "QLinearConv",
            note,
            whole(1, 64, 56, 56, dtype="uint8"),
            floats(0.01),
            const(50, "uint8"),
            whole(64, 64 // group, 3, 3, high=60, dtype="int8").fixed(),
            floats(0.01),
            const(0, "int8"),
            floats(1),
            const(128, "uint8"),
            pads=[1] * 4,
            group=group,
        )
        for note, group in (("3x3", 1), ("depthwise", 64))
    ),
]
