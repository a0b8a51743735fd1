"""One table gives one result, whatever holds it."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from threadpoolctl import threadpool_info, threadpool_limits

import fdiv

pytestmark = pytest.mark.filterwarnings("ignore::fdiv.FdivWarning")
METHOD = {"preset": "rulsif", "max_rows": 40, "model": {"n_centers": 10, "sigma": 2.0}}


def written(suffix, write):
    def save(frame, stem):
        write(frame, path := stem.with_suffix(suffix))
        return path

    return save


def folder(frame, path):
    path.mkdir()
    frame[:20].to_parquet(path / "0.parquet")
    frame[20:].to_parquet(path / "1.parquet")


HOLDERS = {
    "dict": lambda frame, _: frame.to_dict("list"),
    "records": lambda frame, _: frame.to_dict("records"),
    "nullable": lambda frame, _: frame.convert_dtypes(),
    "arrow-backed": lambda frame, _: frame.convert_dtypes(dtype_backend="pyarrow"),
    "polars": lambda frame, _: pl.from_pandas(frame),
    "lazy polars": lambda frame, _: pl.from_pandas(frame).lazy(),
    "arrow": lambda frame, _: pa.Table.from_pandas(frame),
    "xarray": lambda frame, _: xr.Dataset.from_dataframe(frame),
    "chunked xarray": lambda frame, _: xr.Dataset.from_dataframe(frame).chunk(index=25),
    "dask": lambda frame, _: dd.from_pandas(frame, npartitions=3),
    "csv": written(".csv", lambda frame, path: frame.to_csv(path, index=False)),
    "european": written(".txt", lambda f, path: f.to_csv(path, index=False, sep=";", decimal=",")),
    "gzip": written(".gz", lambda frame, path: frame.to_csv(path, sep="\t", na_rep="NA")),
    "excel": written(".xlsx", lambda frame, path: frame.to_excel(path, index=False)),
    "parquet": written(".parquet", pd.DataFrame.to_parquet),
    "folder": written("", folder),
    "netcdf": written(".nc", lambda frame, path: frame.to_xarray().to_netcdf(path)),
}


def table(rng, rows, shift):
    return pd.DataFrame(
        {
            "line": np.arange(rows),
            "size": rng.normal(shift, 1, rows).round(4),
            "count": rng.poisson(3, rows),
            "kind": rng.choice(["ash", "elm", "oak"], rows),
            "flag": rng.random(rows) < 0.4,
            "patchy": rng.choice([0.25, 1.5, 7.0, np.nan], rows),
        }
    )


def every_task(a, b, y):
    fit = fdiv.fit(a, b, METHOD)
    return [
        fit.ratio(b),
        fit.result["feature_importance"],
        fdiv.importance_weights(a, b, METHOD)["weight"],
        fdiv.outlier_scores(a, b, METHOD)["score"],
        fdiv.two_sample_test(a, b, METHOD, permutations=19)["null_statistic"],
        fdiv.change_points(a, 10, 1)["score"],
        fdiv.mutual_information(a, y, permutations=0)["feature_information"],
        fdiv.conditional_density(a, y).density(b, y[:1]),
        fdiv.compare(METHOD, samples=(a, b), repeats=1, n_jobs=1)["gain"],
    ]


@pytest.fixture(scope="module")
def in_pandas():
    rng = np.random.default_rng(0)
    given = table(rng, 62, 0.0), table(rng, 55, 0.8).iloc[:, ::-1], rng.integers(2, size=62)
    return given, every_task(*given)


@pytest.mark.slow
@pytest.mark.parametrize("hold", HOLDERS.values(), ids=HOLDERS)
def test_every_container_and_format_gives_what_pandas_gives(hold, in_pandas, tmp_path):
    (a, b, y), expected = in_pandas
    found = every_task(hold(a, tmp_path / "table a"), hold(b, tmp_path / "table b"), y)
    for k, (own, plain) in enumerate(zip(found, expected, strict=True)):
        np.testing.assert_allclose(own, plain, 1e-6, 1e-9, err_msg=f"task {k}")


@pytest.fixture
def pair():
    rng = np.random.default_rng(0)
    return table(rng, 400, 0.0), table(rng, 300, 0.8)


def agree(lazy, held, query, **options):
    found, expected = fdiv.fit(*lazy, METHOD, **options), fdiv.fit(*held, METHOD, **options)
    assert found.result["feature"].equals(expected.result["feature"])
    np.testing.assert_allclose(found.ratio(query), expected.ratio(query), rtol=1e-6)
    return found


@pytest.mark.parametrize("order", ["rising", "shuffled"])
def test_a_row_counter_is_left_out_of_a_dask_frame(pair, order):
    if order == "shuffled":
        pair = [x.assign(line=np.random.default_rng(1).permutation(len(x))) for x in pair]
    fit = agree([dd.from_pandas(x, npartitions=4) for x in pair], pair, pair[1])
    assert "line" not in fit.result["feature"]


def test_many_levels_are_counted_over_all_of_a_dask_frame(pair):
    rng = np.random.default_rng(1)
    pair = [x.assign(kind=[f"k{k}" for k in rng.integers(90, size=len(x))]) for x in pair]
    agree([dd.from_pandas(x, npartitions=4) for x in pair], pair, pair[1])


@pytest.mark.parametrize("kind", [float, int])
def test_a_dask_arrays_mask_is_kept(kind):
    rng = np.random.default_rng(0)
    a, b = (np.ma.masked_greater(rng.poisson(9, (200, 2)).astype(kind), top) for top in (11, 14))
    lazy = [da.from_array(x, chunks=(60, 1)) for x in (a, b)]
    fit = fdiv.fit(a, b, "rulsif")
    np.testing.assert_allclose(fdiv.fit(*lazy, "rulsif").ratio(lazy[1]), fit.ratio(b))
    assert "x1 (missing)" in fdiv.fit(*lazy, METHOD).result["encoded"]
    assert "missing cell" in fdiv.two_sample_test(*lazy, METHOD).attrs["notes"]


@pytest.mark.parametrize("labels", [str, int])
def test_categories_that_differ_by_partition_stay_labels(pair, labels):
    pair = [x[["size"]].assign(code=[labels(k // 90) for k in range(len(x))]) for x in pair]
    lazy = [dd.from_pandas(x, npartitions=4).astype({"code": "category"}) for x in pair]
    fit = agree(lazy, [x.astype({"code": "category"}) for x in pair], pair[1])
    assert "code=4" in fit.result["encoded"]


@pytest.mark.parametrize("kind", ["series", "xarray"])
def test_two_series_are_compared_whatever_their_names(pair, kind):
    held = pair[0]["size"], pair[1]["size"].rename("other")
    lazy = [dd.from_pandas(x, 3) if kind == "series" else x.to_xarray().chunk(70) for x in held]
    agree(lazy, held, held[1])


@pytest.mark.parametrize("chunks", [{"lat": 30}, {"lat": 50, "lon": 4}])
def test_a_chunked_grid_has_a_ratio_for_each_point(chunks):
    u, v = np.random.default_rng(0).normal(size=(2, 100, 10))
    grid = xr.Dataset({"u": (("lat", "lon"), u), "v": (("lon", "lat"), v.T)}, {"lon": range(5, 15)})
    fit = agree([x.chunk(chunks) for x in (grid, grid + 1)], (grid, grid + 1), grid)
    ratio = fit.ratio(grid.chunk(chunks))
    assert ratio.shape == (1000,)
    xr.testing.assert_allclose(ratio.compute(), fit.ratio(grid))


def restless(frame, how):
    """A Dask frame whose partitions have another order each time that they are computed."""
    lazy, rng = dd.from_pandas(frame, npartitions=4, sort=False), np.random.default_rng(0)
    if how == "shuffle":
        return lazy.shuffle("count", shuffle_method="disk")
    return lazy.map_partitions(
        lambda part: part.sample(frac=1, random_state=rng, ignore_index=how == "new"),
        meta=frame[:0],
    )


@pytest.mark.parametrize("how", ["shuffle", "sample"])
def test_a_shuffled_frames_values_stay_under_their_labels(pair, how):
    fit = fdiv.fit(*pair, METHOD)
    ratio = fit.ratio(restless(pair[1], how))
    labels, values = ratio["index"].values, ratio.values
    np.testing.assert_allclose(values, fit.ratio(pair[1]).sel(row=labels))


@pytest.mark.slow
def test_and_its_rows_keep_their_weights_or_it_is_refused(pair):
    a = pair[0].assign(w=1.0 * (pair[0]["size"] > 0)).set_axis(np.arange(400) % 7)
    options = {"sample_weight": "w", "columns": ["size"]}
    found, expected = (fdiv.fit(x, pair[1], **options) for x in (restless(a, "sample"), a))
    assert found.result["center"] == pytest.approx(expected.result["center"].values)
    with pytest.raises(fdiv.InputError, match="persist"):
        fdiv.fit(restless(a, "new"), pair[1], METHOD, sample_weight="w")


@pytest.mark.parametrize("method", ["ratio", "transform"])
def test_a_lazy_answer_leaves_blas_as_it_was(method):
    rows = np.random.default_rng(0).normal(size=(60_000, 2))
    fit = fdiv.fit(rows[:100], rows[100:200] + 1, "rulsif")
    lazy = da.from_array(rows, (2000, 2))
    with threadpool_limits(2, "blas"):
        before = threadpool_info()
        getattr(fit, method)(lazy).compute(scheduler="threads", num_workers=4)
        assert threadpool_info() == before
