"""p(y | x) in y's own units: reduce x, put y on a scale, fit there, and add a broad background.

On that scale a measurement is a point, of shape (rows, columns). A count is an interval, with one
more axis for its two ends, and what is a density at a point is a probability there.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import attrs
import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp

from fdiv.contracts import FloatArray, Paired
from fdiv.numerics.gaussian import normalize, squared_distances
from fdiv.numerics.mixture import WhitenedIntervals
from fdiv.numerics.scales import Scaler, is_heavy
from fdiv.parallel import thread_map
from fdiv.tasks.conditional.lscde import fit_lscde
from fdiv.tasks.conditional.mixture import Experts, refine
from fdiv.tasks.information.bases import pilot
from fdiv.tasks.information.reduction import select_subspace
from fdiv.tasks.joint_ratio import JointRatio

_FOLDS = 5  # each gives a member of the average

LogDensity = Callable[[NDArray[Any], FloatArray], FloatArray]


@attrs.frozen(eq=False)
class Response:
    """y's columns at about unit spread. A heavy-tailed one passes through asinh.

    `floor` is the least log width of a kernel, which keeps it from collapsing onto tied values.
    """

    center: FloatArray
    scale: FloatArray
    heavy: NDArray[np.bool_]
    floor: FloatArray

    @classmethod
    def learn(cls, y: FloatArray) -> "Response":
        plain = Scaler.learn(y, warp=False)
        heavy, median = is_heavy(plain(y)), np.median(y, axis=0)
        typical = np.array([np.median(gaps[gaps > 0]) for gaps in np.abs(y - median).T])
        center, scale = np.where(heavy, median, plain.center), np.where(heavy, typical, plain.scale)
        unfloored = cls(center, scale, heavy, np.zeros(y.shape[1]))
        steps = [np.median(np.diff(np.unique(column))) for column in unfloored(y)[0].T]
        # At 0.4 of the step between tied values, their kernels still touch.
        return attrs.evolve(unfloored, floor=np.log(np.maximum(0.4 * np.array(steps), 1e-4)))

    def __call__(self, y: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The scaled values, and each row's log Jacobian."""
        with np.errstate(over="ignore"):
            z = np.clip((y - self.center) / self.scale, -1e100, 1e100)
        jacobian = -np.log(self.scale).sum() - np.log1p(np.square(z)) @ self.heavy / 2
        return np.where(self.heavy, np.arcsinh(z), z), jacobian


