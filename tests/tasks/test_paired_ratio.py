"""One paired ratio: any model decides the four tasks, and each paired preset serves them all."""

import attrs
import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.stats import norm

import fdiv
from fdiv.contracts import Paired, PairedFit, PairedModel, RatioFit, Sampling
from fdiv.tasks.information.independence import independence_test

RNG = np.random.default_rng(0)
X = RNG.normal(size=(300, 2))
Y = X[:, 0] + 0.6 * RNG.normal(size=300)
LABELS = np.where(Y > 0, "high", "low")
TASKS = {
    "fit": lambda method: fdiv.fit(X + 1, X, method),
    "information": lambda method: fdiv.mutual_information(X, Y, method=method),
    "density": lambda method: fdiv.conditional_density(X, Y, method=method).density(X, Y),
    "simulations": lambda method: fdiv.likelihood_ratio(Y, X, method=method),
    "tasks": lambda method: fdiv.task_weights(X, LABELS, method=method),
}


@attrs.frozen(eq=False)
class FunctionFit(RatioFit):
    divergence: fdiv.Divergence
    log_ratio: object

    def score(self, rows):
        return self.divergence.to_score(self.log_ratio(rows))


@attrs.frozen(kw_only=True)
class Constant(fdiv.RatioModel):
    def fit(self, divergence, samples, params, seed):
        return FunctionFit(divergence, lambda rows: np.zeros(len(rows)))


@attrs.frozen(kw_only=True)
class Memory(fdiv.RatioModel):
    """The nearest training row decides, so it tells its own rows apart without fault."""

    def fit(self, divergence, samples, params, seed):
        def log_ratio(rows):
            above, below = (np.square(rows[:, None] - side).sum(2).min(1) for side in samples)
            return 3 * np.sign(below - above)

        return FunctionFit(divergence, log_ratio)


@attrs.frozen(kw_only=True)
class Fine(fdiv.RatioModel):
    """It looks at whether the first and the last column each lie on a coarse lattice."""

    def fit(self, divergence, samples, params, seed):
        def on_lattice(values, known):
            levels, counts = np.unique(known.round(9), return_counts=True)
            return np.isin(values.round(9), levels[counts > 1])

        def log_ratio(rows):
            x, y = (on_lattice(rows[:, j], samples.numerator[:, j]) for j in (0, -1))
            return np.where(x == y, 0.6, -2.0)

        return FunctionFit(divergence, log_ratio)


@attrs.frozen(eq=False)
class BrokenFit(PairedFit):
    fault: str

    def log_ratio(self, x, y):
        return np.full(len(x), np.nan) if self.fault == "nan" else np.zeros((len(x), 2))


@attrs.frozen(kw_only=True)
class Broken(PairedModel):
    fault: str

    def fit_paired(self, pairs, max_rows, seed):
        return None if self.fault == "none" else BrokenFit(self.fault)


@attrs.frozen(kw_only=True)
class BrokenRatio(fdiv.RatioModel):
    fault: str

    def fit(self, divergence, samples, params, seed):
        return FunctionFit(divergence, lambda rows: BrokenFit(self.fault).log_ratio(rows, rows))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::fdiv.PoorFitWarning")
def test_a_model_that_alone_sees_a_dependence_decides():
    rng = np.random.default_rng(1)
    x, is_rounded = rng.uniform(size=(400, 3)), rng.random(400) < 0.5
    x[is_rounded, ::2] = (np.floor(x[is_rounded, ::2] * 30) + 0.5) / 30
    x, y = x[:, :2], x[:, 2]
    assert fdiv.mutual_information(x, y, permutations=99)["p_value"] > 0.05
    seen = fdiv.mutual_information(x, y, method={"model": Fine()}, permutations=99)
    assert seen["p_value"] == 0.01
    assert seen["mutual_information"] > 0.3
    assert seen["feature_information"][0] > 0.2 > 0.02 > seen["feature_information"][1]
    causes = fdiv.causal_direction(x[:, 0], y, method={"model": Fine()})
    assert causes["independence_p_value"] < 0.01


