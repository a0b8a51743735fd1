"""Other two-sample tests. Each is a function of two arrays and a generator, and gives a p-value."""

import numpy as np
from scipy.spatial.distance import pdist, squareform
from scipy.special import logsumexp
from scipy.stats import mannwhitneyu
from sklearn.ensemble import HistGradientBoostingClassifier


def _pooled(a, b, rng, permutations):
    """The scaled rows, and each labelling's weights for the gap in means, the true one first."""
    rows = np.concatenate([a, b])
    signs = np.repeat([1 / len(a), -1 / len(b)], [len(a), len(b)])
    signs = np.vstack([signs, rng.permuted(np.tile(signs, (permutations, 1)), axis=1)])
    return rows / np.maximum(rows.std(axis=0), 1e-12), signs


def median_mmd(a, b, rng):
    """Gretton's test: a Gaussian kernel whose width is the median distance, after scaling."""
    rows, signs = _pooled(a, b, rng, 999)
    distances = pdist(rows, "sqeuclidean")
    kernel = np.exp(-squareform(distances) / (2 * np.median(distances[distances > 0])))
    statistics = ((signs @ kernel) * signs).sum(axis=1)
    return np.mean(statistics >= statistics[0] - 1e-12)


def fused_mmd(a, b, rng):
    """After MMD-FUSE: a soft maximum of normalised MMDs, over ten widths of two kernels.

    It has 199 permutations, since each costs twenty products with a kernel matrix.
    """
    rows, signs = _pooled(a, b, rng, 199)
    signs, n, each = signs.astype(np.float32), min(len(a), len(b)), []
    for metric, power in (("euclidean", 2), ("cityblock", 1)):
        distances = pdist(rows, metric)
        low, high = np.quantile(distances[distances > 0], [0.05, 0.95])
        exponents = squareform((-(distances**power) / power).astype(np.float32))
        for width in np.linspace(low / 2, 2 * high, 10).tolist():
            kernel = np.exp(np.maximum(exponents / width**power, -30))
            np.fill_diagonal(kernel, 0)
            size = np.linalg.norm(kernel) / len(kernel)
            # The diagonal is left out, and so is what the kernel's mean would add in its place.
            gaps = ((signs @ kernel) * signs).sum(axis=1, dtype=float)
            each.append((gaps + kernel.mean() * (1 / len(a) + 1 / len(b))) / size)
    statistics = logsumexp(n * np.array(each), axis=0)
    return np.mean(statistics >= statistics[0] - 1e-6)


def boosted_trees(a, b, rng):
    """A classifier is fitted on half the rows, and a rank test compares its scores of the rest."""
    (a, later_a), (b, later_b) = (np.array_split(rng.permutation(side), 2) for side in (a, b))
    model = HistGradientBoostingClassifier(
        learning_rate=0.08, max_leaf_nodes=12, early_stopping=False, random_state=0
    ).fit(np.concatenate([a, b]), np.repeat([1, 0], [len(a), len(b)]))
    scores = map(model.decision_function, (later_a, later_b))
    return mannwhitneyu(*scores, alternative="greater").pvalue


PEERS = {"MMD": median_mmd, "fused MMD": fused_mmd, "trees": boosted_trees}
