"""Operators that are made of others, against NumPy and ONNX's reference."""

import numpy as np
import pytest

from harness import build, check, noise, operators, session

SIZES = dict(zip("abcdij", [2, 3, 4, 5, 3, 6], strict=True))
EQUATIONS = [
    "ab,bc",
    "abc,adc->abd",
    "abcd,abjd->abcj",
    "bi,bi->",
    "aii->ai",
    "ii",
    "abc->ca",
    "a,b->ba",
    "...b,bc,cd->...d",
    "ab...,...b->a...",
    "ab,ab,ab->b",
]


@pytest.mark.parametrize("free", [False, True])
@pytest.mark.parametrize("equation", EQUATIONS)
def test_einsum(equation, free):
    terms = equation.split("->")[0].replace("...", "ja").split(",")
    feeds = {f"x{i}": noise(*map(SIZES.get, term), seed=i) for i, term in enumerate(terms)}
    model = build(f'y = Einsum <equation = "{equation}"> ({", ".join(feeds)})', feeds, free=free)
    check(model, feeds, [np.einsum(equation, *map(np.float64, feeds.values()))])


def test_einsum_contracts_through_matmul():
    feeds = {"a": noise(7, 8), "b": noise(8, 9)}
    assert "MatMul" in operators(build('y = Einsum <equation = "ij,jk"> (a, b)', feeds))


FEATURES = [
    "Scaler <offset = [1.0, 2.0, 3.0], scale = [0.5, 2.0, 1.0]> (x)",
    'Normalizer <norm = "L1"> (x)',
    'Normalizer <norm = "L2"> (x)',
    "Imputer <imputed_value_floats = [7.0], replaced_value_float = 2.0> (x)",
    "OneHotEncoder <cats_int64s = [2, 5, 1]> (i)",
    "FeatureVectorizer <inputdimensions = [3, 3]> (x, x)",
    "LinearRegressor <coefficients = [1.0, 2.0, 3.0], intercepts = [0.5]> (x)",
    """SVMRegressor <kernel_type = "RBF", kernel_params = [0.5, 0.0, 3.0], n_supports = 2,
        support_vectors = [1.0, 2.0, 3.0, 0.0, 1.0, 0.0],
        coefficients = [1.0, -2.0], rho = [0.25]> (x)""",
    """TreeEnsembleRegressor <n_targets = 1, base_values = [0.5], nodes_treeids = [0, 0, 0],
        nodes_nodeids = [0, 1, 2], nodes_featureids = [1, 0, 0], nodes_values = [2.0, 0.0, 0.0],
        nodes_modes = ["BRANCH_LEQ", "LEAF", "LEAF"], nodes_truenodeids = [1, 0, 0],
        nodes_falsenodeids = [2, 0, 0], nodes_missing_value_tracks_true = [0, 0, 0],
        target_treeids = [0, 0], target_nodeids = [1, 2], target_ids = [0, 0],
        target_weights = [3.0, 4.0]> (x)""",
]


@pytest.mark.parametrize("node", FEATURES, ids=lambda node: node.split()[0])
def test_classical_models(node):
    feeds = {"x": np.float32([[1, 2, 3], [0, 5, 1]]), "i": np.int64([5, 0, 2])}
    check(build(f"y = ai.onnx.ml.{node}", feeds), feeds)


@pytest.mark.parametrize("size", [1, 2, 12, 64, 97, 1000, 4099])
def test_dft_of_any_length(size):
    feeds = {"x": noise(2, size, 2)}
    spectrum = np.fft.fft(np.float64(feeds["x"]) @ [1, 1j])
    check(
        build("y = DFT(x)", feeds, opset=20), feeds, [np.stack([spectrum.real, spectrum.imag], -1)]
    )


@pytest.mark.parametrize("dtype", [np.float64, np.int64, np.int32])
def test_scaler_subtracts_before_it_rounds(dtype):
    feeds = {"x": np.array([[1_700_000_001, 5], [1_699_999_955, 7]], dtype)}
    model = build("y = ai.onnx.ml.Scaler <offset = [1.7e9, 6.0], scale = [0.5, 2.0]> (x)", feeds)
    check(model, feeds, [np.float32([[0.5, -2], [-22.5, 2]])])


