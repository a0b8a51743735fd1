"""Laws of x and y whose mutual information is known. Each is a `draw(rng, n)` and its nats.

The normal, Student and additive laws and their maps follow Czyż and others (2023), "Beyond Normal".
"""

import numpy as np
from scipy import stats
from scipy.special import entr, ndtr


def normal(covariance, d):
    """x is the first d columns."""
    root = np.linalg.cholesky(covariance)
    whole, *parts = (
        np.linalg.slogdet(block)[1]
        for block in (covariance, covariance[:d, :d], covariance[d:, d:])
    )

    def draw(rng, n):
        return np.hsplit(rng.normal(size=(n, len(root))) @ root.T, [d])

    return draw, (sum(parts) - whole) / 2


def sparse(d, pairs=2, rho=0.8):
    cross = np.diag(rho * (np.arange(d) < pairs))
    return normal(np.block([[np.eye(d), cross], [cross, np.eye(d)]]), d)


def dense(d):
    return normal((np.eye(2 * d) + 1) / 2, d)


def strong(d, nats):
    return sparse(d, d, np.sqrt(-np.expm1(-2 * nats / d)))


def student(d, freedom):
    """Uncorrelated: all that x and y share is their scale."""

    def draw(rng, n):
        scale = np.sqrt(freedom / rng.chisquare(freedom, (n, 1)))
        return np.hsplit(scale * rng.normal(size=(n, 2 * d)), 2)

    half, whole = (stats.multivariate_t(np.zeros(k), df=freedom).entropy() for k in (d, 2 * d))
    return draw, float(2 * half - whole)


def mapped(law, of_x, of_y=None):
    """Maps that can be undone leave the information as it is."""

    def draw(rng, n):
        x, y = law[0](rng, n)
        return of_x(x), (of_y or of_x)(y)

    return draw, law[1]


def spiral(law, speed=None):
    """Turn two columns of each side by `speed` |row|² radians; by default, 1 over the columns."""

    def turned(rows, first):
        angle = (speed or 1 / rows.shape[1]) * np.sum(rows**2, axis=1)
        plane = (rows[:, first] + 1j * rows[:, first + 1]) * np.exp(-1j * angle)
        return np.column_stack([rows[:, :first], plane.real, plane.imag, rows[:, first + 2 :]])

    return mapped(law, lambda x: turned(x, 0), lambda y: turned(y, 1))


def wiggly(law):
    return mapped(
        law,
        lambda x: x + 0.4 * np.sin(x) + 0.2 * np.sin(1.7 * x + 1) + 0.03 * np.sin(3.3 * x - 2.5),
        lambda y: (
            y - 0.4 * np.sin(0.4 * y) + 0.17 * np.sin(1.3 * y + 3.5) + 0.02 * np.sin(4.3 * y - 2.5)
        ),
    )


def bimodal(law):
    grid = np.linspace(-8, 12, 20_001)
    first, second = 0.3 * ndtr(grid) + 0.7 * ndtr(grid - 5), (ndtr(grid + 1) + ndtr(grid - 3)) / 2
    return mapped(
        law, lambda x: np.interp(ndtr(x), first, grid), lambda y: np.interp(ndtr(y), second, grid)
    )


def swiss_roll(law):
    def rolled(x):
        angle = 1.5 * np.pi * (1 + 2 * ndtr(x))
        return np.hstack([angle * np.cos(angle), angle * np.sin(angle)]) / 21

    return mapped(law, rolled, ndtr)


def half_cube(law):
    return mapped(law, lambda v: v * np.sqrt(np.abs(v)))


def rotated(law):
    def turn(rows):
        return rows @ stats.ortho_group.rvs(rows.shape[1], random_state=0)

    return mapped(law, turn)


def additive_uniform(reach):
    def draw(rng, n):
        x = rng.random((n, 1))
        return x, x + rng.uniform(-reach, reach, (n, 1))

    return draw, reach - np.log(2 * reach) if reach <= 0.5 else 1 / (4 * reach)


def additive(d, signal, noise):
    """y = signal(x) + Gaussian noise. The truth is h(y) - h(noise), by quadrature."""

    def draw(rng, n):
        x = rng.normal(size=(n, d))
        return x, signal(x) + noise * rng.normal(size=n)

    counts, edges = np.histogram(signal(np.random.default_rng(0).normal(size=(10**6, d))), 2000)
    grid = np.linspace(edges[0] - 8 * noise, edges[-1] + 8 * noise, 2000)
    density = stats.norm.pdf(grid[:, None], (edges[1:] + edges[:-1]) / 2, noise) @ counts / 10**6
    return draw, entr(density).sum() * (grid[1] - grid[0]) - stats.norm(0, noise).entropy()


def stacked(*laws):
    """Independent laws side by side, whose information adds up."""

    def draw(rng, n):
        return tuple(map(np.column_stack, zip(*(law[0](rng, n) for law in laws), strict=True)))

    return draw, sum(law[1] for law in laws)


def either_sign(law):
    """Two branches: x and y keep only an increasing map of themselves, under random signs."""

    def draw(rng, n):
        return [rng.choice([-1, 1], v.shape) * np.exp(v / 2) for v in law[0](rng, n)]

    return draw, law[1]


def rare(rng, n, share):
    return (rng.permutation(n) < round(share * n)).astype(int)


def label_itself(share):
    return lambda rng, n: [rare(rng, n, share)] * 2, entr([share, 1 - share]).sum()


