"""A regression whose coefficients differ by task: β_t = m_k(t) + e_t, with normal m and e.

Tasks fall into clusters k. Variances are multiples of the noise's, and e is integrated out, so
everything follows from each task's sums of squares and products.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import fcluster, ward
from scipy.special import softmax

from fdiv.contracts import FloatArray
from fdiv.numerics.gaussian import normalize
from fdiv.numerics.whitening import spectrum

_SPREADS = np.append(0, np.geomspace(1e-3, 1e6, 37))  # variances of e, from unseen to noiseless
_CLUSTERS = (2, 3, 4, 6, 9)  # more are as well described by e
_OWN_SHARES = (0.0, 0.01, 0.05, 0.25)  # of the variance between tasks, that e keeps beside clusters
_LEAST_NOISE = 1e-5  # for y of variance 1; what is left of a sum or a copy is only rounding
_STEPS = 12  # from Ward's clusters the memberships settle in a few
_TEMPERATURE = 3.0  # on the evidence; no one clustering is true, and an average errs less


class Effects(NamedTuple):
    """`gain` is in log evidence over coefficients of 0, and `noise` is a variance."""

    gain: float
    coefficients: FloatArray  # (tasks, terms)
    noise: float


def averaged(fits: list[Effects]) -> Effects:
    """By their evidence. The gain is the best one's."""
    gains, coefficients, noises = map(np.array, zip(*fits, strict=True))
    odds = softmax(gains / _TEMPERATURE)
    return Effects(gains.max(), np.tensordot(odds, coefficients, 1), odds @ noises)


class TaskSums:
    """Each task's XᵀX and Xᵀy, on that task's principal axes; and yᵀy and the rows of them all."""

    def __init__(self, grams: FloatArray, moments: FloatArray, squares: float, n: int) -> None:
        self._values, self._axes = spectrum(grams)
        self._moments = np.einsum("tij,ti->tj", self._axes, moments)
        self._squares, self._n = squares + n * _LEAST_NOISE, n
        gains, left, _ = self._alone(_SPREADS[:, None, None])
        self._spread = spread = float(_SPREADS[best := gains.argmax()])
        own = self._unrotated(spread * self._moments / (1 + spread * self._values))
        self.unclustered = Effects(gains[best], own, left[best] / n)

    def _unrotated(self, vectors: FloatArray) -> FloatArray:
        return np.asarray(np.einsum("tij,tj->ti", self._axes, vectors))

    def _alone(self, spread: FloatArray | float) -> tuple[FloatArray, FloatArray, FloatArray]:
        """With m = 0: the gain, the squares that are left, and the log determinant."""
        shrink = 1 + spread * self._values
        left = self._squares - np.sum(spread * np.square(self._moments) / shrink, axis=(-2, -1))
        left, volume = np.maximum(left, 1e-9 * self._squares), np.log(shrink).sum(axis=(-2, -1))
        return (self._n * np.log(self._squares / left) - volume) / 2, left, volume

    def _starts(self, own: FloatArray) -> Iterator[FloatArray]:
        """Memberships by Ward's method, on the leading axes of the tasks' coefficients."""
        left, sizes, _ = np.linalg.svd(own - own.mean(axis=0), full_matrices=False)
        for count in (count for count in _CLUSTERS if count < len(own)):
            labels = fcluster(ward((left * sizes)[:, :count]), count, "maxclust")
            yield np.eye(labels.max())[labels - 1]

    def _clusterings(self, starts: list[FloatArray], spread: float) -> Iterator[Effects]:
        """Variational Bayes from each start, with `spread` as the variance of e."""
        shrink, (n_tasks, width) = 1 + spread * self._values, self._values.shape
        grams = (self._axes * (self._values / shrink)[:, None]) @ self._axes.swapaxes(1, 2)
        flat, moments = grams.reshape(n_tasks, -1), self._unrotated(self._moments / shrink)
        _, squares, volume = map(float, self._alone(spread))
        for members in starts:
            prior = self._spread
            for _ in range(_STEPS):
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
            volumes = volume + np.linalg.slogdet(precisions * fitted)[1].sum()
            naming = np.sum(used * np.log((used + 1e-300) / shares))
            naming += (len(centers) - 1) * np.log(n_tasks) / 2
            gain = (self._n * np.log(self._squares / self._n / noise) - volumes) / 2 - naming
            shared = members @ centers
            own = spread * (moments - np.einsum("tij,tj->ti", grams, shared))
            yield Effects(gain, shared + own, noise)

    def clustered(self) -> Effects:
        """The average over numbers of clusters and shares of e, and no clusters."""
        fits = [self.unclustered]
        if self._spread and (starts := list(self._starts(fits[0].coefficients))):
            for share in _OWN_SHARES:
                fits += self._clusterings(starts, share * self._spread)
        return averaged(fits)
