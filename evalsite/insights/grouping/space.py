"""Makes any embedding model's vectors comparable by the same thresholds, whatever a question's language."""

import io
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np

from evalsite.insights.grouping.probes import PROBES
from evalsite.insights.grouping.vectors import Array, unit

PROBE_TEXTS = [text for translations in PROBES for text in translations]
# Longer vectors are projected to this length, so that 100,000 of them fit in 100 MB.
MOST_DIMENSIONS = 512


@dataclass(frozen=True)
class Space:
    # What all questions share. Without it, unrelated questions have a cosine near 0 in every model.
    mean: Array
    # The directions in which a translation differs from its original, one to a row.
    languages: Array

    @classmethod
    def from_probes(cls, vectors: Array) -> Self:
        """Takes the model's vectors of PROBE_TEXTS."""
        by_language = vectors.reshape(len(PROBES), -1, vectors.shape[1]).mean(axis=0)
        _left, weights, directions = np.linalg.svd(by_language[1:] - by_language[0], full_matrices=False)
        return cls(vectors.mean(axis=0), directions * (weights > 1e-4)[:, None])

    @classmethod
    def from_bytes(cls, stored: bytes | memoryview) -> Self:
        rows = np.load(io.BytesIO(stored))
        return cls(rows[0], rows[1:])

    @property
    def dimensions(self) -> int:
        return min(len(self.mean), MOST_DIMENSIONS)

    def to_bytes(self) -> bytes:
        np.save(file := io.BytesIO(), np.vstack([self.mean, self.languages]))
        return file.getvalue()

    def apply(self, vectors: Array) -> Array:
        centred = vectors - self.mean
        centred -= centred @ self.languages.T @ self.languages
        return unit(centred @ _projection(len(self.mean)) if len(self.mean) > MOST_DIMENSIONS else centred)


@cache
def _projection(dimensions: int) -> Array:
    # Stored vectors depend on these numbers, and NumPy promises never to change RandomState's.
    return np.random.RandomState(0).standard_normal((dimensions, MOST_DIMENSIONS)).astype(np.float32)
