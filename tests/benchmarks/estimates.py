"""Estimates on a target: effects, a planted mix and rate, and metrics without labels.

Run: python tests/benchmarks/estimates.py DATA [--part acic|planted|metrics] [--cache FOLDER]

With a cache, a run that was stopped goes on where it was.
"""

import argparse
import json
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from printing import header, row
from sklearn import metrics as scoring
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.isotonic import IsotonicRegression

import fdiv

ENTRANTS = 3  # shown: those with the least error


def timed(call, *given, **options):
    start = time.process_time()
    return call(*given, **options, n_jobs=1), time.process_time() - start


def covers(result, name, truth):
    return bool(result[f"{name}_low"] <= truth <= result[f"{name}_high"])


@cache
def read(path, **options):
    return pd.read_csv(path, **options)


def acic_run(data, setting):
    """The estimate of the effect and its ends, then its time and, in some settings, a fit's."""
    x, drawn = read(data / "outcomes/acic_features.csv.gz"), np.load(data / "outcomes/acic.npz")
    is_treated, table = drawn["treated"][setting] > 0, x.assign(y=drawn["outcome"][setting])
    result, seconds = timed(fdiv.estimate, table[~is_treated], table[is_treated], "y")
    fit = timed(fdiv.fit, x[is_treated], x[~is_treated])[1] if setting % 10 == 9 else np.nan
    return [*(float(result[f"rate{end}"]) for end in ("", "_low", "_high")), seconds, fit]


def acic(data, each, seeds):
    drawn, published = (
        np.load(data / "outcomes/acic.npz"),
        read(data / "outcomes/acic_published.csv"),
    )
    runs, is_tuned = np.array(each(acic_run, [(k,) for k in range(77)])), np.arange(77) % 3 == 0
    is_tuned[75] = False

    def figures(found, at=slice(None)):
        errors = ((found - drawn["effect"][:, None]) / drawn["outcome"].std(axis=1)[:, None])[at]
        value, low, high = errors.T
        return np.sqrt(np.mean(value**2)), np.mean((low <= 0) & (high >= 0)), np.mean(high - low)

    entrants = {
        name: figures(own.sort_values("setting")[["estimate", "low", "high"]].to_numpy())
        for name, own in published.groupby("method")
        if len(own) == 77
    }
    found = {
        "fdiv, 25 tuned settings": figures(runs[:, :3], is_tuned),
        "fdiv, the other 52": figures(runs[:, :3], ~is_tuned),
        "fdiv, all 77": figures(runs[:, :3]),
        **dict(sorted(entrants.items(), key=lambda own: own[1][0])[:ENTRANTS]),
    }
    header("ACIC", "error", "cover", "width")
    for name, (error, cover, width) in found.items():
        row(name, f"{error:.4f}", f"{cover:.2f}", f"{width:.3f}")
    own, fit = runs[np.isfinite(runs[:, 4]), 3:].mean(axis=0)
    print(f"\n{own:.1f} processor seconds, against {fit:.1f} for a fit: {own / fit:.1f} times")


def planted_table(data, name):
    """Its features, its outcome, the column that tilts the target, and the subgroup."""
    if name == "adult":
        t = read(data / "mixed/adult.csv.gz").drop(columns=["fnlwgt", "split", "education"])
        y = 1.0 * t.pop("income").str.startswith(">")
        return t, y, "age", {"sex": t["sex"] == "Female"}
    if name == "diamonds":
        t = read(data / "mixed/diamonds.csv.gz").copy()
        return t, np.log(t.pop("price")), "carat", {"color": t["color"].isin(["D", "E"])}
    if name == "bikes":
        t = read(data / "shift/bike_hour.csv")
        x = t[["hr", "workingday", "weathersit", "temp", "hum", "windspeed"]]
        return x, 1.0 * t["cnt"], "temp", {"hr": t["hr"] >= 16, "workingday": t["workingday"] == 1}
    t = read(data / "outcomes/employment.csv.gz")
    return t.iloc[:, :16], 1.0 * t["employed"], "SCHL", {"AGEP": t["AGEP"].between(25, 40)}


def planted_run(data, name, has_rate, seed):
    """2000 rows a sample. The subgroup's outcome rises by about 0.4 of a standard deviation."""
    x, y, tilted, conditions = planted_table(data, name)
    rng, y = np.random.default_rng(seed), y.to_numpy()
    order = rng.permutation(len(x))
    source, rest = order[:2000], order[2000:]
    chance = np.exp(2 * x[tilted].rank(pct=True).to_numpy()[rest])
    target = rng.choice(rest, 2000, replace=False, p=chance / chance.sum())
    inside, after = np.all(list(conditions.values()), axis=0)[target], y[target].copy()
    if has_rate and np.isin(y, (0, 1)).all():
        zeros = inside & (after == 0)
        after[zeros] = rng.random(zeros.sum()) < 0.4 * y.std() * inside.sum() / zeros.sum()
    elif has_rate:
        after += 0.4 * y.std() * inside
    tables = (x.iloc[at].reset_index(drop=True) for at in (source, target))
    result = fdiv.estimate(*tables, (y[source], after), seed=seed, n_jobs=1)
    is_named = False
    if result.sizes["finding"]:
        first, text = result["member"].values[0], result["text"].values[0]
        is_named = all(f"{column} is" in text for column in conditions)
        is_named &= (first & inside).sum() >= 0.7 * (first | inside).sum()
    return [
        covers(result, "mix", y[target].mean() - y[source].mean()),
        covers(result, "rate", after.mean() - y[target].mean()),
        bool(is_named),
        result.sizes["finding"] > 0,
        result.sizes["finding"] > 0 or not covers(result, "rate", 0),
    ]