def test_normalizer_takes_float64_beyond_the_range_of_float32():
    feeds = {"x": np.float64([[3e100, -4e100], [3e-100, 4e-100]])}
    model = build('y = ai.onnx.ml.Normalizer <norm = "L2"> (x)', feeds)
    check(model, feeds, [np.float32([[0.6, -0.8], [0.6, 0.8]])])


def test_category_mapper_goes_both_ways():
    mapper = 'ai.onnx.ml.CategoryMapper <cats_int64s = [5, 7], cats_strings = ["a", "b"]>'
    feeds = {"x": np.int64([[7, 6, 5]])}
    check(build(f"s = {mapper} (x) y = {mapper} (s)", feeds), feeds, [np.int64([[7, -1, 5]])])


def test_array_features_of_a_vector_are_one_row():
    feeds = {"x": noise(5), "i": np.int64([4, 0])}
    check(
        build("y = ai.onnx.ml.ArrayFeatureExtractor(x, i)", feeds),
        feeds,
        [feeds["x"][None, [4, 0]]],
    )


@pytest.mark.parametrize("shape", [(2, 3, 7), (2, 3, 5, 7), (1, 2, 3, 4, 5)])
def test_max_unpool_puts_maxima_back_where_they_were(shape):
    feeds = {"x": noise(*shape)}
    twos = [2] * (len(shape) - 2)
    window = f"<kernel_shape = {twos}, strides = {twos}>"
    nodes = f"peaks, at = MaxPool {window} (x) s = Shape(x) y = MaxUnpool {window} (peaks, at, s)"
    model = build(nodes, feeds, outputs=["peaks", "y"])
    peaks, _ = session(model).run(None, feeds)
    check(model, feeds, [peaks, np.where(np.isin(feeds["x"], peaks), feeds["x"], 0)])


def standardized(x, axes, epsilon=0, after_root=0):
    """The reference counts from one of the values, which is exact for constant data."""
    x = np.longdouble(x) - np.longdouble(x).max(axes, keepdims=True)
    spread = np.sqrt(x.var(axes, keepdims=True) + epsilon) + after_root
    return np.float64((x - x.mean(axes, keepdims=True)) / spread)


NORMALIZATIONS = {
    "y = MeanVarianceNormalization(x)": lambda x: standardized(x, (0, 2, 3), after_root=1e-9),
    "y, m, v = BatchNormalization <training_mode = 1> (x, ones, zeros, zeros, ones)": (
        lambda x: standardized(x, (0, 2, 3), 1e-5)
    ),
    "y = GroupNormalization <num_groups = 3> (x, ones, zeros)": lambda x: standardized(
        x, (2, 3), 1e-5
    ),
    "y = LpNormalization(x)": lambda x: x / np.linalg.norm(np.float64(x), axis=-1, keepdims=True),
    "y = LpNormalization <p = 1> (x)": lambda x: x / np.abs(np.float64(x)).sum(-1, keepdims=True),
}


@pytest.mark.parametrize("node", NORMALIZATIONS, ids=lambda node: node.split(" = ")[1])
@pytest.mark.parametrize(
    ("dtype", "mean", "tolerance"),
    [
        (np.float16, 2000, 1e-3),
        (np.float32, 0.1, 1e-5),
        (np.float32, 1234567.8, 1e-5),
        (np.float64, 1.1e9, 1e-6),
    ],
)
def test_a_normalization_of_a_constant_channel_and_of_a_large_mean(node, dtype, mean, tolerance):
    x = (np.float64(noise(3, 3, 7, 37)) * np.reshape([0, 1, 9], (3, 1, 1)) + mean).astype(dtype)
    constants = {"ones": np.ones(3, dtype), "zeros": np.zeros(3, dtype)}
    check(
        build(node, {"x": x}, constants, opset=21), {"x": x}, [NORMALIZATIONS[node](x)], tolerance
    )
