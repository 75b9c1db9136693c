"""Arithmetic on vectors of length 1, in blocks, so that memory does not grow with the square of their number."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
BLOCK = 4000
# The label of a row that belongs to no centre.
UNPLACED = -1
# Half precision halves the table and the memory.
STORED_TYPE = "<f2"


def unit(vectors: Array) -> Array:
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return np.asarray(vectors / np.maximum(lengths, 1e-9), np.float32)


def to_bytes(vector: Array) -> bytes:
    return vector.astype(STORED_TYPE).tobytes()


def from_bytes(stored: bytes | memoryview) -> Array:
    return np.frombuffer(stored, STORED_TYPE).astype(np.float32)


def _blocks(vectors: Array) -> Iterator[tuple[slice, Array]]:
    for start in range(0, len(vectors), BLOCK):
        yield (rows := slice(start, start + BLOCK)), vectors[rows].astype(np.float32)


def nearest(vectors: Array, centres: Array) -> tuple[Array, Array]:
    """Each vector's nearest centre, and its cosine to it."""
    labels, cosines = np.full(len(vectors), UNPLACED), np.zeros(len(vectors), np.float32)
    for rows, block in _blocks(vectors) if len(centres) else ():
        products = block @ centres.T
        labels[rows], cosines[rows] = products.argmax(axis=1), products.max(axis=1)
    return labels, cosines


def cosines_to_own(vectors: Array, labels: Array, centres: Array) -> Array:
    """Each vector's cosine to the centre that its label names, or 0 if it has none."""
    cosines = np.zeros(len(vectors), np.float32)
    for rows, block in _blocks(vectors) if len(centres) else ():
        cosines[rows] = np.einsum("ij,ij->i", block, centres[labels[rows]])
    return np.where(labels == UNPLACED, 0, cosines)


def sums_by_label(vectors: Array, labels: Array, count: int) -> Array:
    sums = np.zeros((count, vectors.shape[1]), np.float32)
    for rows, block in _blocks(vectors):
        sums += (labels[rows] == np.arange(count)[:, None]).astype(np.float32) @ block
    return sums


def coherence(sums: Array, sizes: Array | int) -> Array:
    """The mean cosine between the vectors that make each sum."""
    return np.asarray(((sums**2).sum(axis=-1) - sizes) / np.maximum(sizes * (sizes - 1.0), 1))