def planted(data, each, seeds):
    names = ("adult", "diamonds", "bikes", "employment")
    cases = [(name, has_rate, seed) for seed in seeds for name in names for has_rate in (1, 0)]
    runs = np.reshape(each(planted_run, cases), (len(seeds), len(names), 2, -1))
    with_rate = "mix covered", "rate covered", "subgroup named first"
    header("planted", *with_rate, "no rate: a subgroup", "no rate: a subgroup or a rate")
    for name, own in [*zip(names, runs.swapaxes(0, 1), strict=True), ("all", np.vstack(runs))]:
        counts = [*own[:, 0, :3].sum(axis=0), *own[:, 1, 3:].sum(axis=0)]
        row(name, *(f"{count} of {len(own)}" for count in counts))


SUBGROUPS = {
    "young": ("AGEP", lambda x: x.between(16, 25)),
    "old": ("AGEP", lambda x: x >= 60),
    "disabled": ("DIS", lambda x: x == 1),
    "graduates": ("SCHL", lambda x: x >= 21),
    "women": ("SEX", lambda x: x == 2),
    "married": ("MAR", lambda x: x == 1),
    "foreign-born": ("NATIVITY", lambda x: x == 2),
    "moved": ("MIG", lambda x: x == 3),
    "in group quarters": ("RELP", lambda x: x >= 16),
    "without a diploma": ("SCHL", lambda x: x.between(10, 15)),
}
METRICS = ("accuracy", "precision", "recall", "f1", "auc")


def scored(scores, chances):
    """The metrics if each label is 1 with this chance."""
    labels, weights = np.repeat([1, 0], len(scores)), np.append(chances, 1 - chances)
    scores, calls = np.tile(scores, 2), [getattr(scoring, f"{name}_score") for name in METRICS[:4]]
    found = [call(labels, scores >= 0.5, sample_weight=weights) for call in calls]
    return [*found, scoring.roc_auc_score(labels, scores, sample_weight=weights)]


def metrics_run(data, name, is_refitted, seed):
    """The errors of the source's metrics, CBPE's and fdiv's, and whether fdiv's intervals cover.

    CBPE is written here from its description: an isotonic calibration of the score, and then the
    expected confusion matrix. A refitted model lacks the subgroup's column.
    """
    table, rng = read(data / "outcomes/employment.csv.gz"), np.random.default_rng(seed)
    (column, holds), features = SUBGROUPS[name], list(table.columns[:16])
    table = table.assign(score=table["predicted_probability"])
    early, late = (table[table["year"] == year] for year in (2015, 2018))
    early = early.iloc[rng.permutation(len(early))]
    fitted, source = early[:10_000], early[10_000:]
    chance = np.where(holds(late[column]), 5.0, 1.0)
    target = late.iloc[rng.choice(len(late), 3000, replace=False, p=chance / chance.sum())]
    if is_refitted:
        used = [own for own in features if own != column]
        model = HistGradientBoostingClassifier(max_iter=50, random_state=0)
        model.fit(fitted[used], fitted["employed"])
        source, target = (
            t.assign(score=model.predict_proba(t[used])[:, 1]) for t in (source, target)
        )
    source, target = (t.reset_index(drop=True) for t in (source, target))
    kept = [*features, "score"]
    result = fdiv.estimate(
        source[kept], target[kept], source["employed"], prediction="score", seed=seed, n_jobs=1
    ).sel(name=list(METRICS))
    calibration = IsotonicRegression(out_of_bounds="clip").fit(source["score"], source["employed"])
    truth = np.array(scored(target["score"], target["employed"]))
    cbpe = scored(target["score"], calibration.predict(target["score"]))
    errors = np.array([result["source_metric"], cbpe, result["metric"]]) - truth
    is_covered = (result["metric_low"] <= truth) & (truth <= result["metric_high"])
    return [*errors.tolist(), is_covered.values.tolist()]


def metrics(data, each, seeds):
    for is_refitted, title in enumerate(("calibrated", "refitted without the column")):
        cases = [
            (name, is_refitted, seed + 1000 * k)
            for seed in seeds[:1]
            for k, name in enumerate(SUBGROUPS)
        ]
        runs = np.array(each(metrics_run, cases))
        header(title, "the source's own", "CBPE", "fdiv", "cover")
        for name, own in zip(METRICS, runs.transpose(2, 1, 0), strict=True):
            errors = np.sqrt(np.mean(own[:3] ** 2, axis=1))
            row(name, *(f"{error:.4f}" for error in errors), f"{own[3].sum():.0f} of {len(runs)}")


def cached(args, run, case):
    warnings.simplefilter("ignore", fdiv.FdivWarning)
    path = args.cache and args.cache / f"{run.__name__}-{'-'.join(map(str, case))}.json"
    if path and path.exists():
        return json.loads(path.read_text())
    found = run(args.data, *case)
    if path:
        path.write_text(json.dumps(found))
    return found


def main():
    parts = {"acic": acic, "planted": planted, "metrics": metrics}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--part", choices=parts, help="default: all")
    parser.add_argument("--seeds", type=int, default=9)
    parser.add_argument("--first-seed", type=int, default=100)
    parser.add_argument("--cache", type=Path)
    args = parser.parse_args()
    if args.cache:
        args.cache.mkdir(exist_ok=True)
    seeds = range(args.first_seed, args.first_seed + args.seeds)
    with ProcessPoolExecutor(2) as pool:

        def each(run, cases):
            return list(pool.map(partial(cached, args, run), cases))

        for part in [args.part] if args.part else parts:
            parts[part](args.data, each, seeds)


if __name__ == "__main__":
    main()
