"""A learner fitted with each task's weights, against pooling, separate fits and joint models.

Run: python tests/benchmarks/multi_task.py DATA [--part PART] [--seeds 5]

The error is the mean squared gap from the true mean or chance, and on real tables from the outcome
of other rows. Each is given as a share of the better of pooling and separate fits.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import xgboost
from printing import header, row
from related_tasks import HELD_OUT, TUNED, Case, clusters, draw
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

import fdiv
from fdiv.sklearn import LeastSquaresClassifier


def learn(learner, x, y, weights, fresh):
    if learner == "trees":
        settings = {"max_depth": 4, "eta": 0.15, "min_child_weight": 2, "max_bin": 32, "nthread": 1}
        booster = xgboost.train(settings, xgboost.DMatrix(x, y, weight=weights), 60)
        return booster.inplace_predict(fresh)
    if learner != "logistic":
        return Ridge(0.3 if learner == "kernel" else 1.0).fit(x, y, weights).predict(fresh)
    if y.min() == y.max():
        return np.full(len(fresh), y[0])
    return LogisticRegression().fit(x, y, weights).predict_proba(fresh)[:, 1]


def mixed_model(x, y, task, fresh, fresh_task):
    """Random intercepts and slopes, whose whole covariance is fitted by EM."""
    x, fresh = (np.column_stack([np.ones(len(z)), z]) for z in (x, fresh))
    parts = [(x[task == t], y[task == t]) for t in range(task.max() + 1)]
    grams, moments = np.array([a.T @ a for a, _ in parts]), np.array([b @ a for a, b in parts])
    eye, noise = np.eye(x.shape[1]), y.var()
    mean, spread = np.linalg.solve(grams.sum(0) + eye, moments.sum(0)), eye * noise / len(eye)
    for _ in range(30):
        precision = np.linalg.inv(spread)
        doubts = np.linalg.inv(grams / noise + precision)
        slopes = np.einsum("tij,tj->ti", doubts, moments / noise + precision @ mean)
        mean = slopes.mean(axis=0)
        spread = np.cov(slopes.T, bias=True) + doubts.mean(axis=0)
        spread = 0.95 * spread + 0.05 * np.trace(spread[1:, 1:]) / len(eye) * eye
        noise = (np.square(y - np.sum(x * slopes[task], 1)).sum() + np.sum(grams * doubts)) / len(y)
    return np.sum(fresh * slopes[fresh_task], axis=1)


def trees_with_task(x, y, task, fresh, fresh_task):
    def table(rows, own):
        return pd.DataFrame(rows).assign(task=pd.Categorical(own, range(task.max() + 1)))

    settings = {"max_depth": 5, "learning_rate": 0.06, "subsample": 0.7, "max_bin": 64}
    model = xgboost.XGBRegressor(n_estimators=200, enable_categorical=True, n_jobs=1, **settings)
    return model.fit(table(x, task), y).predict(table(fresh, fresh_task))


def by_fdiv(table, task, **options):
    return fdiv.task_weights(table, task, **options)["weight"].to_numpy()


def by_classifier(model):
    def weights(table, task):
        return model.fit(table, task).predict_proba(table) * len(task) / np.bincount(task)

    return weights


SOFTMAX = GridSearchCV(
    make_pipeline(PolynomialFeatures(2), StandardScaler(), LogisticRegression(tol=1e-2)),
    {"logisticregression__C": [0.001, 0.01, 0.1, 1]},
    scoring="neg_log_loss",
    cv=StratifiedKFold(3),
)
MODELS = {
    "quadratic softmax": by_classifier(SOFTMAX),
    "LSPC": by_classifier(LeastSquaresClassifier()),
    '`method="trees"`': lambda table, task: by_fdiv(table, task, method="trees"),
    "default": by_fdiv,
}
JOINT = {"mixed model": mixed_model, "trees with the task": trees_with_task}


def errors(train, test, learner, joint, models):
    """Of pooling, separate fits, each joint model, and the learner under each model's weights."""
    (x, y, task), (fresh, truth, fresh_task) = train, test
    tasks, table, raw = range(task.max() + 1), np.column_stack([x, y]), (x, fresh)
    if learner == "kernel":
        kernels = Nystroem(gamma=1 / x.shape[1], random_state=0).fit(x)
        x, fresh = kernels.transform(x), kernels.transform(fresh)

    def weighted(weights):
        found = np.empty(len(truth))
        for t in tasks:
            # On the scale of its effective rows, as the pooled and the separate fits are.
            w, at = weights[:, t], weights[:, t] > 0
            own = w[at] * w.sum() / (w @ w)
            found[fresh_task == t] = learn(learner, x[at], y[at], own, fresh[fresh_task == t])
        return found

    found = [learn(learner, x, y, np.ones(len(y)), fresh), weighted(np.eye(len(tasks))[task])]
    for name, model in joint.items():
        seen = raw if "trees" in name else (x, fresh)
        own = model(seen[0], y, task, seen[1], fresh_task)
        found.append(own.clip(0, 1) if learner == "logistic" else own)
    found += [weighted(model(table, task)) for model in models.values()]
    return np.square(np.array(found) - truth).mean(axis=1)


