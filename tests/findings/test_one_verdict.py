"""A fit, the test and `explain` give one verdict, and the method decides it."""

import attrs
import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom

import fdiv
from fdiv._estimator import findings_of
from fdiv.contracts import FeatureModel, Features, Loss, RatioFit
from fdiv.inference.features import FeatureSet

COLUMNS = {"model": "columns"}


def wave(rows):
    return np.sign(rows[:, :6]).prod(axis=1)


@attrs.frozen(eq=False)
class Fit(RatioFit):
    divergence: fdiv.Divergence
    log_ratio: object

    def score(self, rows):
        return self.divergence.to_score(self.log_ratio(rows))


@attrs.frozen(kw_only=True)
class Parity(fdiv.RatioModel):
    def fit(self, divergence, samples, params, seed):
        gap = wave(samples.numerator).mean() - wave(samples.denominator).mean()
        return Fit(divergence, lambda rows: gap * wave(rows))


@attrs.frozen(kw_only=True)
class Given(fdiv.RatioModel):
    log_ratio: object = lambda rows: np.zeros(len(rows))

    def fit(self, divergence, samples, params, seed):
        return Fit(divergence, self.log_ratio)


@attrs.frozen(eq=False)
class Functions(Features):
    function: object

    def transform(self, rows):
        return self.function(rows)


@attrs.frozen(kw_only=True)
class Fixed(FeatureModel):
    function: object = lambda rows: wave(rows)[:, None]

    def features(self, rows, seed):
        return Functions(self.function)


def normal(n, d, seed=0):
    return np.random.default_rng(seed).standard_normal((2, n, d))


def parity(n, share=0.7):
    a, b = normal(n, 8)
    a[: int(share * n), 0] *= wave(a[: int(share * n)])
    return a, b


def agreed(a, b, method, **options):
    """The test and the explanation, once all three are seen to agree."""
    test, found, fit = (
        task(a, b, method, **options) for task in (fdiv.two_sample_test, fdiv.explain, fdiv.fit)
    )
    assert fit.result["p_value"] == test["p_value"]
    assert bool(test["differ"]) == (found.sizes["finding"] > 0)
    assert [own.text for own in findings_of(fit)] == found["text"].values.tolist()
    assert found["member"].any("row").all()
    return test, found


@pytest.mark.slow
@pytest.mark.parametrize(
    "method",
    [{"model": Parity()}, {"model": Fixed()}, {"preset": "auto", "extra_models": Parity()}],
)
def test_a_model_that_alone_sees_a_difference_shows_it_to_all(method):
    a, b = parity(200)
    test, found = agreed(a, b, method)
    assert test["p_value"] <= 0.002
    assert test["feature_importance"][:6].sum() > 0.9
    assert found["kind"].values.tolist() == ["combination"]
    assert wave(a[found["member"].values[0]]).mean() > 0.8


def test_a_ratio_of_one_finds_nothing():
    a, b = normal(100, 2)
    test, _ = agreed(a + 3, b, {"model": Given()})
    assert test["p_value"] == test["feature_p_value"].min() == 1
    assert fdiv.two_sample_test(a[:6] + 3, b[:6], {"model": Given()})["p_value"] == 1


def test_a_held_out_model_has_the_whole_level():
    result = fdiv.two_sample_test(*parity(60, 0.3), {"model": Parity()}, permutations=99)
    as_large = int((result["null_statistic"] >= result["statistic"] - 1e-9).sum())
    assert result["p_value"] == result["part_p_value"].sel(part="ratio") == (1 + as_large) / 100


@pytest.mark.slow
def test_any_model_tests_tiny_samples_at_its_level():
    def p_value(seed, shift):
        a, b = normal(7, 2, seed)
        return float(fdiv.two_sample_test(a + shift, b, "ulsif", permutations=99)["p_value"])

    assert max(p_value(seed, 4.0) for seed in range(3)) <= 0.05
    low, high = binom.interval(0.995, 30, 0.3)
    assert low <= sum(p_value(seed, 0.0) <= 0.3 for seed in range(30)) <= high


