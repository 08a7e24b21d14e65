"""Classical machine learning, and text."""

from typing import Any

import numpy as np
from onnx.numpy_helper import from_array

from .spec import Case, Operand, case, const, graph, real, texts, whole

ROWS = real(1000, 20)
TABLE = real(10000, 50)
WORDS = [f"w{number}" for number in range(1000)]


def numbers(count: int) -> list[float]:
    return [float(x) for x in np.random.default_rng(count).uniform(-1, 1, count)]


def ml(op: str, note: str, *operands: Operand, **attributes: Any) -> Case:
    return case(f"ai.onnx.ml.{op}", note, *operands, **attributes)


def named_trees(prefix: str, trees: int, depth: int, targets: int, mode: str) -> dict[str, Any]:
    """Full trees over 20 features, in which node i has the children 2i + 1 and 2i + 2."""
    inner, count = 2**depth - 1, 2 ** (depth + 1) - 1
    tree, node = np.divmod(np.arange(trees * count), count)
    is_leaf = node >= inner
    lists = {
        "nodes_treeids": tree,
        "nodes_nodeids": node,
        "nodes_featureids": np.random.default_rng(0).integers(0, 20, len(node)),
        "nodes_modes": np.where(is_leaf, "LEAF", mode),
        "nodes_truenodeids": np.where(is_leaf, 0, 2 * node + 1),
        "nodes_falsenodeids": np.where(is_leaf, 0, 2 * node + 2),
        f"{prefix}_treeids": tree[is_leaf],
        f"{prefix}_nodeids": node[is_leaf],
        f"{prefix}_ids": tree[is_leaf] % targets,
    }
    weights = {"nodes_values": numbers(len(node)), f"{prefix}_weights": numbers(is_leaf.sum())}
    return {name: values.tolist() for name, values in lists.items()} | weights


def numbered_trees(trees: int, depth: int) -> dict[str, Any]:
    """The same trees as TreeEnsemble lists them."""
    inner = 2**depth - 1
    tree, node = np.divmod(np.arange(trees * inner), inner)
    attributes: dict[str, Any] = {
        "n_targets": 1,
        "tree_roots": range(0, trees * inner, inner),
        "nodes_featureids": np.random.default_rng(0).integers(0, 20, len(node)).tolist(),
        "nodes_modes": from_array(np.zeros(len(node), np.uint8)),
        "nodes_splits": from_array(np.array(numbers(len(node)), np.float32)),
        "leaf_targetids": [0] * trees * (inner + 1),
        "leaf_weights": from_array(np.array(numbers(trees * (inner + 1)), np.float32)),
    }
    for side, child in (("true", 2 * node + 1), ("false", 2 * node + 2)):
        leaf = tree * (inner + 1) + child - inner
        ids = np.where(child >= inner, leaf, tree * inner + child)
        attributes[f"nodes_{side}nodeids"] = ids.tolist()
        attributes[f"nodes_{side}leafs"] = (child >= inner).astype(int).tolist()
    return attributes


