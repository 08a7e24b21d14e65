"""Resizing, sampling and signals."""

import dataclasses

from .spec import MAP, PHOTO, boxes, case, const, fed, floats, real, weight, whole

CASES = [
    *(
        case("GridSample", mode, real(1, 32, 128, 128), real(1, 128, 128, 2), mode=mode)
        for mode in ("linear", "nearest", "cubic")
    ),
    case("GridSample", "deformable attention", real(8, 32, 80, 80), real(8, 300, 4, 2)),
    case("GridSample", "3-D", real(1, 4, 32, 64, 64), real(1, 32, 64, 64, 3)),
    case("GridSample", "warps a photo", real(1, 3, 512, 512), real(1, 512, 512, 2)),
    case("GridSample", "few points", real(1, 256, 128, 128), real(1, 1, 500, 2)),
    case("AffineGrid", "256x256", real(4, 2, 3), const([4, 3, 256, 256])),
    case(
        "RoiAlign",
        "100 boxes",
        real(1, 256, 50, 50),
        boxes(100),
        const([0] * 100),
        output_height=7,
        output_width=7,
        sampling_ratio=2,
        spatial_scale=1 / 16,
    ),
    *(
        case("Resize", f"{mode} x2", MAP, None, floats([1, 1, 2, 2]), mode=mode)
        for mode in ("nearest", "linear", "cubic")
    ),
    case(
        "Resize",
        "linear 720p to 224",
        real(1, 3, 720, 1280),
        None,
        None,
        const([1, 3, 224, 224]),
        mode="linear",
    ),
    case(
        "Resize",
        "antialias 720p to 224",
        real(1, 3, 720, 1280),
        None,
        None,
        const([1, 3, 224, 224]),
        mode="linear",
        antialias=1,
    ),
    # ONNX's reference rounds an interpolated integer to the nearest, as Tenon does. ONNX Runtime
    # truncates it.
    *(
        dataclasses.replace(
            case("Resize", note, image, None, None, const(sizes), mode="linear"), steps=1
        )
        for note, image, sizes in [
            ("uint8 linear", PHOTO, [1, 3, 640, 640]),
            (
                "uint8 NHWC linear",
                whole(1, 720, 1280, 3, high=256, dtype="uint8"),
                [1, 640, 640, 3],
            ),
        ]
    ),
    case("Resize", "uint8 nearest", PHOTO, None, None, const([1, 3, 640, 640])),
    case(
        "Resize", "NHWC linear x2", real(1, 128, 128, 32), None, floats([1, 2, 2, 1]), mode="linear"
    ),
    case(
        "Resize",
        "trilinear x2",
        real(1, 8, 32, 32, 32),
        None,
        floats([1, 1, 2, 2, 2]),
        mode="linear",
    ),
    case(
        "Resize", "linear 7 to 14", real(1, 1024, 7, 7), None, floats([1, 1, 2, 2]), mode="linear"
    ),
    case("Resize", "NHWC nearest x2", real(1, 80, 80, 96), None, floats([1, 2, 2, 1])),
    case("Resize", "NHWC nearest x8", real(1, 20, 20, 24), None, floats([1, 8, 8, 1])),
    case("Resize", "nearest x1.5", MAP, None, floats([1, 1, 1.5, 1.5])),
    case("Resize", "1-D linear x300", real(1, 9, 400), None, floats([1, 1, 300]), mode="linear"),
    case(
        "Resize", "1-D linear halved", real(1, 1, 200000), None, floats([1, 1, 0.5]), mode="linear"
    ),
    case("Resize", "1-D nearest x4", real(1, 256, 2000), None, floats([1, 1, 4])),
    *(
        case("STFT", f"frames of {size}", real(1, 48000, 1), const(160), weight(size), const(size))
        for size in (400, 512)
    ),
    case("DFT", "256 of 1024", real(256, 1024, 2)),
    case("DFT", "one of 65536", real(1, 65536, 1)),
    case("DFT", "one of 512", real(1, 512, 1)),
    case("DFT", "64 of 997", real(64, 997, 2)),
    case("Upsample", "nearest x2", MAP, floats([1, 1, 2, 2]), opset=9),
    case(
        "MaxRoiPool",
        "100 boxes",
        real(1, 256, 50, 50),
        fed([[0, i, i, 400 + i, 300 + i] for i in range(100)], "float32"),
        pooled_shape=[7, 7],
        spatial_scale=1 / 16,
    ),
    case(
        "DeformConv",
        "3x3",
        real(1, 64, 64, 64),
        weight(64, 64, 3, 3),
        real(1, 18, 64, 64),
        pads=[1] * 4,
    ),
    *(case(f"{name}Window", "65536", fed(65536)) for name in ("Blackman", "Hamming", "Hann")),
    case(
        "MelWeightMatrix",
        "128 of 2048",
        fed(128),
        const(2048),
        const(16000),
        floats(0),
        floats(8000),
    ),
]
