import numpy as np
import pytest
from scipy.signal import lfilter

from fdiv.contracts import SegmentationProblem
from fdiv_builtin.segments import likelihood
from fdiv_builtin.segments.detector import find_changes

STEPS = np.arange(400)
LATE = STEPS >= 200


def remembered(innovations, memory):
    return lfilter([1], [1, -memory], innovations, axis=0)


def blind(before, after, between):
    return np.zeros(len(between)), 0.0


def find(series):
    values = np.asarray(series, float).reshape(len(series), -1)
    problem = SegmentationProblem(
        series=values, min_length=3, n_changes=None, period=None, seed=0, fit_ratio=blind
    )
    return [change.position for change in find_changes(problem).changes]


def with_holes(rng, series):
    return np.where(rng.random(series.shape) < 0.15, np.nan, series)


def correlated(rng):
    a, b = rng.standard_normal((2, 400))
    return np.column_stack([a, np.where(LATE, 0.8, -0.8) * a + 0.6 * b])


def two_modes(rng):
    modes = rng.choice([-0.97, 0.97], 400) + 0.24 * rng.standard_normal(400)
    return np.where(LATE, modes, rng.standard_normal(400))


CHANGES = {
    "jump": lambda rng: rng.standard_normal(400) + 2 * LATE,
    "huge jump": lambda rng: rng.standard_normal(400) + 1e6 * LATE,
    "no noise": lambda rng: 5.0 * LATE,
    "jump with memory": lambda rng: remembered(rng.standard_normal(400), 0.7) + 20 * LATE,
    "jump in a walk": lambda rng: rng.standard_normal(400).cumsum() + 30 * LATE,
    "jump in a trend": lambda rng: rng.standard_normal(400) + STEPS / 30 + 4 * LATE,
    "jump with spikes": lambda rng: rng.standard_t(2, 400) + 4 * LATE,
    "slope": lambda rng: 0.3 * rng.standard_normal(400) + 0.1 * LATE.cumsum(),
    "counts": lambda rng: rng.poisson(1 + 4 * LATE),
    "spread": lambda rng: rng.standard_normal(400) * (1 + 3 * LATE),
    "stuck sensor": lambda rng: rng.standard_normal(400) * ~LATE,
    "correlation": correlated,
    "frequency": lambda rng: np.sin(STEPS * (0.4 + LATE)) + 0.4 * rng.standard_normal(400),
    "shape": two_modes,
    "one of twelve": lambda rng: rng.standard_normal((400, 12)) + 3 * np.outer(LATE, np.eye(12)[7]),
    "holes": lambda rng: with_holes(rng, rng.standard_normal((400, 3)) + 3 * LATE[:, None]),
}

NOISES = {
    "Gaussian": lambda rng: rng.standard_normal(200),
    "short": lambda rng: rng.standard_normal(15),
    "Cauchy": lambda rng: rng.standard_cauchy(200),
    "log-normal": lambda rng: rng.lognormal(size=200),
    "rare events": lambda rng: rng.poisson(0.05, 200),
    "memory": lambda rng: remembered(rng.standard_normal(200), 0.8),
    "memory and shocks": lambda rng: remembered(rng.standard_t(3, 200), 0.8),
    "trend": lambda rng: rng.standard_normal(200) + np.arange(200) / 10,
    "repeated channel": lambda rng: np.tile(rng.standard_normal((200, 1)), 3),
    "shared noise with holes": lambda rng: with_holes(
        rng, rng.standard_normal((200, 1)) + 0.3 * rng.standard_normal((200, 3))
    ),
}


@pytest.mark.parametrize("name", CHANGES)
def test_one_change_is_found_once(name):
    assert find(CHANGES[name](np.random.default_rng(1))) == [pytest.approx(200, abs=8)]


@pytest.mark.parametrize("name", NOISES)
def test_noise_seldom_raises_an_alarm(name):
    assert sum(bool(find(NOISES[name](np.random.default_rng(seed)))) for seed in range(10)) <= 1


def test_fifteen_rows_can_show_a_jump():
    assert find(np.random.default_rng(0).standard_normal(15) + 10 * (np.arange(15) >= 8)) == [8]


def test_constant_and_empty_channels_have_no_change():
    assert find(np.ones(50)) == []
    assert find(np.column_stack([np.full(400, np.nan), np.ones(400), LATE])) == [200]


def test_pieces_neither_lose_nor_repeat_a_change_at_their_seams(monkeypatch):
    monkeypatch.setattr(likelihood, "_PIECE_ROWS", 512)
    truth = [100, 384, 448, 512, 895, 1600]
    level = np.searchsorted(truth, np.arange(1700), "right") % 2
    assert find(np.random.default_rng(0).standard_normal(1700) + 8 * level) == truth
