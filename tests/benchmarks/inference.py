"""Posteriors from 10,000 simulations, scored by a classifier's accuracy against exact ones.

Run: python tests/benchmarks/inference.py DATA [--cases NAME ...] [--methods NAME ...]

0.5 is perfect. The methods `npe` and `nre` need the package sbi, which no extra installs.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import xgboost
from printing import header, row
from scipy.special import softmax
from simulators import HELD_OUT, PUBLISHED
from sklearn.model_selection import KFold, cross_val_score
from sklearn.neural_network import MLPClassifier

import fdiv

EXACT_DRAWS = 2000  # for the held-out cases, from 4 million weighted ones


def c2st(reference, draws):
    """The score of Lueckmann and others (2021)."""
    rows = (np.vstack([reference, draws]) - reference.mean(axis=0)) / reference.std(axis=0)
    labels = np.repeat([0, 1], [len(reference), len(draws)])
    network = MLPClassifier((10 * rows.shape[1],) * 2, max_iter=10_000, random_state=1)
    return cross_val_score(network, rows, labels, cv=KFold(5, shuffle=True, random_state=1)).mean()


def resampled(draws, logs, n):
    return draws[np.random.default_rng(0).choice(len(draws), n, p=softmax(logs.astype(float)))]


def ours(theta, x, seed, **options):
    ratio = fdiv.likelihood_ratio(theta, x, seed=seed, **options)
    return lambda observed, draws, n: ratio.posterior(observed, draws, n).values


def trees(theta, x, seed):
    """Boosted trees that tell the pairs from four shufflings, stopped by a tenth of the rows."""

    def pairs(rows):
        both = [np.hstack([np.roll(theta[rows], k, axis=0), x[rows]]) for k in range(5)]
        return np.vstack(both), np.arange(5 * len(both[0])) < len(both[0])

    cut = len(x) // 10
    # Each column alone has the same values in both classes, so on all the rows no split would gain.
    model = xgboost.XGBClassifier(
        n_estimators=2000, learning_rate=0.1, max_depth=8, subsample=0.7, early_stopping_rounds=50
    )
    model.fit(*pairs(slice(cut, None)), eval_set=[pairs(slice(cut))], verbose=False)

    def posterior(observed, draws, n):
        rows = np.hstack([draws, np.tile(observed, (len(draws), 1))])
        return resampled(draws, model.predict(rows, output_margin=True), n)

    return posterior


def of_sbi(kind, theta, x, seed):
    """With its defaults, but a spline flow for `npe`, as in the published comparison."""
    import torch
    from sbi import inference, utils

    torch.manual_seed(seed)
    theta, x = (torch.tensor(v, dtype=torch.float32) for v in (theta, x))
    prior = utils.BoxUniform(theta.min(0).values - 1e-3, theta.max(0).values + 1e-3)
    quiet = {"show_progress_bars": False}
    trainer = (
        inference.NPE(prior, "nsf", **quiet) if kind == "npe" else inference.NRE(prior, **quiet)
    )
    network = trainer.append_simulations(theta, x).train().eval()

    def posterior(observed, draws, n):
        observed = torch.tensor(observed, dtype=torch.float32)[None]
        if kind == "npe":
            return trainer.build_posterior(network).sample((n,), x=observed, **quiet).numpy()
        with torch.no_grad():
            blocks = torch.tensor(draws, dtype=torch.float32).split(10_000)
            logs = torch.cat([network(own, observed.expand(len(own), -1)) for own in blocks])
        return resampled(draws, logs.numpy().ravel(), n)

    return posterior


METHODS = {
    "fdiv": ours,
    "auto": lambda *given: ours(*given, method="auto"),
    "trees": trees,
    "npe": lambda *given: of_sbi("npe", *given),
    "nre": lambda *given: of_sbi("nre", *given),
}


def references(name, folder):
    """Three observations, each with draws from its exact posterior."""
    if name in PUBLISHED:
        known = np.load(folder / "simulators" / f"{name}.npz")
        return list(zip(known["observation"], known["posterior"], strict=True))
    simulator, rng = HELD_OUT[name], np.random.default_rng(99)
    draws = simulator.prior(4_000_000, rng)
    found = []
    for x in simulator.simulate(simulator.prior(3, rng), rng):
        logs = np.concatenate([simulator.log_likelihood(own, x) for own in np.split(draws, 100)])
        found.append((x, resampled(draws, logs, EXACT_DRAWS)))
    return found


def main():
    cases = PUBLISHED | HELD_OUT
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--cases", nargs="+", choices=cases, default=list(cases))
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=["fdiv", "trees"])
    parser.add_argument("--prior-draws", type=int, default=200_000)
    parser.add_argument("--seed", type=int, default=100)
    args = parser.parse_args()
    warnings.simplefilter("ignore", fdiv.FdivWarning)
    header("simulator", "method", "C2ST", "each", "fit, CPU s", "a posterior, CPU s")
    for name in args.cases:
        simulator, rng = cases[name], np.random.default_rng(args.seed)
        x = simulator.simulate(theta := simulator.prior(10_000, rng), rng)
        draws, exact = simulator.prior(args.prior_draws, rng), references(name, args.data)
        for method in args.methods:
            start = time.process_time()
            posterior = METHODS[method](theta, x, args.seed)
            fitted = time.process_time()
            found = [posterior(observed, draws, len(truth)) for observed, truth in exact]
            times = f"{fitted - start:.0f}", f"{(time.process_time() - fitted) / 3:.1f}"
            scores = [c2st(truth, own) for (_, truth), own in zip(exact, found, strict=True)]
            row(name, method, f"{np.mean(scores):.3f}", np.round(scores, 3), *times)


if __name__ == "__main__":
    main()
