"""An outside model that meets only the first release's contract decides every task's answer."""

import attrs
import numpy as np
import pandas as pd
import pytest

import fdiv
from fdiv.contracts import RatioFit

PERIOD = 1e-3  # of the stripes, which no smooth model or tree can follow

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::fdiv.FdivWarning")]


def stripe(rows):
    """Whether the sum of a row lies on an odd stripe."""
    return np.floor(rows.sum(axis=1) / PERIOD).astype(int) % 2


def draw(n, odd, seed):
    """Normal rows, of which the share `odd` lie on odd stripes."""
    rng = np.random.default_rng(seed)
    rows = rng.standard_normal((n, 2))
    rows[:, 1] += PERIOD * (stripe(rows) != (rng.random(n) < odd))
    return rows


@attrs.frozen(eq=False)
class ByStripe(RatioFit):
    scores_of: np.ndarray

    def score(self, rows):
        return self.scores_of[stripe(rows)]


@attrs.frozen(kw_only=True)
class Stripes(fdiv.RatioModel):
    def fit(self, divergence, samples, params, seed):
        first, second = (np.bincount(stripe(rows), minlength=2) + 0.5 for rows in samples)
        return ByStripe(divergence.to_score(np.log(first / first.sum() * second.sum() / second)))


@attrs.frozen(kw_only=True)
class One(fdiv.RatioModel):
    def fit(self, divergence, samples, params, seed):
        return ByStripe(divergence.to_score(np.zeros(2)))


@attrs.frozen(eq=False)
class Broken(RatioFit):
    fault: str

    def score(self, rows):
        return np.full(len(rows), np.nan) if self.fault == "nan" else np.ones((len(rows), 2))


@attrs.frozen(kw_only=True)
class Faulty(fdiv.RatioModel):
    fault: str = "nan"

    def fit(self, divergence, samples, params, seed):
        return Broken(self.fault)


class Plugin:
    @fdiv.hookimpl
    def fdiv_ratio_models(self):
        return {"stripes": Stripes, "one": One, "faulty": Faulty}


@pytest.fixture(autouse=True)
def _installed():
    fdiv.register_plugin(Plugin(), "outside")
    yield
    fdiv.unregister_plugin("outside")


# Each says whether its task sees the difference. A `shift` adds one that any model would see.


def by_test(shift, **method):
    return fdiv.two_sample_test(draw(200, 0.9, 0) + shift, draw(200, 0.1, 1), **method)["differ"]


def by_explain(shift, **method):
    return fdiv.explain(draw(200, 0.9, 0) + shift, draw(200, 0.1, 1), **method).sizes["finding"]


def by_weights(shift, **method):
    train = draw(1000, 0.1, 1)
    weights = fdiv.importance_weights(train, draw(1000, 0.9, 0) + shift, **method)["weight"].values
    return np.ptp(weights) > 0 if shift else np.average(stripe(train), weights=weights) > 0.8


def by_independence(shift, **method):
    x, y = draw(300, 0.95, 0).T
    return fdiv.mutual_information(x, y + shift * x, **method)["p_value"] <= 0.05


def by_monitor(shift, **method):
    stream = np.vstack([draw(100, 0.1, 1), draw(100, 0.9, 2) + shift])
    frames = (pd.DataFrame(rows, columns=["x", "y"]) for rows in (draw(800, 0.1, 0), stream))
    alarms = fdiv.monitor(*frames, every=100, **method)["alarm"].values
    assert not alarms[0]
    return alarms[1]


def by_changes(shift, **method):
    series = np.vstack([draw(200, 0.05, 0), draw(200, 0.95, 1) + shift])
    found = fdiv.change_points(series, **method)["change_point"].values
    assert (abs(found - 200) <= 10).all()
    return len(found)


def by_outliers(shift, **method):
    candidates = np.vstack([draw(180, 0, 1), draw(20, 1, 2) + shift])
    scores = fdiv.outlier_scores(draw(300, 0, 0), candidates, **method)["score"].values
    return scores[180:].min() > np.median(scores[:180]) if not shift else np.ptp(scores) > 0


TASKS = [by_test, by_explain, by_weights, by_independence, by_monitor, by_changes, by_outliers]


@pytest.mark.parametrize("sees", TASKS)
def test_a_plugin_sees_what_the_default_cannot(sees):
    assert sees(0, method={"model": "stripes", "scale": False})
    assert not sees(0)


@pytest.mark.parametrize("sees", TASKS)
def test_the_ratio_one_finds_nothing(sees):
    assert not sees(3, method={"model": "one"})


@pytest.mark.parametrize("fault", ["nan", "shape"])
@pytest.mark.parametrize("sees", TASKS)
def test_a_broken_plugin_is_named(sees, fault):
    with pytest.raises(fdiv.PluginError, match="faulty"):
        sees(1, method={"model": {"name": "faulty", "fault": fault}})
