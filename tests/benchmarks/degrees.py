"""Choosing a polynomial's degree under covariate shift: weighted AIC, plain AIC and weighted CV.

python tests/benchmarks/degrees.py [--seeds 30] [--cases tuned] [--keep FOLDER]

A cell has the plain AIC (not in the last column), the weighted one, that uncorrected, and weighted
CV. All its data is generated. `--keep` holds each finished draw, so that a run can be resumed.
"""

import argparse
import json
import tempfile
import warnings
from pathlib import Path

import numpy as np
from printing import header, row
from shifted_curves import HELD_OUT, TUNED
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import KFold
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

import fdiv
from fdiv.sklearn import weighted_aic

TAUS = (0.0, 0.5, 1.0)


def losses(model, x, y):
    if isinstance(model, LinearRegression):
        return (model.predict(x) - y) ** 2
    return np.logaddexp(0, np.where(y, -1, 1) * model.decision_function(x))


def judged(case, x, y, ratio, degree, tau):
    """One candidate's error on the target, then each criterion. The plain AIC needs τ = 0."""
    scaler, powers = StandardScaler().fit(x), PolynomialFeatures(degree, include_bias=False).fit(x)
    features = powers.transform(scaler.transform(x))
    model = (
        LinearRegression() if case.noise else LogisticRegression(C=1e8, solver="newton-cholesky")
    )
    weights = ratio**tau / np.mean(ratio**tau)
    held = 0.0
    for train, test in KFold(5).split(x):
        model.fit(features[train], y[train], weights[train])
        held += ratio[test] @ losses(model, features[test], y[test])
    own = losses(model.fit(features, y, weights), features, y)
    plain = (len(y) * np.log(own.mean()) if case.noise else 2 * own.sum()) + 2 * degree
    weighted = [
        weighted_aic(model, features, y, ratio, sample_weight=weights, corrected=corrected)
        for corrected in (True, False)
    ]
    error = case.error(model, lambda rows: powers.transform(scaler.transform(rows)))
    return [error, plain, *weighted, held]


def trial(case, seed):
    """Shape (estimated and true weights, τ, degree, the error and the criteria)."""
    x, y, target = case.draw(seed)
    ratios = fdiv.importance_weights(x, target, n_jobs=1)["weight"].values, case.ratio(x)
    return [
        [[judged(case, x, y, ratio, degree, tau) for degree in case.degrees] for tau in TAUS]
        for ratio in ratios
    ]


def kept(folder, name, case, seed):
    if not (path := folder / f"{name} {seed}.json").exists():
        path.write_text(json.dumps(trial(case, seed)))
    return json.loads(path.read_text())


def hits(found, tau):
    """How often each criterion picks the best degree, among the fits with this τ."""
    picks = found[:, TAUS.index(tau)].argmin(axis=1)
    picks[:, 1] = found[:, 0, :, 1].argmin(axis=1)
    return (picks[:, 1:] == picks[:, :1]).mean(axis=0)


def errors(found):
    """The error when each criterion picks τ too, over the plain AIC's; a geometric mean."""
    flat = found.reshape(len(found), -1, found.shape[-1])
    picks = flat.argmin(axis=1)
    picks[:, 1] = found[:, 0, :, 1].argmin(axis=1)
    chosen = np.take_along_axis(flat[..., 0], picks, axis=1)
    return np.exp(np.log(chosen[:, 2:] / chosen[:, [1]]).mean(axis=0))


def report(group, found):
    """A row for each case with the estimated weights, then the means with those and true ones."""
    header(group, "best degree, τ = 0", "best degree, τ = 1", "error over the plain AIC's")
    shares = np.array(
        [[[hits(own[:, k], tau) for tau in (0, 1)] for k in (0, 1)] for own in found.values()]
    )
    ratios = np.array([[errors(own[:, k]) for k in (0, 1)] for own in found.values()])
    means = zip(
        ["mean", "mean, true ratio"],
        shares.mean(axis=0),
        np.exp(np.log(ratios).mean(axis=0)),
        strict=True,
    )
    for name, own, ratio in [*zip(found, shares[:, 0], ratios[:, 0], strict=True), *means]:
        percents = (", ".join(f"{100 * each:.0f}" for each in at_tau) for at_tau in own)
        row(name, *percents, ", ".join(f"{each:.2f}" for each in ratio))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=30)
    parser.add_argument("--cases", choices=["tuned", "held-out"])
    parser.add_argument("--keep", type=Path)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    cases = {"tuned": TUNED, "held-out": HELD_OUT, None: TUNED | HELD_OUT}[args.cases]
    with tempfile.TemporaryDirectory() as scratch:
        (folder := args.keep or Path(scratch)).mkdir(exist_ok=True)
        found = {
            name: np.array([kept(folder, name, case, seed) for seed in range(args.seeds)])
            for name, case in cases.items()
        }
    for group, names in (("tuned", TUNED), ("held out", HELD_OUT)):
        if chosen := {name: own for name, own in found.items() if name in names}:
            report(group, chosen)


if __name__ == "__main__":
    main()