def report(title, cases, joint=JOINT, models=None):
    """`cases` gives a name, a learner, and draws of the rows to learn from and to test on."""
    models = models or {"fdiv": by_fdiv}
    header(title, "tasks × rows × columns", "learner", "pooled", "separate", *joint, *models)
    for name, learner, draws in cases:
        total = sum(errors(train, test, learner, joint, models) for train, test in draws)
        (n, d), tasks = draws[0][0][0].shape, draws[0][0][2].max() + 1
        shares = (f"{share:.2f}" for share in total / total[:2].min())
        row(name, f"{tasks} × {n // tasks} × {d}", learner, *shares)


def generated(cases, seeds):
    for name, case in cases.items():
        yield name, case.learner, [draw(case, seed) for seed in range(seeds)]


def tables(data):
    voice = pd.read_csv(data / "shift/parkinsons_updrs.data")
    x = voice.iloc[:, [3, *range(6, 22)]]
    yield "Parkinsons, by subject", "ridge", x, voice["total_UPDRS"], voice["subject#"], 20
    shells = pd.read_csv(data / "shift/abalone.data", header=None)
    yield "abalone, by sex", "ridge", shells.iloc[:, 1:8], shells[8], shells[0], 30
    red, white = (data / f"shift/winequality-{colour}.csv" for colour in ("red", "white"))
    wine = pd.concat([pd.read_csv(path, sep=";").assign(task=path.stem) for path in (red, white)])
    wine = wine.drop_duplicates()
    yield "wine, by colour", "ridge", wine.iloc[:, :11], wine["quality"], wine["task"], 40
    bikes = pd.read_csv(data / "shift/bike_hour.csv")
    x, month = bikes[["hr", "workingday", "temp", "hum", "windspeed"]], 12 * bikes.yr + bikes.mnth
    yield "bikes, by month", "trees", x, bikes["cnt"], month, 40
    adult = pd.read_csv(data / "mixed/adult.csv.gz").rename(columns=lambda c: c.replace("-", "_"))
    adult = adult[adult.groupby("occupation")["age"].transform("size") > 500]
    x = adult[["age", "education_num", "hours_per_week"]].assign(
        male=adult["sex"] == "Male", married=adult["marital_status"] == "Married-civ-spouse"
    )
    is_rich = adult["income"].str.contains(">")
    yield "adult, by occupation", "logistic", x, is_rich, adult["occupation"], 50


def real(data, seeds):
    for name, learner, x, y, labels, count in tables(data):
        x, y = StandardScaler().fit_transform(x.to_numpy(float)), y.to_numpy(float)
        task, draws = pd.factorize(labels)[0], []
        for seed in range(seeds):
            order = np.random.default_rng(seed).permutation(len(x))
            place = pd.Series(order).groupby(task[order]).cumcount().to_numpy()
            parts = order[place < count], order[(place >= count) & (place < count + 500)]
            draws.append([(x[at], y[at], task[at]) for at in parts])
        yield name, learner, draws


def speed():
    header("tasks × rows × columns", "CPU seconds")
    for sizes in [(10, 30, 5), (50, 100, 36), (20, 10_000, 10)]:
        (x, y, task), start = draw(Case(clusters(3), *sizes), 0)[0], time.process_time()
        by_fdiv(np.column_stack([x, y]), task)
        row(" × ".join(map(str, sizes)), f"{time.process_time() - start:.1f}")


def main():
    few = {name: TUNED[name] for name in ("3 clusters", "continuum", "waves", "2 clusters, labels")}
    parts = {
        "tuned": lambda: report("tuned", generated(TUNED, args.seeds)),
        "held-out": lambda: report("held-out", generated(HELD_OUT, args.seeds)),
        "real": lambda: report("real", real(args.data, args.seeds)),
        "models": lambda: report("weights from", generated(few, args.seeds), {}, MODELS),
        "speed": speed,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--part", choices=parts, help="default: all")
    parser.add_argument("--seeds", type=int, default=5)
    args = parser.parse_args()
    warnings.simplefilter("ignore", fdiv.FdivWarning)
    for part in [args.part] if args.part else parts:
        parts[part]()


if __name__ == "__main__":
    main()
