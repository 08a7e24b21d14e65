"""Conversions between sparse formats, against SciPy's."""

import numpy as np
import pytest
import scipy.sparse

from harness import assert_close, noise
from tenon import sparse

DENSE = noise(21, 35) * (noise(21, 35, seed=1) > 1.3)
DENSE[4:13] = 0
FORMS = {
    "coo": lambda m: m.to_coo(),
    "csr": lambda m: m.to_csr(),
    "csc": lambda m: m.to_csc(),
    **{f"blocks of {n}": lambda m, n=n: m.to_csr(n) for n in (4, 8, 16)},
}


@pytest.mark.parametrize("dense", [DENSE, DENSE * 0, DENSE[:0], DENSE[:, :0]], ids=np.shape)
@pytest.mark.parametrize("first", FORMS)
@pytest.mark.parametrize("second", FORMS)
def test_each_format_converts_to_each(dense, first, second):
    result = FORMS[second](FORMS[first](sparse.from_dense(dense))).to_dense()
    np.testing.assert_array_equal(result, dense, strict=True)


@pytest.mark.parametrize("form", ["coo", "csr", "csc", "bsr", "lil", "dok"])
@pytest.mark.parametrize("kind", [scipy.sparse.coo_array, scipy.sparse.coo_matrix])
def test_from_scipy(kind, form):
    assert_close(sparse.from_scipy(kind(DENSE).asformat(form)).to_dense(), DENSE)


def test_the_arrays_are_those_of_scipy():
    dense = DENSE[:20, :32]
    ours = sparse.from_dense(dense)
    for own, theirs in (
        (ours.to_csr(), scipy.sparse.csr_array(dense)),
        (ours.to_csc(), scipy.sparse.csc_array(dense)),
        (ours.to_csr(4), scipy.sparse.bsr_array(dense, blocksize=(4, 4))),
    ):
        theirs.sort_indices()
        np.testing.assert_array_equal(own.values, theirs.data)
        np.testing.assert_array_equal(own.indices, theirs.indices)
        np.testing.assert_array_equal(own.offsets, theirs.indptr)


def test_repeated_entries_are_summed():
    csr = sparse.Coo([1.0, 2.0, 4.0], [1, 0, 1], [2, 0, 2], (2, 3)).to_csr()
    assert (csr.values.tolist(), csr.indices.tolist()) == ([2, 5], [0, 2])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: sparse.Coo([1], [2], [0], (2, 3)), "row index 2 is out of range for 2"),
        (lambda: sparse.Coo([1], [0], [-1], (2, 3)), "column index -1 is out of range"),
        (lambda: sparse.Coo([1], [0.5], [0], (2, 3)), "integers"),
        (lambda: sparse.Csr([1, 2], [0, 1], [0, 2, 1, 2], (3, 3)), "out of order at 1"),
        (lambda: sparse.Csr([1, 2], [0, 1], [0, 1, 1], (2, 3)), "from 0 to 2"),
        (lambda: sparse.Csc([1], [0], [0, 1], (2, 3)), "expected 4 integers"),
        (lambda: sparse.Csr(np.ones((1, 2, 2)), [0], [0, 1], (2, 2)), "squares of 4"),
        (lambda: sparse.from_dense(DENSE).to_csr(3), "block must be"),
        (lambda: sparse.from_dense([1, 2]), "rows and columns"),
    ],
)
def test_refusals(make, message):
    with pytest.raises(ValueError, match=message):
        make()