@pytest.mark.parametrize(
    "rows", [{}, {"groups": np.arange(300) // 6}, {"sample_weight": 1 + np.arange(300) % 3}]
)
def test_a_constant_ratio_finds_nothing(rows):
    result = fdiv.mutual_information(X, Y, method={"model": Constant()}, permutations=19, **rows)
    assert result["p_value"] == 1
    for name in ("mutual_information", "squared_loss_mutual_information", "feature_information"):
        np.testing.assert_allclose(result[name], 0, atol=1e-12)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::fdiv.FdivWarning")
@pytest.mark.parametrize("size", [1, 3])
def test_p_values_stay_valid_however_much_the_model_overfits(size):
    rng, units = np.random.default_rng(2), np.arange(72) // size
    sampling, p_values = Sampling(72, units=units if size > 1 else None), []
    for seed in range(60):
        x, y = rng.normal(size=(2, 72, 1))[:, units] + 0.05 * rng.normal(size=(2, 72, 1))
        data = Paired(x, y, (False,), np.arange(1), sampling)
        p_values.append(independence_test(data, fdiv.Estimator(model=Memory()), 39, seed)[0])
    assert np.mean(np.array(p_values) <= 0.1) <= 0.2
    assert np.mean(p_values) > 0.42


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize(
    "model",
    [
        *(Broken(fault=fault) for fault in ("nan", "shape", "none")),
        BrokenRatio(fault="nan"),
        BrokenRatio(fault="shape"),
    ],
    ids=repr,
)
def test_a_broken_model_is_named(task, model):
    with pytest.raises(fdiv.PluginError, match="Broken"):
        TASKS[task]({"model": model})


@pytest.mark.parametrize("task", ["information", "density", "simulations"])
def test_a_model_of_labels_refuses_numbers(task):
    with pytest.raises(fdiv.InputError, match=r"'hierarchical'.*column of labels"):
        TASKS[task]("hierarchical")


def test_a_setting_that_pairs_do_not_use_is_reported():
    with pytest.warns(fdiv.ConfigWarning, match="scale has no effect"):
        TASKS["tasks"]({"preset": "hierarchical", "scale": False})


@pytest.mark.slow
@pytest.mark.parametrize("preset", ["lsmi", "lscde", "mixtures", "hierarchical"])
def test_each_preset_gives_the_chances_of_labels_and_is_saved(preset, tmp_path):
    fit = fdiv.conditional_density(X, LABELS, method=preset)
    found = fit.density(X, ["high"])
    assert np.abs(found - norm.cdf(X[:, 0] / 0.6)).mean() < 0.08
    fit.save(tmp_path / "fit.nc")
    np.testing.assert_array_equal(fdiv.load(tmp_path / "fit.nc").density(X, ["high"]), found)


@pytest.mark.slow
@pytest.mark.parametrize("preset", ["lsmi", "lscde"])
def test_each_preset_gives_a_likelihood_ratio_and_is_saved(preset, tmp_path):
    ratio = fdiv.likelihood_ratio(X[:, 0], Y, method=preset)
    found = ratio.log_ratio(X[:, 0], Y)
    truth = norm.logpdf(Y, X[:, 0], 0.6) - norm.logpdf(Y, 0, np.hypot(1, 0.6))
    assert np.median(np.abs(found - truth)) < 0.25
    ratio.save(tmp_path / "ratio.nc")
    np.testing.assert_array_equal(fdiv.load(tmp_path / "ratio.nc").log_ratio(X[:, 0], Y), found)


@pytest.mark.slow
def test_a_label_that_a_fold_lacks_does_no_harm(tmp_path):
    (path := tmp_path / "own.toml").write_text('preset = "hierarchical"\nmodel.degrees = 30\n')
    labels = np.where(np.arange(60) == 0, "a lone one", LABELS[:60])
    result = fdiv.mutual_information(X[:60], labels, method=path, permutations=99)
    assert result["p_value"] < 0.05
    assert '"degrees": 30' in result.attrs["config"]


def test_the_contract_checks_catch_a_broken_paired_model():
    with pytest.raises(fdiv.PluginError, match=r"'paired_ratio'.*not finite"):
        fdiv.testing.check_component(Broken(fault="nan"))


@pytest.mark.filterwarnings("ignore::fdiv.FdivWarning")
def test_a_short_series_can_show_its_dependence():
    x, noise = lfilter([1], [1, -0.9], np.random.default_rng(3).normal(size=(2, 400)))
    options = {"method": "rulsif", "time": np.arange(400), "permutations": 199}
    assert fdiv.mutual_information(x, 2 * x + noise, **options)["p_value"] <= 0.02
