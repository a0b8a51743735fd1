"""Mutual information, its test, dimension reduction, conditional density and LSPC, beside peers.

    python tests/benchmarks/dependence.py PART [--repeats N]

The parts are gaussian, shapes, test, reduction, density, classifier and scale. All data is
generated or ships with scikit-learn. The defaults were chosen on seeds below 200; the figures here
use seeds from 1000.
"""

import argparse
import time
import tracemalloc
from functools import partial

import numpy as np
from information_laws import additive
from scipy import stats
from scipy.special import entr, logsumexp
from sklearn import datasets
from sklearn.cross_decomposition import PLSRegression
from sklearn.feature_selection import mutual_info_classif, mutual_info_regression
from sklearn.metrics import log_loss
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import fdiv
from fdiv.contracts import Paired, Sampling
from fdiv.search import random_basis, subspace_angle
from fdiv.sklearn import InformationProjection, InformationSelector, LeastSquaresClassifier
from fdiv.tasks.information.independence import independence_test

FIRST_SEED = 1000


def generators(repeats):
    return (np.random.default_rng(seed) for seed in range(FIRST_SEED, FIRST_SEED + repeats))


def header(*names):
    print(f"| {' | '.join(names)} |\n|{'---|' * len(names)}")


def row(name, *values):
    cells = (value if isinstance(value, str) else f"{value:.3f}" for value in values)
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


def gaussian(rho, warp=lambda v: v):
    def draw(rng, n):
        x, noise = rng.normal(size=(2, n))
        return warp(x), warp(rho * x + np.sqrt(1 - rho**2) * noise)

    return draw, np.log(1 / (1 - rho**2)) / 2


def student(rng, n):
    return (rng.normal(size=(n, 2)) / np.sqrt(rng.chisquare(2, (n, 1)) / 2)).T


def uniform(rng, n):
    x = rng.random(n)
    return x, x + rng.random(n) / 2


def noisy_labels(rng, n):
    x = rng.integers(0, 5, n)
    return x, np.where(rng.random(n) < 0.6, 2 * x % 5, rng.integers(0, 5, n))


def rounded(rng, n):
    return tuple(np.floor(v) / 2 for v in gaussian(0.8)[0](rng, n))


def rounded_truth():
    edges = np.arange(-6, 7.0)
    corners = np.stack(np.meshgrid(edges, edges), axis=-1)
    law = stats.multivariate_normal(cov=[[1, 0.8], [0.8, 1]], seed=0)
    cells = np.maximum(np.diff(np.diff(law.cdf(corners), axis=0), axis=1), 0)
    return 2 * entr(cells.sum(axis=0)).sum() - entr(cells).sum()


def neighbours(x, y):
    """scikit-learn scores one column at a time, so it is credited with their sum."""
    estimate = mutual_info_classif if y.dtype.kind == "i" else mutual_info_regression
    x = x.reshape(len(x), -1)
    return estimate(x, y, discrete_features=x.dtype.kind == "i", random_state=0).sum()


def compare_information(cases, n, repeats):
    header("case", "truth", "fdiv mean", "fdiv RMSE", "fdiv worst", "k-NN RMSE", "k-NN worst")
    for name, (draw, truth) in cases.items():
        pairs = [draw(rng, n) for rng in generators(repeats)]
        own = [fdiv.mutual_information(*p, permutations=0)["mutual_information"] for p in pairs]
        errors = np.array([own, [neighbours(*pair) for pair in pairs]]) - truth
        figures = [
            f(e) for e in errors for f in (lambda e: np.mean(e**2) ** 0.5, lambda e: max(abs(e)))
        ]
        row(name, truth, np.mean(own), *figures)


def gaussians(repeats):
    cases = {f"ρ = {rho}": gaussian(rho) for rho in (0, 0.3, 0.6, 0.8)}
    compare_information(cases, 3000, repeats)