def support_vectors(kernel: str, classes: int, each: int) -> dict[str, Any]:
    return {
        "kernel_type": kernel,
        "kernel_params": [0.05, 0.5, 3.0],
        "classlabels_ints": range(classes),
        "vectors_per_class": [each] * classes,
        "support_vectors": numbers(classes * each * 20),
        "coefficients": numbers((classes - 1) * classes * each),
        "rho": numbers(classes * (classes - 1) // 2),
    }


def pairs(keys: list[Any]) -> Operand:
    """A map from these keys to floats."""
    return Operand(lambda random: {key: random.random() for key in keys})


# How skl2onnx writes the distances of a nearest-neighbour model.
NEIGHBOURS = """
    unused, squares = Scan <num_scan_inputs = 1, body = distances (rows, point) => (same, sums) {
        same = Identity(rows)
        difference = Sub(rows, point)
        axes = Constant <value_ints = [1]> ()
        sums = ReduceSumSquare <keepdims = 0> (difference, axes)
    }> (x, points)
    by_row = Transpose(squares)
    distance = Sqrt(by_row)
    nearest, indices = TopK <largest = 0> (distance, k)"""
POINTS = real(2000, 20).fixed()

CASES = [
    case("RegexFullMatch", "20000 texts", texts(20000, 3), pattern=r"w1\d* .*7"),
    case("StringConcat", "20000 texts", texts(20000), texts(20000)),
    case(
        "StringNormalizer",
        "20000 words",
        texts(20000),
        case_change_action="UPPER",
        stopwords=["w1", "w2"],
        locale="C",
    ),
    case("StringSplit", "5000 texts", texts(5000, 8), outputs=2),
    case(
        "TfIdfVectorizer",
        "words",
        whole(200, 200, high=1000),
        mode="TF",
        min_gram_length=1,
        max_gram_length=1,
        max_skip_count=0,
        ngram_counts=[0],
        ngram_indexes=range(1000),
        pool_int64s=range(1000),
    ),
    case(
        "TfIdfVectorizer",
        "pairs of strings",
        Operand(lambda random: random.choice(WORDS[:100], (200, 100)).astype(object)),
        mode="TFIDF",
        min_gram_length=1,
        max_gram_length=2,
        max_skip_count=0,
        ngram_counts=[0, 100],
        ngram_indexes=range(2600),
        weights=numbers(2600),
        pool_strings=WORDS[:100] + [x for a in WORDS[:50] for b in WORDS[:50] for x in (a, b)],
    ),
    case("RegexFullMatch", "long texts", texts(2000, 40), pattern=r"(\w+ )*[a-z]\d{1,3}"),
    case(
        "com.microsoft.Tokenizer",
        "2000 texts",
        texts(2000, 20),
        mark=0,
        mincharnum=1,
        pad_value="#",
        tokenexp="[a-zA-Z0-9_]+",
    ),
    ml("ArrayFeatureExtractor", "10 of 50", TABLE, const(range(0, 50, 5))),
    ml("Binarizer", "10000x50", TABLE),
    ml("CastMap", "1000 keys", pairs(list(range(1000)))),
    ml("CategoryMapper", "20000 words", texts(20000), cats_strings=WORDS, cats_int64s=range(1000)),
    ml("DictVectorizer", "100 of 1000 words", pairs(WORDS[::10]), string_vocabulary=WORDS),
    ml("FeatureVectorizer", "two tables", TABLE, real(10000, 3), inputdimensions=[50, 3]),
    ml("Imputer", "10000x50", TABLE, imputed_value_floats=numbers(50), replaced_value_float=np.nan),
    ml(
        "LabelEncoder",
        "integers",
        whole(100000, high=1100),
        keys_int64s=range(1000),
        values_floats=numbers(1000),
    ),
    ml("LabelEncoder", "to words", whole(20000), keys_int64s=range(1000), values_strings=WORDS),
    *(
        ml(
            "LinearClassifier",
            f"{rows}x{width} to 10",
            real(rows, width),
            outputs=2,
            classlabels_ints=range(10),
            coefficients=numbers(10 * width),
            intercepts=numbers(10),
            post_transform="SOFTMAX",
        )
        for rows, width in ((1, 20), (1000, 20), (1000, 784))
    ),
    ml("LinearRegressor", "10000x50", TABLE, coefficients=numbers(50), intercepts=[1.0]),
    ml("Normalizer", "10000x50", TABLE, norm="L2"),
    ml("OneHotEncoder", "20 categories", whole(20000, high=20), cats_int64s=range(20)),
    ml("Scaler", "10000x50", TABLE, offset=numbers(50), scale=numbers(50)),
    ml("SVMClassifier", "radial", ROWS, outputs=2, **support_vectors("RBF", 3, 200)),
    ml("SVMClassifier", "one row", real(1, 20), outputs=2, **support_vectors("RBF", 3, 200)),
    ml(
        "SVMClassifier",
        "polynomial, with probabilities",
        ROWS,
        outputs=2,
        prob_a=[-1.0] * 10,
        prob_b=numbers(10),
        **support_vectors("POLY", 5, 100),
    ),
    ml(
        "SVMRegressor",
        "radial",
        ROWS,
        kernel_type="RBF",
        kernel_params=[0.05, 0.0, 3.0],
        n_supports=500,
        support_vectors=numbers(500 * 20),
        coefficients=numbers(500),
        rho=[0.5],
    ),
    ml("TreeEnsemble", "100 trees of depth 6", ROWS, opset=5, **numbered_trees(100, 6)),
    *(
        ml(
            "TreeEnsembleClassifier",
            f"{rows}x20",
            real(rows, 20),
            outputs=2,
            classlabels_int64s=range(3),
            post_transform="SOFTMAX",
            **named_trees("class", 150, 4, 3, "BRANCH_LEQ"),
        )
        for rows in (1, 1000)
    ),
    ml(
        "TreeEnsembleRegressor",
        "50 trees of depth 8",
        ROWS,
        n_targets=1,
        **named_trees("target", 50, 8, 1, "BRANCH_LT"),
    ),
    ml("ZipMap", "1000x3", real(1000, 3), classlabels_int64s=range(3)),
    ml("ZipMap", "1000x20 words", ROWS, classlabels_strings=WORDS[100:120]),
    *(
        graph(f"Neighbours of {rows}x20", NEIGHBOURS, x=real(rows, 20), points=POINTS, k=const([5]))
        for rows in (1, 100)
    ),
]
