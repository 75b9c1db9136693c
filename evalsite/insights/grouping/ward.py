"""Ward's hierarchical clustering of a few thousand vectors, and the choice of where to cut its tree."""

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform

from evalsite.insights.grouping.vectors import Array

# The distances between this many take about 110 MB while they are clustered.
MOST_VECTORS = 3000
CUTS_TRIED = 24
# The mean cosine within the clusters of a cut. Below it, they are broad areas and not topics.
LEAST_COHESION = 0.42
# About this many questions are close just by being one sentence, reworded or translated.
REWORDINGS = 3


class WardTree:
    def __init__(self, vectors: Array) -> None:
        """Takes at least two vectors of length 1."""
        self.vectors = vectors.astype(np.float32)
        # A matrix product is many times quicker than SciPy's own pairwise distances.
        cosines = squareform(self.vectors @ self.vectors.T, checks=False)
        self.merges = linkage(np.sqrt(np.maximum(2 - 2 * cosines, 0)), "ward")

    def cut(self, count: int) -> Array:
        """Each vector's cluster, numbered from 0. There are fewer than `count` if the vectors do not differ enough."""
        return np.asarray(fcluster(self.merges, count, "maxclust") - 1)

    def best_cut(self, most: int) -> Array:
        """The cut into at most `most` clusters that separates them best, by the silhouette."""
        most = max(min(most, len(self.vectors) - 1), 2)
        cuts = [self.cut(count) for count in np.unique(np.geomspace(2, most, CUTS_TRIED).round().astype(int))]
        return max(cuts, key=self._quality)

    def branches(self, weights: Array) -> tuple[Array, Array]:
        """The weighted sum of the vectors, and the weight, under every node of the tree, with its leaves."""
        count = len(self.vectors)
        sums = np.empty((2 * count - 1, self.vectors.shape[1]), np.float32)
        sums[:count], sizes = self.vectors * weights[:, None], np.resize(weights, len(sums))
        for node, (left, right) in enumerate(self.merges[:, :2].astype(int), count):
            sums[node], sizes[node] = sums[left] + sums[right], sizes[left] + sizes[right]
        return sums, sizes

    def _quality(self, labels: Array) -> tuple[bool, float]:
        """Whether the clusters are narrow enough, and their silhouette."""
        members = labels == np.arange(labels.max() + 1)[:, None]
        sizes, rows = members.sum(axis=1), np.arange(len(labels))
        if len(sizes) == 1:
            return False, 0
        # With cosine distance, the mean distance to a cluster needs only the sum of its vectors.
        totals = sizes - self.vectors @ (members.astype(np.float32) @ self.vectors).T
        within = totals[rows, labels] / np.maximum(sizes[labels] - 1, 1)
        totals[rows, labels] = np.inf
        between = (totals / sizes).min(axis=1)
        scores = (between - within) / np.maximum(np.maximum(between, within), 1e-6)
        has_company = sizes[labels] > 1
        # Tiny clusters are close without being topics, so their number counts against a cut.
        silhouette = np.where(has_company, scores, 0).mean() * (1 - len(sizes) / len(labels)) ** REWORDINGS
        return bool(has_company.any() and 1 - within[has_company].mean() >= LEAST_COHESION), float(silhouette)