def shapes(repeats):
    t_entropy = stats.multivariate_t(np.zeros(2), df=2).entropy()
    cases = {
        "ρ = 0.8, both through exp(3v)": gaussian(0.8, lambda v: np.exp(3 * v)),
        "ρ = 0.8, both rounded": (rounded, rounded_truth()),
        "Student t, uncorrelated": (student, 2 * stats.t(2).entropy() - t_entropy),
        "five noisy labels": (noisy_labels, np.log(5) - entr([0.68, 0.08, 0.08, 0.08, 0.08]).sum()),
        "sin 3x": additive(1, lambda x: np.sin(3 * x[:, 0]), 0.4),
        "uniform noise": (uniform, 0.25 + np.log(2)),
        "independent, 10 columns": (additive(10, lambda x: 0 * x[:, 0], 1.0)[0], 0.0),
        "(wᵀx)², 10 columns": additive(10, lambda x: x.sum(axis=1) ** 2 / 10, 0.5),
    }
    compare_information(cases, 1000, repeats)


def independence(repeats):
    def circle(rng, n):
        angle = rng.uniform(0, 2 * np.pi, n)
        return [np.cos(angle), np.sin(angle)] + 0.3 * rng.normal(size=(2, n))

    cases = {
        "independent, Cauchy": lambda rng, n: rng.standard_cauchy((2, n)),
        "independent, tied": lambda rng, n: rng.poisson(1, (2, n)) / 2,
        "independent, 40 classes": lambda rng, n: (rng.normal(size=n), rng.integers(0, 40, n)),
        "ρ = 0.25": gaussian(0.25)[0],
        "sin 5x": additive(1, lambda x: np.sin(5 * x[:, 0]), 1.0)[0],
        "noisy circle": circle,
    }
    header("case", "runs", "fdiv", "Spearman")
    for name, draw in cases.items():
        runs = repeats * (25 if name.startswith("independent") else 10)
        p_values = []
        for seed, rng in enumerate(generators(runs)):
            x, y = (np.reshape(v, (-1, 1)) for v in draw(rng, 150))
            data = Paired(x, y, (y.dtype.kind == "i",), np.arange(x.shape[1]), Sampling(len(x)))
            own = independence_test(data, fdiv.Estimator(preset="lsmi"), 99, seed)[0]
            p_values.append((own, stats.spearmanr(x, y).pvalue))
        row(name, str(runs), *np.mean(np.array(p_values) <= 0.05, axis=0))


def reduction(repeats):
    cases = {
        "(wᵀx)²": (1, lambda u, e: u[:, 0] ** 2 + e),
        "wᵀx": (1, lambda u, e: u[:, 0] + e),
        "cos(3 wᵀx)": (1, lambda u, e: np.cos(3 * u[:, 0]) + e),
        "(wᵀx)(vᵀx)": (2, lambda u, e: u[:, 0] * u[:, 1] + e),
        "four classes from wᵀx and vᵀx": (2, lambda u, e: (u[:, 0] > e) + 2 * (abs(u[:, 1]) > 0.7)),
    }
    header("y", "fdiv mean", "fdiv worst", "PLS mean")
    for name, (m, target) in cases.items():
        cosines = []
        for rng in generators(repeats):
            truth, x = random_basis(m, 10, rng), rng.normal(size=(500, 10))
            y = target(x @ truth.T, 0.3 * rng.normal(size=500))
            own = InformationProjection(m).fit(x, y).components_
            peer = PLSRegression(m, scale=False).fit(x, y).x_rotations_.T
            cosines.append([np.cos(subspace_angle(found, truth)) for found in (own, peer)])
        own, peer = np.transpose(cosines)
        row(name, own.mean(), own.min(), peer.mean())


def two_branches(d, rng, n):
    x = rng.uniform(-2, 2, (n, d))
    mean = 1 + np.sin(2 * x[:, 0]) / 2 + x[:, 0] ** 2 / 2
    y = rng.choice([-1, 1], n) * mean + 0.2 * rng.normal(size=n)
    return x, y, np.log(stats.norm.pdf(y, mean, 0.2) / 2 + stats.norm.pdf(y, -mean, 0.2) / 2)


def cauchy(rng, n):
    x, noise = rng.normal(size=(n, 1)), rng.standard_cauchy(n)
    return x, 2 * x[:, 0] + noise, stats.cauchy.logpdf(noise)