@pytest.mark.slow
@pytest.mark.parametrize("option", [None, "groups", "sample_weight"])
def test_they_agree_past_max_rows(option):
    a, b = (pd.DataFrame(x, columns=["x", "y"]) for x in normal(3000, 2))
    a["x"] += 0.15
    given = {"groups": np.arange(3000) // 3, "sample_weight": np.arange(3000) % 3}.get(option)
    options = {option: (given, given)} if option else {}
    _, found = agreed(a, b, COLUMNS | {"max_rows": 60}, **options)
    assert found["column"].values.tolist() == ["x"]


@pytest.mark.slow
def test_a_weak_difference_in_many_columns_is_a_combination():
    a, b = normal(150, 25, seed=1)
    _, found = agreed(a + 0.11, b, {"model": "columns", "test_models": {"name": "moments"}})
    assert "the rows differ in a combination of columns" in found["text"].item()
    assert a[found["member"].values[0]].mean() > 0.1


def test_the_verdict_sees_a_relation_that_broke_in_a_subgroup():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=2000), "site": rng.choice(list("abcdef"), 2000)})
    table["y"] = table["x"] + 0.2 * rng.normal(size=2000)
    rows = (table.index < 1000) & (table["site"] == "c")
    table.loc[rows, "y"] = rng.permutation(table.loc[rows, "y"])
    assert not fdiv.two_sample_test(table[:1000], table[1000:], COLUMNS)["differ"]
    test, found = agreed(table[:1000], table[1000:], COLUMNS | {"test_subgroups": True})
    assert test["part_p_value"].idxmin() == "subgroups"
    assert "where site is 'c'" in found["text"].values[0]


def test_a_rows_influence_is_its_score_by_the_other_rows():
    rows = normal(20, 3).reshape(40, 3)
    features, step = FeatureSet([Fixed(function=np.asarray)], rows, 0), 0.1**0.5
    contrast = (rows[:20].mean(axis=0) - rows[20:].mean(axis=0)) / step
    others = (rows[:20].sum(axis=0) - rows[:20] + rows.mean(axis=0)) / 20 - rows[20:].mean(axis=0)
    wanted = np.sum(others * (rows[:20] - rows.mean(axis=0)), axis=1)
    np.testing.assert_allclose(features.influence(0, contrast, step, [rows[:20]]), wanted)


def far_is_nan(rows):
    return np.where(np.abs(rows[:, 0]) > 20, np.nan, rows[:, 0])


def test_a_fault_on_fresh_rows_names_the_model():
    fit = fdiv.fit(*normal(50, 2), {"model": Given(log_ratio=far_is_nan)})
    with pytest.raises(fdiv.PluginError, match=r"Given.*not finite"):
        fit.ratio([[50.0, 0.0]])


@pytest.mark.parametrize("key", ["model", "test_models"])
@pytest.mark.parametrize(
    "function",
    [lambda x: x[:, 0], lambda x: x[:1], lambda x: np.where(x > 2, np.nan, x), lambda x: None],
)
def test_faulty_features_name_the_model(key, function):
    with pytest.raises(fdiv.PluginError, match="Fixed"):
        fdiv.two_sample_test(*normal(100, 2), {key: Fixed(function=function)})


def test_test_models_must_have_the_capability():
    with pytest.raises(fdiv.ConfigError, match="give it in extra_models"):
        fdiv.Estimator(test_models=["kernel"])


@pytest.mark.parametrize("fault", [lambda x: x[:1], lambda x: x * np.nan])
def test_a_faulty_divergence_is_named(fault):
    @attrs.frozen(kw_only=True)
    class Broken(type(fdiv.component("divergence", "kl"))):
        def numerator_loss(self, score):
            return Loss(*map(fault, super().numerator_loss(score)))

    with pytest.raises(fdiv.PluginError, match=r"divergence .*Broken"):
        fdiv.two_sample_test(*normal(20, 1), {"divergence": Broken()})