@attrs.frozen(eq=False)
class Counts:
    """One column of whole numbers, each of which stands for all that rounds to it.

    The `least` also stands for all that is below it, so the probabilities sum to 1.
    """

    response: Response
    least: float

    @classmethod
    def learn(cls, y: FloatArray, response: Response) -> "Counts":
        return cls(response, 0.0 if y.min() >= 0 else -1e300)

    @property
    def floor(self) -> FloatArray:
        """A kernel may be narrow enough to give one count nearly all its mass."""
        return self.response.floor - 1

    def __call__(self, y: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The scaled intervals, and -inf for each row that is impossible, else 0."""
        counts = np.floor(y + 0.5)
        low, high = (self.response(counts + half)[0] for half in (-0.5, 0.5))
        low[counts <= self.least] = -1e100
        return np.stack([low, high], axis=2), np.where(counts[:, 0] < self.least, -np.inf, 0.0)


def _laplace(z: FloatArray) -> FloatArray:
    if z.ndim == 2:
        return np.asarray(-np.sum(np.abs(z) + np.log(2), axis=1))
    low, high = z[:, 0].T
    distance = np.maximum(np.maximum(low, -high), 0.0)
    sides = np.maximum([high, -low] - distance, 0.0)  # the lengths above and below 0
    return np.asarray(np.log(np.maximum(-np.expm1(-sides).sum(axis=0) / 2, 1e-300)) - distance)


def _with_background(log_density: FloatArray, z: FloatArray, share: float) -> FloatArray:
    """A Laplace component, so that one stray y does not have a density of 0."""
    return np.asarray(np.logaddexp(log_density + np.log1p(-share), _laplace(z) + np.log(share)))


def _best_background(log_density: FloatArray, z: FloatArray) -> tuple[float, float]:
    """The best mean log density, and the share that gives it."""
    shares = (1e-4, 1e-3, 0.01, 0.03, 0.1, 0.3)
    return max((_with_background(log_density, z, s).mean(), s) for s in shares)


@attrs.frozen(eq=False)
class InUnits:
    """The log density of y, from that of its `scaled` form and a `share` of background."""

    response: Response | Counts
    scaled: LogDensity
    share: float

    def __call__(self, x: NDArray[Any], y: FloatArray) -> FloatArray:
        z, jacobian = self.response(y)
        return _with_background(self.scaled(x, z), z, self.share) + jacobian


@attrs.frozen(eq=False)
class Reduction:
    """x's informative coordinates, held within the range that the data had."""

    scaler: Scaler
    basis: FloatArray
    low: FloatArray
    high: FloatArray

    @classmethod
    def learn(cls, data: Paired, seed: int) -> "Reduction":
        scaler = Scaler.learn(data.x)
        scaled = scaler(data.x)
        basis = select_subspace(data._replace(x=scaled), seed).basis
        # With nothing to go by, one constant coordinate makes every x alike.
        basis = basis if len(basis) else np.zeros((1, scaled.shape[1]))
        seen = scaled @ basis.T
        return cls(scaler, basis, seen.min(axis=0), seen.max(axis=0))

    def __call__(self, x: NDArray[Any]) -> FloatArray:
        return np.asarray(np.clip(self.scaler(x) @ self.basis.T, self.low, self.high))


@attrs.frozen(eq=False)
class Average:
    """The log of the mean density of several mixtures, whose means are held within `reach`."""

    reduce: Reduction
    members: list[Experts]
    reach: FloatArray

    def __call__(self, x: NDArray[Any], z: FloatArray) -> FloatArray:
        reduced = self.reduce(x)
        each = [experts.log_density(reduced, z, self.reach) for experts in self.members]
        return np.asarray(logsumexp(each, axis=0) - np.log(len(each)))


class _FoldFit(NamedTuple):
    """One fold's fit, with its log density at the held-out values `z`."""

    experts: Experts
    log_density: FloatArray
    z: FloatArray


def _pooled(members: list[_FoldFit]) -> tuple[float, float]:
    _, logs, targets = zip(*members, strict=True)
    return _best_background(np.concatenate(logs), np.concatenate(targets))


def fit_conditional(data: Paired, counts: bool, seed: int) -> LogDensity:
    """The average of LSCDE fits, each tuned and stopped early on its own held-out fold."""
    x, y, rows = data.x, data.y, pilot(data, seed)
    response, reduce = Response.learn(y[rows]), Reduction.learn(data.take(rows), seed)
    observed = Counts.learn(y, response) if counts else response
    splits = (sampling := data.sampling.take(rows)).splits(_FOLDS)
    seen, points, z = reduce(x[rows]), response(y[rows])[0], observed(y[rows])[0]
    ends = z.reshape(-1, y.shape[1])
    reach = np.stack([ends.min(axis=0) - 0.5, ends.max(axis=0) + 0.5])

    def member(fold: int, size: int, *, all_rows: bool = False) -> _FoldFit:
        fitted, held = splits[fold % len(splits)]
        test, rng = (seen[held], z[held]), np.random.default_rng([seed, 4, fold])
        others = data.sampling.apart_from(rows[held]) if all_rows else None
        train = seen[fitted], z[fitted]

        def draw(count: int) -> tuple[FloatArray, FloatArray]:
            if others is not None:
                at = others[rng.integers(len(others), size=count)]
                return reduce(x[at]), observed(y[at])[0]
            at = sampling.take(fitted).batch(count, rng)
            return train[0][at], train[1][at]

        def judge(experts: Experts) -> float:
            return _best_background(experts.log_density(*test, reach), test[1])[0]

        few = train[0][:2000], points[fitted[:2000]]  # for the start only
        start = fit_lscde(few, (seen[held], points[held]), size, response.floor, seed + fold)
        n_rows = len(train[0] if others is None else others)
        experts = refine(start, draw, judge, n_rows, observed.floor)
        return _FoldFit(experts, experts.log_density(*test, reach), test[1])

    # Averaging makes up for scarce rows, so many rows need fewer folds.
    trial_folds, folds = (2, _FOLDS) if len(x) < 3000 else (1, 2)
    sizes = sorted({min(int(k * np.sqrt(len(rows))) + 2, 200) for k in (0.5, 1.2, 3.2)})
    trials = thread_map(lambda size: [member(fold, size) for fold in range(trial_folds)], sizes)
    size, members = max(zip(sizes, trials, strict=True), key=lambda pair: _pooled(pair[1])[0])
    if len(x) > 3 * len(rows):
        members = [member(trial_folds, size, all_rows=True)]
    else:
        rest = partial(member, size=size, all_rows=len(x) > len(rows))
        members += thread_map(rest, range(trial_folds, folds))
    scaled = Average(reduce, [each.experts for each in members], reach)
    return InUnits(observed, scaled, _pooled(members)[1])


@attrs.frozen(eq=False)
class Reweighted:
    """Kernels of width `sigma` on the `anchors`, each weighted by the ratio there."""

    ratio: JointRatio
    anchors: FloatArray
    response: Response
    sigma: float

    def __call__(self, x: NDArray[Any], z: FloatArray) -> FloatArray:
        weights = self.ratio.crossed(x, self.anchors)
        return _smooth(weights, self.response(self.anchors)[0], z, self.sigma)


def _smooth(weights: FloatArray, anchors: FloatArray, z: FloatArray, sigma: float) -> FloatArray:
    if z.ndim == 3:
        low, high = ((end - anchors.T) / sigma for end in z.transpose(2, 0, 1))
        return WhitenedIntervals(weights, low, high).log_density()
    joint = weights - squared_distances(z, anchors) / (2 * sigma**2)
    height = z.shape[1] * np.log(np.sqrt(2 * np.pi) * sigma)
    return np.asarray(normalize(joint)[1] - normalize(weights)[1] - height)


def conditional_from_ratio(ratio: JointRatio, data: Paired, counts: bool, seed: int) -> LogDensity:
    """p(y | x) ∝ r(x, y) p(y): kernels on observed values of y, weighted by the ratio there."""
    x, y, rows = data.x, data.y, pilot(data, seed)
    response = Response.learn(y[rows])
    observed = Counts.learn(y, response) if counts else response
    held, rest = (rows[at] for at in data.sampling.take(rows).divide(min(len(rows) // 3, 500)))
    # Evenly spaced in rank, the anchors stand for p(y) with less noise than a random draw.
    rest = rest[np.argsort(y[rest, 0], kind="stable")]
    count = min(len(rest), 100 * min(y.shape[1], 3))  # every query row is scored at each
    anchors = y[rest[((np.arange(count) + 0.5) * len(rest) / count).astype(int)]]
    weights, at, z = ratio.crossed(x[held], anchors), response(anchors)[0], observed(y[held])[0]
    widths = np.maximum(np.geomspace(0.02, 1.0, 12), np.exp(observed.floor.max()))
    (_, share), sigma = max((_best_background(_smooth(weights, at, z, w), z), w) for w in widths)
    scaled = Reweighted(ratio, anchors, response, sigma)
    return InUnits(observed, scaled, share)
