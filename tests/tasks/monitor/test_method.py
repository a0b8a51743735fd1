"""The method decides the alarms."""

import attrs
import numpy as np
import pandas as pd
import pytest

import fdiv
from fdiv.contracts import Divergence, FeatureModel, Features, RatioFit, RatioModel
from fdiv.tasks.monitor.held_out import HeldOutDetector


def wave(rows):
    return np.sin(200 * rows[:, 0])


@attrs.frozen
class Fit(RatioFit):
    divergence: Divergence
    log_ratio: object

    def score(self, rows):
        return self.divergence.to_score(self.log_ratio(rows))


@attrs.frozen(kw_only=True)
class Ripples(RatioModel):
    """It meets only the released contract."""

    def fit(self, divergence, samples, params, seed):
        slope = wave(samples.numerator).mean() - wave(samples.denominator).mean()
        return Fit(divergence, lambda rows: 2 * slope * wave(rows))


@attrs.frozen(kw_only=True)
class Given(RatioModel):
    log_ratio: object

    def fit(self, divergence, samples, params, seed):
        return Fit(divergence, self.log_ratio)


class Wave(Features):
    def transform(self, rows):
        return wave(rows)[:, None]


@attrs.frozen(kw_only=True)
class FixedRipples(FeatureModel):
    def features(self, rows, seed):
        return Wave()


@pytest.fixture
def tables():
    """In the last of three periods, the first column keeps to the crests of a fine wave."""
    rows = np.random.default_rng(0).normal(size=(3000, 2))
    stream = np.vstack([rows[1200:1800], rows[1800:][wave(rows[1800:]) > 0][:300]])
    return rows[:1200], stream


def monitor(tables, model, **options):
    return fdiv.monitor(*tables, {"model": model, "scale": False}, every=300, n_jobs=1, **options)


@pytest.mark.parametrize("follow", [False, True])
@pytest.mark.parametrize("model", [Ripples(), FixedRipples()])
def test_a_model_that_alone_sees_a_change_alarms(tables, model, follow):
    result = monitor(tables, model, follow=follow)
    assert result["changed"].values.tolist() == [[False, False], [False, False], [True, False]]
    assert "x0" in result["text"].values[2, 0]
    assert not fdiv.monitor(*tables, every=300, follow=follow)["alarm"].any()


def test_a_ratio_of_one_finds_nothing(log):
    stream = log(0, 42, 14).assign(sum=1e4, shop="new")
    method = {"model": Given(log_ratio=lambda rows: np.zeros(len(rows)))}
    result = fdiv.monitor(log(0, 0, 42), stream, method, time="when", every="W")
    assert not result["alarm"].any()
    assert not result["text"].size


@pytest.mark.slow
def test_a_ratio_of_one_sees_no_new_topic():
    rng, words = np.random.default_rng(0), [f"{a}{b}x" for a in "bcdfghjk" for b in "aeiou"]
    texts = pd.DataFrame({"note": [" ".join(rng.choice(words, 8)) for _ in range(500)]})
    texts.loc[460:, "note"] += " my card was swallowed"
    method = {"model": Given(log_ratio=lambda rows: np.zeros(len(rows)))}
    assert fdiv.monitor(texts[:400], texts[400:], every=100)["alarm"].item()
    assert not fdiv.monitor(texts[:400], texts[400:], method, every=100)["alarm"].item()


@pytest.mark.parametrize("log_ratio", [lambda rows: rows, lambda rows: np.nan * rows[:, 0]])
def test_a_broken_model_is_named(tables, log_ratio):
    with pytest.raises(fdiv.PluginError, match="Given"):
        monitor(tables, Given(log_ratio=log_ratio))


@pytest.mark.slow
def test_a_fitted_model_allows_for_day_effects_and_a_state_keeps_its_fits(
    log, tmp_path, monkeypatch
):
    reference, stream, path = log(0, 0, 35), log(0, 35, 35), tmp_path / "state.nc"
    stream.loc[840:, "sum"] *= 3
    fdiv.monitor(reference, stream[:1120], "ulsif", time="when", every="W", state=path)
    fitted, fit = [], HeldOutDetector._fit
    monkeypatch.setattr(HeldOutDetector, "_fit", lambda *x: fitted.append(x[1]) or fit(*x))
    result = fdiv.monitor(None, stream[1120:], state=path)
    assert result["alarm"].values.tolist() == [False, False, False, True, True]
    assert fitted == [4]
