"""Operators that are made of others, against NumPy and ONNX's reference."""

import numpy as np
import pytest

from harness import build, check, noise, operators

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
