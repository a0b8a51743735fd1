"""Tables as people have them, through `fdiv.fit`."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest

import fdiv


@pytest.fixture
def pair():
    rng = np.random.default_rng(0)
    return [
        pd.DataFrame({"age": rng.normal(40 + shift, 8, 80), "mass": rng.normal(70, 9, 80)}).round(2)
        for shift in (4, 0)
    ]


def fit(a, b, **options):
    return fdiv.fit(a, b, method="ulsif", **options)


def ratio(a, b, **options):
    return fit(a, b, **options).ratio(a).values


def notes(fitted):
    return "\n".join(json.loads(fitted.result.attrs["notes"]))


def features(fitted):
    return fitted.result["feature"].values.tolist()


def most_important(fitted):
    return fitted.result["feature_importance"].idxmax().item()


def test_units_and_offsets_change_nothing_even_with_missing_cells(pair):
    pair[0].loc[:9, "mass"] = np.nan
    scaled = [frame.assign(mass=frame.mass * -1e6 + 3e7) for frame in pair]
    np.testing.assert_allclose(ratio(*scaled), ratio(*pair), atol=1e-7)


@pytest.mark.parametrize("constant", [7.0, "north"])
def test_a_shared_constant_is_ignored_with_a_note(pair, constant):
    a, b = (frame.assign(site=constant) for frame in pair)
    fitted = fit(a, b)
    assert "'site'" in notes(fitted)
    np.testing.assert_allclose(fitted.ratio(a), ratio(*pair), atol=1e-9)


@pytest.mark.parametrize("constants", [(1, 2), ("north", "south")])
def test_different_constants_do_not_overlap(pair, constants):
    with pytest.warns(fdiv.OverlapWarning, match="'site'"):
        fit(pair[0].assign(site=constants[0]), pair[1].assign(site=constants[1]))


def test_a_constant_in_one_sample_is_a_difference(pair):
    assert most_important(fit(pair[0].assign(mass=70.0), pair[1])) == "mass"


@pytest.mark.filterwarnings("ignore::fdiv.OverlapWarning")
def test_text_and_booleans_are_encoded_and_ranked_by_column(pair):
    a = pair[1].assign(colour=["red", "green", "green", "blue"] * 20, member=[True, False] * 40)
    b = pair[1].assign(colour=["green", "blue"] * 40, member=[True, False] * 40)
    fitted = fit(a, b)
    assert features(fitted) == ["age", "mass", "colour", "member"]
    assert most_important(fitted) == "colour"
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(fitted)).ratio(a), fitted.ratio(a))


def test_missing_cells_are_counted_kept_and_a_difference(pair, tmp_path):
    a = pair[1].astype(object)
    a.loc[:29, "mass"] = ["", "NA", "?"] * 10
    a.to_csv(tmp_path / "a.csv", index=False)
    fitted = fit(tmp_path / "a.csv", pair[1].assign(mass=pair[0].mass.mask(lambda m: m > 85)))
    assert "30 in numerator" in notes(fitted)
    values = fitted.ratio(tmp_path / "a.csv").values
    assert len(values) == 80
    assert values[:30].mean() > 2 * values[30:].mean()


def test_infinity_is_located(pair):
    pair[1].loc[17, "age"] = np.inf
    with pytest.raises(fdiv.InputError, match="denominator column 'age' holds infinity in row 17"):
        fit(*pair)


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("id", lambda rows: rows * 7919 % 1009),
        ("n", lambda rows: rows),
        ("Unnamed: 0", lambda rows: rows * 3),
        ("who", lambda rows: [f"user-{row}" for row in rows]),
        ("said", lambda rows: [f"it was fine on visit {row}" for row in rows]),
        ("day", lambda rows: pd.to_datetime(rows, unit="D")),
    ],
)
@pytest.mark.filterwarnings("ignore::fdiv.OverlapWarning")
def test_labels_are_left_out_unless_forced(pair, name, make):
    a, b = (frame.assign(**{name: make(np.arange(80) + 80 * i)}) for i, frame in enumerate(pair))
    fitted = fit(a, b)
    assert f"column {name!r} is left out" in notes(fitted)
    np.testing.assert_allclose(fitted.ratio(a), ratio(*pair), atol=1e-9)
    assert features(fit(a, b, columns=["age", name])) == ["age", name]


def test_an_ambiguous_date_is_never_guessed(pair):
    a, b = (frame.assign(day=["01/02/2024", "03/04/2024"] * 40) for frame in pair)
    assert "'day' is left out: it holds dates" in notes(fit(a, b))
    with pytest.raises(fdiv.InputError, match="day 1 of month 2 or day 2 of month 1"):
        fit(a, b, columns=["age", "day"])


def test_names_match_in_any_order_case_and_spacing(pair):
    other = pair[1][["mass", "age"]].set_axis([" MASS", "Age "], axis=1)
    np.testing.assert_array_equal(ratio(pair[0], other), ratio(*pair))


def test_unshared_columns_are_named_but_a_saved_index_is_not(pair, tmp_path):
    pair[0].assign(height=1.0).to_csv(tmp_path / "a.csv")
    with pytest.raises(fdiv.InputError, match=r"only numerator has 'height';.*--columns"):
        fit(tmp_path / "a.csv", pair[1])
    np.testing.assert_allclose(ratio(tmp_path / "a.csv", pair[1], ignore=["height"]), ratio(*pair))


@pytest.mark.parametrize("kind", ["duplicates", "tails"])
def test_duplicates_and_heavy_tails_give_a_sensible_fit(kind):
    rng = np.random.default_rng(1)
    draws = rng.standard_cauchy((2, 200, 2))
    a, b = draws if kind == "tails" else np.where(rng.random((2, 200, 1)) < 0.85, 0, draws)
    fitted = fit(a, b)
    assert abs(fitted.result["divergence"]) < 0.15
    assert np.median(fitted.ratio(b)) == pytest.approx(1, abs=0.3)


@pytest.mark.parametrize("rows", [0, 4])
def test_too_few_rows_gives_the_minimum(pair, rows):
    with pytest.raises(fdiv.InputError, match=f"numerator has {rows} rows, and the minimum is 5"):
        fit(pair[0][:rows], pair[1])


@pytest.mark.parametrize(
    ("options", "above"),
    [
        ({"sep": ";", "decimal": ",", "encoding": "cp1252", "lineterminator": "\r\n"}, "Café\n\n"),
        ({"sep": "\t", "encoding": "utf-16"}, ""),
        ({"header": False, "encoding": "utf-8-sig"}, ""),
    ],
)
def test_a_resaved_file_gives_the_same_fit(pair, tmp_path, options, above):
    text = above + pair[0].to_csv(index=False, **options)
    (tmp_path / "a.csv").write_bytes(text.encode(options["encoding"]))
    np.testing.assert_allclose(ratio(tmp_path / "a.csv", pair[1]), ratio(*pair), atol=1e-12)
