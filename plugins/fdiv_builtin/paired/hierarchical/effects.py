"""A regression whose coefficients differ by task: β_t = m_k(t) + e_t, with normal m and e.

Tasks fall into clusters k. Variances are multiples of the noise's, and e is integrated out, so
everything follows from each task's sums of squares and products.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy
from scipy.special import softmax

from fdiv.contracts import FloatArray
from fdiv.numerics.gaussian import normalize
from fdiv.numerics.whitening import spectrum


class Effects(NamedTuple):
    """`gain` is in log evidence over coefficients of 0, and `noise` is a variance."""

    gain: float
    coefficients: FloatArray  # (tasks, terms)
    noise: float


def averaged(fits: list[Effects]) -> Effects:
    """By their evidence. The gain is the best one's."""
    gains, coefficients, noises = map(np.array, zip(*fits, strict=True))
    odds = softmax(gains)
    return Effects(gains.max(), np.tensordot(odds, coefficients, 1), odds @ noises)


class TaskSums:
    """Each task's XᵀX and Xᵀy, on that task's principal axes; and yᵀy and the rows of them all."""

    def __init__(self, grams: FloatArray, moments: FloatArray, squares: float, n: int) -> None:
        self._values, self._axes = spectrum(grams)
        self._moments = np.einsum("tij,ti->tj", self._axes, moments)
        # y has variance 1. The floor on the noise is for a sum or a copy, which leaves rounding.
        self._squares, self._n = squares + n * 1e-5, n
        variances = np.append(0, np.geomspace(1e-3, 1e6, 37))  # of e, from unseen to noiseless
        gains, left, _ = self._without_clusters(variances[:, None, None])
        self._variance = variance = float(variances[best := gains.argmax()])
        own = self._unrotated(variance * self._moments / (1 + variance * self._values))
        self.unclustered = Effects(gains[best], own, left[best] / n)

    def _unrotated(self, vectors: FloatArray) -> FloatArray:
        return np.asarray(np.einsum("tij,tj->ti", self._axes, vectors))

    def _without_clusters(
        self, variance: FloatArray | float
    ) -> tuple[FloatArray, FloatArray, FloatArray]:
        """With m = 0: the gain, the squares that are left, and the log determinant."""
        shrink = 1 + variance * self._values
        left = self._squares - np.sum(variance * np.square(self._moments) / shrink, axis=(-2, -1))
        left, log_det = np.maximum(left, 1e-9 * self._squares), np.log(shrink).sum(axis=(-2, -1))
        return (self._n * np.log(self._squares / left) - log_det) / 2, left, log_det

    def _starts(self, own: FloatArray) -> Iterator[FloatArray]:
        """Memberships by Ward's method, on the leading axes of the tasks' coefficients."""
        left, sizes, _ = np.linalg.svd(own - own.mean(axis=0), full_matrices=False)
        for count in (2, 3, 4, 6, 9):  # more clusters are as well described by e
            if count >= len(own):
                break
            labels = scipy.cluster.hierarchy.fcluster(
                scipy.cluster.hierarchy.ward((left * sizes)[:, :count]), count, "maxclust"
            )
            yield np.eye(labels.max())[labels - 1]

    def _clusterings(self, starts: list[FloatArray], variance: float) -> Iterator[Effects]:
        """Variational Bayes from each start, at this `variance` of e."""
        shrink, (n_tasks, width) = 1 + variance * self._values, self._values.shape
        grams = (self._axes * (self._values / shrink)[:, None]) @ self._axes.swapaxes(1, 2)
        flat, moments = grams.reshape(n_tasks, -1), self._unrotated(self._moments / shrink)
        _, squares, log_det = map(float, self._without_clusters(variance))
        for members in starts:
            prior = self._variance
            for _ in range(12):
                precisions = (members.T @ flat).reshape(-1, width, width) + np.eye(width) / prior
                inverses = np.linalg.inv(precisions)
                pulls = members.T @ moments
                centers = np.einsum("kij,kj->ki", inverses, pulls)
                noise = max(squares - np.sum(centers * pulls), 1e-9 * squares) / self._n
                seconds = inverses + centers[:, :, None] * centers[:, None] / noise
                fits = moments @ centers.T / noise - flat @ seconds.reshape(len(centers), -1).T / 2
                used, shares, fitted = members, members.mean(axis=0) + 1e-12, prior
                members = normalize(fits, shares)[0]
                prior = float(np.einsum("kii->", seconds)) / centers.size
                if np.abs(members - used).max() < 0.01 and abs(prior / fitted - 1) < 0.05:
                    break
            log_dets = log_det + np.linalg.slogdet(precisions * fitted)[1].sum()
            assignment_cost = np.sum(used * np.log((used + 1e-300) / shares))
            assignment_cost += (len(centers) - 1) * np.log(n_tasks) / 2
            deviance = self._n * np.log(self._squares / self._n / noise)
            gain = (deviance - log_dets) / 2 - assignment_cost
            shared = members @ centers
            own = variance * (moments - np.einsum("tij,tj->ti", grams, shared))
            yield Effects(gain, shared + own, noise)

    def clustered(self) -> Effects:
        """The average over numbers of clusters and shares of e, and no clusters."""
        fits = [self.unclustered]
        if self._variance and (starts := list(self._starts(fits[0].coefficients))):
            for share in (0.0, 0.01, 0.05, 0.25):  # of the variance between tasks
                fits += self._clusterings(starts, share * self._variance)
        return averaged(fits)