def mixture_log_density(train, test):
    """A Gaussian mixture of (x, y), sized by BIC, over its own marginal of x."""
    train, test = np.column_stack(train), np.column_stack(test)
    fits = (GaussianMixture(k, random_state=0).fit(train) for k in (1, 2, 4, 8, 12, 16))
    fit = min(fits, key=lambda fit: fit.bic(train))
    parts = [
        stats.multivariate_normal(mean[:-1], cov[:-1, :-1]).logpdf(test[:, :-1])
        for mean, cov in zip(fit.means_, fit.covariances_, strict=True)
    ]
    return fit.score_samples(test) - logsumexp(parts, b=fit.weights_[:, None], axis=0)


def density(repeats):
    cases = {
        "two branches": partial(two_branches, 1),
        "the same, with 9 irrelevant columns": partial(two_branches, 10),
        "a line with Cauchy noise": cauchy,
    }
    grid = np.sinh(np.linspace(-25, 25, 5001))
    header(
        "case", "fdiv mean", "fdiv worst", "Gaussian mixture mean", "worst error of the integral"
    )
    for name, draw in cases.items():
        gaps, errors = [], []
        for rng in generators(repeats):
            train, (*test, truth) = draw(rng, 500)[:2], draw(rng, 3000)
            fit = fdiv.conditional_density(*train)
            logs = fit.log_density(*test).to_numpy(), mixture_log_density(train, test)
            gaps.append([np.mean(truth - each) for each in logs])
            for at in (test[0][:1], 1e6 * test[0][:1]):
                errors.append(abs(fit.density(at, grid).to_numpy() @ np.gradient(grid) - 1))
        own, peer = np.transpose(gaps)
        row(name, own.mean(), own.max(), peer.mean(), f"{max(errors):.0e}")


def classifier(repeats):
    header("data", "LSPC", "SVC", "SVC, standardised", "LSPC log loss")
    for name in ("digits", "breast_cancer", "wine"):
        data, scores = getattr(datasets, f"load_{name}")(return_X_y=True), []
        for seed in range(FIRST_SEED, FIRST_SEED + repeats):
            x, fresh, y, truth = train_test_split(*data, stratify=data[1], random_state=seed)
            models = [LeastSquaresClassifier(), SVC(), make_pipeline(StandardScaler(), SVC())]
            accuracies = [model.fit(x, y).score(fresh, truth) for model in models]
            scores.append([*accuracies, log_loss(truth, models[0].predict_proba(fresh))])
        row(name, *np.mean(scores, axis=0))


def scale(_):
    jobs = {
        "`mutual_information`": fdiv.mutual_information,
        "`InformationSelector`": InformationSelector().fit,
        "`InformationProjection`": InformationProjection(1).fit_transform,
        "`conditional_density`": fdiv.conditional_density,
        "`LeastSquaresClassifier`": lambda x, y: LeastSquaresClassifier().fit(x, y > 1),
    }
    rng = next(generators(1))
    x = rng.normal(size=(10**6, 10))
    y = (x[:, 0] + x[:, 1]) ** 2 / 2 + 0.5 * rng.normal(size=10**6)
    header("call", "CPU s, 100,000 rows", "CPU s, 1,000,000 rows", "peak MB beyond the input")
    for name, job in jobs.items():
        seconds = []
        for n in (10**5, 10**6):
            tracemalloc.start()
            start = time.process_time()
            job(x[:n], y[:n])
            seconds.append(f"{time.process_time() - start:.1f}")
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
        row(name, *seconds, f"{peak / 1e6:.0f}")


PARTS = {
    "gaussian": gaussians,
    "shapes": shapes,
    "test": independence,
    "reduction": reduction,
    "density": density,
    "classifier": classifier,
    "scale": scale,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=PARTS)
    parser.add_argument("--repeats", type=int, default=20)
    parser.add_argument("--jobs", type=int, help="threads; by default, every core")
    arguments = parser.parse_args()
    with fdiv.parallel.threads(arguments.jobs):
        PARTS[arguments.part](arguments.repeats)
