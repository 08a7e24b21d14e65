"""The transcendental functions, against long double, within the errors that the manual states."""

import numpy as np
import pytest

from harness import ISAS, build, session

pytestmark = [
    pytest.mark.parametrize("isa", ISAS),
    pytest.mark.parametrize("dtype", [np.float32, np.float64]),
    pytest.mark.filterwarnings("ignore::RuntimeWarning"),
]


def softplus(x):
    return np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))


# The exact function, and the largest error in units of the last place.
FUNCTIONS = {
    "Acos": (np.arccos, 4),
    "Acosh": (np.arccosh, 4),
    "Asin": (np.arcsin, 4),
    "Asinh": (np.arcsinh, 4),
    "Atan": (np.arctan, 4),
    "Atanh": (np.arctanh, 4),
    "Celu <alpha = 0.5>": (lambda x: np.where(x > 0, x, np.expm1(2 * x) / 2), 4),
    "Cos": (np.cos, 4),
    "Cosh": (np.cosh, 4),
    "Elu <alpha = 3.0>": (lambda x: np.where(x > 0, x, 3 * np.expm1(x)), 4),
    "Exp": (np.exp, 2),
    "Expm1": (np.expm1, 4),
    "Log": (np.log, 4),
    "Log1p": (np.log1p, 4),
    "Mish": (lambda x: x * np.tanh(softplus(x)), 6),
    "Selu <alpha = 1.5, gamma = 2.0>": (lambda x: np.where(x > 0, 2 * x, 3 * np.expm1(x)), 4),
    "Sin": (np.sin, 4),
    "Sinh": (np.sinh, 4),
    "Softplus": (softplus, 4),
    "Tan": (np.tan, 6),
    "Tanh": (np.tanh, 4),
}


def arguments(dtype):
    """Numbers of every size, and more of them where the functions bend or their code changes."""
    limits = np.finfo(dtype)
    sizes = [
        np.geomspace(np.longdouble(limits.smallest_subnormal), np.longdouble(limits.max), 3001),
        *(np.linspace(0, end, 5001) for end in (1, 4, 30, 110, 760, 50000)),
        1 + limits.eps * np.arange(-50, 50),
        np.arange(1, 26000) * np.pi / 2,
        [np.inf, np.nan],
    ]
    positive = np.concatenate(sizes).astype(dtype)
    return np.concatenate([positive, -positive])


def run(nodes, feeds, isa, constants=None):
    return session(build(nodes, feeds, constants, opset=29), isa=isa).run(None, feeds)[0]


def check_ulps(actual, exact, most, *operands):
    rounded = exact.astype(actual.dtype)
    is_same = (actual == rounded) | (np.isnan(actual) & np.isnan(rounded))
    errors = np.where(is_same, 0, np.abs(actual - exact) / np.spacing(np.abs(rounded)))
    worst = np.argmax(np.nan_to_num(errors, nan=np.inf))
    assert errors.flat[worst] <= most, [each.flat[worst] for each in (*operands, actual, exact)]
    is_zero = exact == 0
    np.testing.assert_array_equal(np.signbit(actual[is_zero]), np.signbit(exact[is_zero]))


@pytest.mark.parametrize("function", FUNCTIONS)
def test_the_error_is_within_its_bound(function, dtype, isa):
    exact, most = FUNCTIONS[function]
    x = arguments(dtype)
    check_ulps(run(f"y = {function} (x)", {"x": x}, isa), exact(x.astype(np.longdouble)), most, x)


@pytest.mark.parametrize("function", ["Sin", "Log", "Elu"])
def test_a_result_does_not_depend_on_its_neighbours(function, dtype, isa):
    x = np.array([0.3, 1e9, -2, 7, np.nan, 0] * 7, dtype)
    whole = run(f"y = {function} (x)", {"x": x}, isa)
    for i in range(6):
        alone = run(f"y = {function} (x)", {"x": x[i : i + 1]}, isa)
        np.testing.assert_array_equal(whole[i::6], alone.repeat(7))


def test_powers_follow_the_c_standard(dtype, isa):
    sizes = [0, 1e-42, 1e-20, 0.25, 0.5, 0.999, 1, 1.001, 2, 2.2, 3, 7, 40, 1e10, 3e38, np.inf]
    numbers = np.array([*sizes, *np.negative(sizes), np.nan], dtype)
    x, e = (np.ascontiguousarray(each) for each in np.meshgrid(numbers, numbers))
    exact = np.power(x.astype(np.longdouble), e.astype(np.longdouble))
    check_ulps(run("y = Pow(x, e)", {"x": x, "e": e}, isa), exact, 1.5, x, e)
    for row, exponent in enumerate(numbers):
        actual = run("y = Pow(x, e)", {"x": x[row]}, isa, {"e": np.array(exponent)})
        check_ulps(actual, exact[row], 1.5, x[row], e[row])
