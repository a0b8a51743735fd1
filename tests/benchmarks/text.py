"""Topics in text, and new classes among vectors.

    python tests/benchmarks/text.py DATA PART [--runs N] [--clean N] [--first SEED] [--cache FOLDER]

DATA has text/banking77.csv.gz, outliers/pendigits.npz and usps_roweis.npz. For the part `fortunes`
it is the folder of Debian's package of that name. With --cache a run goes on where it stopped.
"""

import argparse
import resource
import tempfile
import time
import warnings
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from printing import header, row
from scipy.stats import mannwhitneyu
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression

import fdiv
from fdiv.registry.encoders import find_encoder

N, N_NEW = 1000, 40


def banking(data):
    frame = pd.read_csv(data / "text" / "banking77.csv.gz")
    return frame["text"].to_numpy(object), pd.factorize(frame["category"])[0]


def fortunes(data):
    """Each file is a class. Those that are no subject, such as `cookie`, are never the new one."""
    subjects = "art computers debian drugs education food kids law linux love magic medicine"
    subjects += " men-women news perl pets politics science sports startrek work"
    texts, labels = [], []
    for path in sorted(own for own in data.iterdir() if not own.suffix):
        own = [x for x in path.read_text(errors="replace").split("\n%\n") if x.strip()]
        texts += own
        labels += [
            subjects.split().index(path.name) if path.name in subjects.split() else -1
        ] * len(own)
    return np.array(texts, object), np.array(labels)


def drawn(labels, seed, n_new, size=N):
    """The rows of two samples, and which of the first are of the class that the second lacks."""
    rng = np.random.default_rng(seed)
    new = rng.choice(np.flatnonzero(np.bincount(labels[labels >= 0]) >= 48))
    rows = rng.choice(np.flatnonzero(labels != new), 2 * size, replace=False)
    places = rng.choice(size, n_new, replace=False)
    rows[places] = rng.choice(np.flatnonzero(labels == new), n_new, replace=False)
    return rows, labels[rows[:size]] == new


def overlap(members, truth):
    each = ((own & truth).sum() / max((own | truth).sum(), 1) for own in members)
    return max(each, default=0.0)


def classifier(features, truth):
    """Half the rows fit it, and the others test it. Its finding is its 40 highest rows."""
    labels, scores = np.arange(2 * N) < N, np.zeros(2 * N)
    for half in (0, 1):
        model = LogisticRegression().fit(features[1 - half :: 2], labels[1 - half :: 2])
        scores[half::2] = model.decision_function(features[half::2])
    differ = mannwhitneyu(scores[:N:2], scores[N::2], alternative="greater").pvalue <= 0.05
    return differ, differ * overlap([scores[:N] >= np.sort(scores[:N])[-N_NEW]], truth)


def mmd(gram, truth, seed):
    """A Gaussian kernel at the median distance. Its finding is the witness's 40 highest rows."""
    squares = np.add.outer(gram.diagonal(), gram.diagonal()) - 2 * gram
    kernel = np.exp(-squares / np.median(squares[::10])).astype(np.float32)
    np.fill_diagonal(kernel, 0)
    signs = np.tile(np.repeat(np.float32([1, -1]), N), (200, 1))
    signs[1:] = np.random.default_rng(seed).permuted(signs[1:], axis=1)
    witness = signs @ kernel
    statistics = (witness * signs).sum(axis=1)
    differ = np.mean(statistics >= statistics[0]) <= 0.05
    return differ, differ * overlap([witness[0, :N] >= np.sort(witness[0, :N])[-N_NEW]], truth)


def explained(table, size=N, **options):
    first, second = table[:size], table[size:]
    if isinstance(second, pd.DataFrame):
        second = second.reset_index(drop=True)
    with warnings.catch_warnings(action="ignore", category=fdiv.FdivWarning):
        return fdiv.explain(first, second, n_jobs=1, **options)


def topic_run(texts, vectors, truth, seed):
    known = vectors is not None and dict(zip(texts, vectors, strict=True))
    encoders = known and {"text": lambda batch: [known[text] for text in batch]}
    members = explained(pd.DataFrame({"text": texts}), encoders=encoders or None)["member"].values
    features = (
        TfidfVectorizer(sublinear_tf=True).fit_transform(texts) if vectors is None else vectors
    )
    gram = features @ features.T
    peers = classifier(features, truth), mmd(gram if known else gram.toarray(), truth, seed)
    return (len(members) > 0, overlap(members, truth)), *peers


def topics(args, corpus, vectors=None):
    (texts, labels), found = corpus, []
    for n_new, seeds in ((N_NEW, args.seeds), (0, args.seeds[: args.clean])):
        draws = [(*drawn(labels, seed + 10**6 * (not n_new), n_new), seed) for seed in seeds]
        each = ((texts[at], None if vectors is None else vectors[at], *rest) for at, *rest in draws)
        found.append(np.array(run_all(args, topic_run, each), float))
    header("method", "differ", "overlap of 0.3", "mean overlap", "clean pairs")
    for k, name in enumerate(("explain", "classifier", "MMD")):
        (differ, overlaps), clean = found[0][:, k].T, found[1][:, k, 0]
        row(name, *(f"{x.mean():.2f}" for x in (differ, overlaps >= 0.3, overlaps, clean)))