def shifted_class(d, share, shift):
    """The rows of a class lie `shift` deviations away, along the diagonal of d columns."""

    def draw(rng, n):
        y = rare(rng, n, share)
        return rng.normal(size=(n, d)) + shift / np.sqrt(d) * y[:, None], y

    grid = np.linspace(-10, 10 + shift, 4001)
    density = (1 - share) * stats.norm.pdf(grid) + share * stats.norm.pdf(grid - shift)
    return draw, entr(density).sum() * (grid[1] - grid[0]) - stats.norm.entropy()


def rare_band(d, share):
    """A label that marks a narrow band in the middle of one column."""

    def draw(rng, n):
        x = rng.normal(size=(n, d))
        return x, (np.abs(ndtr(x[:, 0]) - 0.7) < share / 2).astype(int)

    return draw, entr([share, 1 - share]).sum()


def noisy_codes(count, kept):
    """Text labels. y is x with chance `kept`, and otherwise any label."""

    def draw(rng, n):
        x, other = rng.integers(0, count, (2, n))
        y = np.where(rng.random(n) < kept, x, other)
        return [np.char.add("c", codes.astype(str)) for codes in (x, y)]

    given = np.full(count, (1 - kept) / count) + kept * (np.arange(count) == 0)
    return draw, np.log(count) - entr(given).sum()


def clusters(count, d):
    """Text labels of clusters in d columns, too far apart to be mistaken."""
    centers = 100 * np.random.default_rng(0).normal(size=(count, d))

    def draw(rng, n):
        y = rng.integers(0, count, n)
        return centers[y] + 0.1 * rng.normal(size=(n, d)), np.char.add("c", y.astype(str))

    return draw, np.log(count)


def overlapping_steps(count):
    """x is a whole number, and y is uniform from x to x + 2 (Gao and others 2017)."""

    def draw(rng, n):
        x = rng.integers(0, count, n)
        return x, x + 2 * rng.random(n)

    return draw, np.log(count) - (count - 1) / count * np.log(2)


def zero_inflated(law, share):
    """Both are 0 in the same rows."""

    def draw(rng, n):
        is_kept = rng.random((n, 1)) >= share
        return [is_kept * np.exp(v) for v in law[0](rng, n)]

    return draw, entr([share, 1 - share]).sum() + (1 - share) * law[1]


def unrelated(law):
    return lambda rng, n: (law[0](rng, n)[0], law[0](rng, n)[1]), 0.0


def swapped(law):
    return lambda rng, n: law[0](rng, n)[::-1], law[1]


PAIR = sparse(1, 1, 0.75)
MAIN = {
    "normal 1 × 1, 5 nats": strong(1, 5),
    "spiral 3 × 3": spiral(sparse(3)),
    "spiral 5 × 5": spiral(sparse(5)),
    "Student's t 5 × 5, ν = 2": student(5, 2),
    "a label with 0.5% ones, and itself": label_itself(0.005),
}
TUNED = {
    "spiral 5 × 5, at a speed of 1/3": spiral(sparse(5), 1 / 3),
    "sparse 25 × 25": sparse(25),
    "dense 25 × 25": dense(25),
    "spiral 25 × 25": spiral(sparse(25)),
    "normal 5 × 5, 10 nats": strong(5, 10),
    "additive uniform, 0.1": additive_uniform(0.1),
    "sin 3x, noise of 0.02": additive(1, lambda x: np.sin(3 * x[:, 0]), 0.02),
    "two branches, 4 nats": either_sign(strong(1, 4)),
    "a sum of 10 columns, noise of 0.01": additive(10, lambda x: x.sum(axis=1) / 10**0.5, 0.01),
    "three parabolas 3 × 3": stacked(*[additive(1, lambda x: x[:, 0] ** 2, 0.2)] * 3),
    "a 0.5% class, 3σ away in 10 columns": shifted_class(10, 0.005, 3.0),
    "100 noisy labels": noisy_codes(100, 0.7),
    "60 clusters in 3 columns": clusters(60, 3),
    "independent Student's t 5 × 5": unrelated(student(5, 2)),
}
HELD_OUT = {
    "wiggly 1 × 1": wiggly(PAIR),
    "bimodal 1 × 1": bimodal(PAIR),
    "swiss roll 2 × 1": swiss_roll(PAIR),
    "additive uniform, 0.75": additive_uniform(0.75),
    "Student's t 2 × 2, ν = 1": student(2, 1),
    "asinh of Student's t 3 × 3, ν = 3": mapped(student(3, 3), np.arcsinh),
    "dense 5 × 5": dense(5),
    "dense 50 × 50": dense(50),
    "half-cube 25 × 25": half_cube(sparse(25)),
    "normal CDF 25 × 25": mapped(sparse(25), ndtr),
    "spiral of normal CDF 5 × 5": spiral(mapped(sparse(5), ndtr)),
    "half-cube 1 × 1, 8 nats": half_cube(strong(1, 8)),
    "spiral 3 × 3, 4 nats": spiral(strong(3, 4)),
    "rotated half-cube 4 × 4, 6 nats": rotated(half_cube(strong(4, 6))),
    "a product of 2 of 6 columns": additive(6, lambda x: x[:, 0] * x[:, 1], 0.1),
    "a 1% band in 1 of 5 columns": rare_band(5, 0.01),
    "a 1% class as x, 2.5σ away in 3 columns": swapped(shifted_class(3, 0.01, 2.5)),
    "20 overlapping steps": overlapping_steps(20),
    "zero in 40% of the rows 2 × 2": zero_inflated(sparse(2), 0.4),
    "independent spirals 3 × 3": unrelated(spiral(sparse(3))),
}
