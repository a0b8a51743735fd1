"""What a user would train to tell two samples apart. Each takes frames, and gives a log ratio."""

import lightgbm
import numpy as np
import pandas as pd
from scipy.special import logit
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import StratifiedKFold
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

_TREES = {"objective": "binary", "num_leaves": 12, "learning_rate": 0.08, "min_data_in_leaf": 20}


def _pooled(numerator, denominator):
    sizes = len(numerator), len(denominator)
    rows = pd.concat([numerator, denominator], ignore_index=True)
    return rows, np.repeat([1, 0], sizes), np.log(sizes[0] / sizes[1])


def trees(numerator, denominator, seed, n_jobs=0):
    """LightGBM with native categories: three folds, stopped early, and their models averaged."""
    rows, labels, odds = _pooled(numerator, denominator)
    text = rows.select_dtypes(exclude="number")
    kinds = {name: pd.CategoricalDtype(text[name].dropna().unique()) for name in text}
    rows, models = rows.astype(kinds), []
    settings = _TREES | {"feature_fraction": 0.8, "seed": seed, "verbose": -1, "n_jobs": n_jobs}
    for split in StratifiedKFold(3, shuffle=True, random_state=seed).split(rows, labels):
        train, test = (lightgbm.Dataset(rows.iloc[at], labels[at]) for at in split)
        stop = [lightgbm.early_stopping(30, verbose=False)]
        models.append(lightgbm.train(settings, train, 2000, [test], callbacks=stop))

    def log_ratio(fresh):
        known = {k: fresh[k].where(fresh[k].isin(own.categories)) for k, own in kinds.items()}
        fresh = fresh.assign(**known).astype(kinds)
        return np.mean([model.predict(fresh, raw_score=True) for model in models], axis=0) - odds

    return log_ratio


def network(numerator, denominator, seed):
    """The mean of two networks of 96 × 96 units, each stopped early on a sixth of the rows."""
    rows, labels, odds = _pooled(numerator, denominator)
    encode = make_column_transformer(
        (
            make_pipeline(SimpleImputer(), StandardScaler()),
            make_column_selector(dtype_include="number"),
        ),
        remainder=OneHotEncoder(handle_unknown="ignore"),
        sparse_threshold=0,
    ).fit(rows)
    models = [
        MLPClassifier((96, 96), early_stopping=True, validation_fraction=1 / 6, random_state=own)
        for own in (2 * seed, 2 * seed + 1)
    ]
    for model in models:
        model.fit(encode.transform(rows), labels)

    def log_ratio(fresh):
        chances = [model.predict_proba(encode.transform(fresh))[:, 1] for model in models]
        return logit(np.clip(chances, 1e-9, 1 - 1e-9)).mean(axis=0) - odds

    return log_ratio
