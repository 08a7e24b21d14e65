"""Sparse matrices in COO, CSR, block CSR and CSC format, for feeding the sparse operators."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

__all__ = ["Coo", "Csc", "Csr", "Matrix", "from_dense", "from_scipy"]

_Array = NDArray[Any]


class Matrix(ABC):
    """The base class of the formats.

    Converting to CSR, CSC or a dense array sums duplicate entries. Explicit zeros stay stored in
    every sparse format.
    """

    values: _Array
    shape: tuple[int, int]

    @abstractmethod
    def to_coo(self) -> Coo: ...

    def to_csr(self, block: int = 1) -> Csr:
        """Converts to CSR, or with a `block` of 4, 8 or 16 to block CSR.

        Block CSR stores in full each `block` x `block` square that has an entry.
        """
        _check_block(block)
        coo = self.to_coo()
        height, width = (_blocks(side, block) for side in self.shape)
        keys = coo.rows // block * width + coo.columns // block
        kept, places = np.unique(keys, return_inverse=True)
        values = np.zeros((len(kept), block, block), coo.values.dtype)
        np.add.at(values, (places, coo.rows % block, coo.columns % block), coo.values)
        offsets = np.searchsorted(kept, np.arange(height + 1) * width)
        return Csr(
            values if block > 1 else values.ravel(), kept % max(width, 1), offsets, self.shape
        )

    def to_csc(self) -> Csc:
        csr = self.to_coo().transposed().to_csr()
        return Csc(csr.values, csr.indices, csr.offsets, self.shape)

    def to_dense(self) -> _Array:
        coo = self.to_coo()
        dense = np.zeros(self.shape, coo.values.dtype)
        np.add.at(dense, (coo.rows, coo.columns), coo.values)
        return dense


@dataclass(eq=False)
class Coo(Matrix):
    """Coordinate format: each value has a row and a column, and the order is free."""

    values: _Array
    rows: _Array
    columns: _Array
    shape: tuple[int, int]

    def __post_init__(self) -> None:
        self.values, self.shape = _vector("values", self.values), _shape(self.shape)
        self.rows = _indices("row", self.rows, len(self.values), self.shape[0])
        self.columns = _indices("column", self.columns, len(self.values), self.shape[1])

    def to_coo(self) -> Coo:
        return self

    def transposed(self) -> Coo:
        return Coo(self.values, self.columns, self.rows, self.shape[::-1])


@dataclass(eq=False)
class Csr(Matrix):
    """Row i has the entries from `offsets[i]` to `offsets[i + 1]`, in the columns `indices`.

    In block CSR, `values` is [entries, block, block], and rows and columns count blocks.
    """

    values: _Array
    indices: _Array
    offsets: _Array
    shape: tuple[int, int]

    def __post_init__(self) -> None:
        self.values, self.shape = np.asarray(self.values), _shape(self.shape)
        if self.values.ndim != 1 and self.values.shape[1:] not in [(4, 4), (8, 8), (16, 16)]:
            found = self.values.shape
            raise ValueError(f"values must be a vector, or squares of 4, 8 or 16, not {found}")
        height, width = (_blocks(side, self.block) for side in self.shape)
        self.indices = _indices("column", self.indices, len(self.values), width)
        self.offsets = _offsets(self.offsets, height, len(self.values))

    @property
    def block(self) -> int:
        return 1 if self.values.ndim == 1 else int(self.values.shape[1])

    def to_coo(self) -> Coo:
        down, across = np.indices((self.block, self.block))
        rows = (_expand_offsets(self.offsets)[:, None, None] * self.block + down).ravel()
        columns = (self.indices[:, None, None] * self.block + across).ravel()
        inside = (rows < self.shape[0]) & (columns < self.shape[1])
        return Coo(self.values.ravel()[inside], rows[inside], columns[inside], self.shape)

    def feeds(self, prefix: str = "") -> dict[str, _Array]:
        """Returns the four inputs of the sparse operators, with `prefix` before each name."""
        arrays = {"values": self.values, "indices": self.indices, "offsets": self.offsets}
        arrays["shape"] = np.array(self.shape, np.int64)
        return {prefix + name: array for name, array in arrays.items()}


@dataclass(eq=False)
class Csc(Matrix):
    """Column i has the entries from `offsets[i]` to `offsets[i + 1]`, in the rows `indices`."""

    values: _Array
    indices: _Array
    offsets: _Array
    shape: tuple[int, int]

    def __post_init__(self) -> None:
        self.values, self.shape = _vector("values", self.values), _shape(self.shape)
        self.indices = _indices("row", self.indices, len(self.values), self.shape[0])
        self.offsets = _offsets(self.offsets, self.shape[1], len(self.values))

    def to_coo(self) -> Coo:
        return Coo(self.values, self.indices, _expand_offsets(self.offsets), self.shape)


def from_dense(matrix: ArrayLike) -> Coo:
    """Returns the nonzero elements of a dense matrix."""
    dense = np.asarray(matrix)
    shape = _shape(dense.shape)
    rows, columns = np.nonzero(dense)
    return Coo(dense[rows, columns], rows, columns, shape)


def from_scipy(matrix: Any) -> Coo:
    """Converts a matrix or an array of scipy.sparse, in any of its formats."""
    shape = _shape(matrix.shape)
    coo = matrix.tocoo()
    return Coo(coo.data, coo.row, coo.col, shape)


def _blocks(size: int, block: int) -> int:
    return -(-size // block)


def _expand_offsets(offsets: _Array) -> _Array:
    """Returns each entry's row in CSR, or column in CSC: [0, 2, 2, 3] gives [0, 0, 2]."""
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))


def _check_block(block: int) -> None:
    if block not in (1, 4, 8, 16):
        raise ValueError(f"block must be 1, 4, 8 or 16, not {block}")


def _shape(shape: tuple[int, ...]) -> tuple[int, int]:
    if len(shape) != 2 or not all(0 <= side <= 1 << 30 for side in shape):
        raise ValueError(f"a sparse matrix has from 0 to 2^30 rows and columns, not {shape}")
    return int(shape[0]), int(shape[1])


def _vector(name: str, items: ArrayLike) -> _Array:
    vector = np.asarray(items)
    if vector.ndim != 1:
        raise ValueError(f"the {name} must be a vector, but have shape {vector.shape}")
    return vector


def _integers(name: str, items: ArrayLike, count: int) -> _Array:
    vector = _vector(name, items)
    if len(vector) != count or (count > 0 and vector.dtype.kind not in "iu"):
        raise ValueError(f"expected {count} integers as {name}, not {len(vector)} {vector.dtype}")
    return vector.astype(np.int64, copy=False)


def _indices(axis: str, items: ArrayLike, count: int, limit: int) -> _Array:
    indices = _integers(f"{axis} indices", items, count)
    outside = indices[(indices < 0) | (indices >= limit)]
    if len(outside):
        raise ValueError(f"the {axis} index {outside[0]} is out of range for {limit}")
    return indices


def _offsets(items: ArrayLike, lines: int, count: int) -> _Array:
    offsets = _integers("offsets", items, lines + 1)
    if offsets[0] != 0 or offsets[-1] != count:
        raise ValueError(f"offsets must run from 0 to {count}, not {offsets[0]} to {offsets[-1]}")
    (falls,) = np.nonzero(offsets[1:] < offsets[:-1])
    if len(falls):
        raise ValueError(f"the offsets are out of order at {falls[0]}")
    return offsets