def run_all(args, function, arguments):
    cached = joblib.Memory(args.cache, verbose=0).cache(function)
    return joblib.Parallel(2)(joblib.delayed(cached)(*own) for own in arguments)


def minilm(args):
    corpus, path = banking(args.data), args.cache / "minilm.npy"
    if not path.exists():
        np.save(path, find_encoder("sentence", "text")(list(corpus[0])))
    topics(args, corpus, np.load(path))


def class_run(rows, truth):
    found = explained(rows)
    return overlap(found["member"].values, truth), float(found["novel_share"]) / truth.mean()


def classes(args):
    """The class is 4.8% of the first sample. That of pendigits is its outliers."""
    header("data", "median overlap", "overlap of 0.5", "median novel_share / truth", "within 1.5")
    for name, path in (("pendigits", "outliers/pendigits.npz"), ("USPS", "usps_roweis.npz")):
        data = np.load(args.data / path)
        labels = data["y"].astype(int) - (name == "pendigits")
        draws = [drawn(labels, seed, 48) for seed in args.seeds]
        overlaps, ratios = np.transpose(
            run_all(args, class_run, ((data["x"][at], x) for at, x in draws))
        )
        is_close = (ratios >= 1 / 1.5) & (ratios <= 1.5)
        figures = np.median(overlaps), np.mean(overlaps >= 0.5), np.median(ratios), is_close.mean()
        row(name, *(f"{x:.2f}" for x in figures))


def cost(args):
    """Of `explain` on 1000 rows a sample, without and with a column of messages."""
    (texts, labels), rng = banking(args.data), np.random.default_rng(0)
    tables = {
        f"{d} normal columns": pd.DataFrame(rng.normal(size=(8000, d))).add_prefix("x")
        for d in (5, 20)
    }
    tables["adult"] = pd.read_csv(args.data / "mixed" / "adult.csv.gz").drop(columns="split")
    header("table", "seconds", "with text", "ratio")
    for name, table in tables.items():
        seconds = []
        for seed in [0, *args.seeds]:
            plain = table.sample(2 * N, random_state=seed).reset_index(drop=True)
            for own in (plain, plain.assign(text=texts[drawn(labels, seed, 0)[0]])):
                start = time.process_time()
                explained(own)
                seconds.append(time.process_time() - start)
        before, after = np.median(np.reshape(seconds, (-1, 2))[1:], axis=0)
        row(name, *(f"{x:.2f}" for x in (before, after, after / before)))


def overhead(args):
    """Of `neighbours` in `explain`, on tables without text: as they are, and with a shift."""
    config = fdiv.Estimator(preset="auto").to_config()
    for key in ("test_models", "other_models"):
        config[key] = [own for own in config[key] if own["name"] != "neighbours"]
    header("table", "seconds without", "with", "ratio")
    for width, shift in ((5, 0.0), (20, 0.0), (10, 0.3)):
        seconds = []
        for seed in [0, *args.seeds]:
            table = np.random.default_rng(seed).normal(size=(2 * N, width))
            table[:N, 0] += shift
            for method in (config, "auto"):
                start = time.process_time()
                explained(table, method=method)
                seconds.append(time.process_time() - start)
        before, after = np.reshape(seconds, (-1, 2))[1:].mean(axis=0)
        row(
            f"{width} columns, shift {shift}",
            *(f"{x:.2f}" for x in (before, after, after / before)),
        )


def memory(args):
    """100,000 messages a sample, each made of two. One intent is in 0.5% of the first."""
    (texts, labels), rng, size = banking(args.data), np.random.default_rng(0), 100_000
    pairs = rng.choice(texts[labels > 0], (2, 2 * size))
    truth = rng.random(size) < 0.005
    pairs[:, :size][:, truth] = rng.choice(texts[labels == 0], (2, truth.sum()))
    found = explained(pd.DataFrame({"text": pairs[0] + " " + pairs[1]}), size)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    header("peak GB", "seconds", "overlap")
    row(
        f"{peak:.2f}", f"{time.process_time():.0f}", f"{overlap(found['member'].values, truth):.2f}"
    )


PARTS = {
    "banking": lambda args: topics(args, banking(args.data)),
    "minilm": minilm,
    "fortunes": lambda args: topics(args, fortunes(args.data)),
    "classes": classes,
    "cost": cost,
    "overhead": overhead,
    "memory": memory,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("part", choices=PARTS)
    parser.add_argument("--runs", type=int, default=40)
    parser.add_argument("--clean", type=int, help="fewer runs with nothing replaced")
    parser.add_argument("--first", type=int, default=10_000)
    parser.add_argument("--cache", type=Path)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        given.seeds = range(given.first, given.first + given.runs)
        given.cache = given.cache or Path(scratch)
        PARTS[given.part](given)
