"""The outlier model and the conditional density are saved, and come back whole."""

import datetime
import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from sklearn.linear_model import LogisticRegression

import fdiv
from fdiv.storage.files import opened, write_file


def table(n, shift=0.0, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "size": rng.normal(shift, 1, n),
            "spend": np.exp(2 * rng.standard_normal(n)),
            "colour": rng.choice(["red", "green", "青"], n),
        }
    )


def reopened(thing, folder):
    """Saved twice, since what is loaded must be whole enough to save."""
    for name in ("first.nc", "second.nc"):
        thing.save(folder / name)
        thing = fdiv.load(folder / name)
    return thing


@pytest.mark.parametrize("n_rows", [20, 120])
@pytest.mark.parametrize("candidates", [None, table(80, 1.5, 1)], ids=["alone", "with ratio"])
def test_an_outlier_model_scores_as_it_did(n_rows, candidates, tmp_path):
    model, fresh = fdiv.outlier_model(table(n_rows), candidates, "ulsif"), table(9, 2, 2)
    loaded = reopened(model, tmp_path)
    xr.testing.assert_identical(loaded.score(fresh), model.score(fresh))
    xr.testing.assert_identical(loaded.result, model.result)
    assert loaded.threshold(0.05) == model.threshold(0.05)
    assert repr(loaded) == repr(model)


TIMES = pd.date_range("2024-10-27", periods=6, freq="h")
INDEXES = {
    "text": pd.Index(list("abcdeé")),
    "times": TIMES,
    "zoned": TIMES.tz_localize("UTC").tz_convert("Europe/Paris"),
    "offset": TIMES.tz_localize("+05:30"),
    "periods": TIMES.to_period("h"),
    "dates": pd.Index([datetime.date(2024, 1, day) for day in range(1, 7)]),
    "durations": TIMES - TIMES[0],
    "levels": pd.MultiIndex.from_product([["a", "b"], TIMES[:3]]),
    "categories": pd.CategoricalIndex(list("aabbcc")),
    "nullable": pd.Index([1, 2, 3, 4, 5, 2**60], dtype="Int64"),
    "intervals": pd.interval_range(0, 6),
    "mixed": pd.Index([1, "b", 2.5, None, "e", 7], dtype=object),
}


@pytest.mark.parametrize("index", INDEXES.values(), ids=INDEXES)
def test_the_candidates_keep_their_labels(index, tmp_path):
    model = fdiv.outlier_model(table(30), table(6, 1, 1).set_axis(index))
    found = reopened(model, tmp_path).result.indexes["row"]
    pd.testing.assert_index_equal(found, model.result.indexes["row"], exact=index.dtype != "str")


@pytest.mark.parametrize("labels", [False, True])
@pytest.mark.parametrize("method", ["lscde", "ulsif"])
def test_a_conditional_density_is_as_it_was(method, labels, tmp_path):
    x = table(90)
    y = np.exp(2 * x["size"] + np.random.default_rng(1).standard_normal(90))
    y = np.where(y > 1, "high", "low") if labels else y
    fit = fdiv.conditional_density(x, y, method=method)
    loaded = reopened(fit, tmp_path)
    xr.testing.assert_identical(loaded.log_density(x, y), fit.log_density(x, y))
    assert repr(loaded) == repr(fit)


def test_a_model_that_cannot_be_stored_writes_nothing(tmp_path):
    method = {"model": {"name": "classifier", "classifier": LogisticRegression()}}
    model = fdiv.outlier_model(table(40), table(40, 1, 1), method)
    with pytest.raises(
        fdiv.StorageError, match=r"^cannot save this fit: its model cannot be stored"
    ):
        model.save(tmp_path / "model.nc")
    assert not list(tmp_path.iterdir())


def test_a_file_cannot_name_a_class_that_its_kind_does_not_list(tmp_path):
    fdiv.outlier_model(table(20)).save(path := tmp_path / "model.nc")
    with opened(path, "outliers") as stored:
        header = json.loads(json.dumps(stored.header).replace('"surprise", {', '"later", {'))
    write_file(path, stored._replace(header=header))
    with pytest.raises(fdiv.StorageError, match="newer release"):
        fdiv.load(path)
