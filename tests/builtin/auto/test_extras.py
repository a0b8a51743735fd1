"""Plugins inside `auto`, and parts that have no effect."""

import pickle
import warnings

import attrs
import numpy as np
import pytest
import scipy.optimize

import fdiv
from fdiv.contracts import Proposal, RatioFit, SearchResult
from fdiv.search import ClimbingOptimizer, orthonormalize, random_basis, tangent
from fdiv_builtin.auto.portfolio import Portfolio

PROBLEM = fdiv.problems.make("overlapped", n_features=12, n_rows=300)
SAMPLES = PROBLEM.numerator, PROBLEM.denominator
TRUTH = orthonormalize(PROBLEM.basis * np.vstack(SAMPLES).std(axis=0))


def auto(samples=SAMPLES, **config):
    return fdiv.Estimator(preset="auto", **{"other_models": []} | config).fit(*samples)


def weights(fit):
    return fit.result["candidate_weight"].to_series()


@attrs.frozen(kw_only=True)
class Oracle(fdiv.SubspaceOptimizer):
    complexity: float = 1.0

    def search(self, problem, rng):
        return SearchResult(TRUTH)

    def propose(self, problem, dimensions, rng):
        return {"true": Proposal(lambda: SearchResult(TRUTH), self.complexity)}


@attrs.frozen(kw_only=True)
class Noise(fdiv.SubspaceOptimizer):
    def search(self, problem, rng):
        return SearchResult(random_basis(problem.n_components, problem.samples.n_features, rng))


@attrs.frozen(kw_only=True)
class Backwards(Portfolio):
    def propose(self, problem, dimensions, rng):
        return dict(reversed(super().propose(problem, dimensions, rng).items()))


@attrs.frozen(eq=False)
class Quadratic(RatioFit):
    divergence: fdiv.Divergence
    curve: float

    def score(self, rows):
        return self.divergence.to_score(self.curve * (0.7 - np.square(rows @ TRUTH[0]) * 0.95))


@attrs.frozen(kw_only=True)
class Knowing(fdiv.RatioModel):
    """About the true ratio; with a negative `curve`, its reverse."""

    curve: float = 1.0

    def fit(self, divergence, samples, params, seed):
        return Quadratic(divergence, self.curve)


@pytest.mark.slow
def test_a_true_subspace_wins_from_any_place_and_noise_changes_nothing():
    plain, noisy = auto(), auto(optimizer={"extra": [Noise()]})
    np.testing.assert_allclose(noisy.ratio(SAMPLES[1]), plain.ratio(SAMPLES[1]))
    first, last = (auto(optimizer={"extra": [Oracle(), Noise()][::k]}) for k in (1, -1))
    np.testing.assert_allclose(first.ratio(SAMPLES[1]), last.ratio(SAMPLES[1]), rtol=1e-9)
    assert first.result.attrs["winner"] == "Oracle true"
    assert PROBLEM.error(first) < 2 * PROBLEM.error(auto(optimizer=Oracle()))
    assert PROBLEM.error(first) < PROBLEM.error(plain) / 2


@pytest.mark.slow
def test_the_order_of_proposals_is_nothing_to_the_blend():
    found, backwards = weights(auto()), weights(auto(optimizer=Backwards()))
    assert list(found.index) != list(backwards.index)
    np.testing.assert_allclose(backwards[found.index], found, atol=1e-9)


@pytest.mark.slow
def test_of_two_equal_candidates_the_simpler_has_the_weight():
    for order in ([1, 50], [50, 1]):
        fit = auto(optimizer={"extra": [Oracle(complexity=each) for each in order]})
        own = weights(fit)[["Oracle true", "Oracle.1 true"]].to_numpy()
        assert own[np.argmin(order)] > 0.5
        assert own[np.argmax(order)] == 0


@pytest.mark.slow
def test_an_extra_model_joins_those_of_auto_and_wins_by_its_evidence():
    fit = fdiv.fit(*SAMPLES, {"preset": "auto", "extra_models": [Knowing(curve=-1), Knowing()]})
    assert "trees" in weights(fit)
    assert weights(fit)["Knowing"] == 0
    assert weights(fit)["Knowing.1"] > 0.5


def test_a_fault_is_laid_at_the_extra_optimizer():
    @attrs.frozen(kw_only=True)
    class Crooked(fdiv.SubspaceOptimizer):
        def search(self, problem, rng):
            return SearchResult(np.ones((problem.n_components, 12)))

    with pytest.raises(fdiv.PluginError, match=r"Crooked.*not orthonormal"):
        auto(optimizer={"extra": Crooked()})
    with pytest.raises(fdiv.ConfigError, match="did you mean 'rotation'"):
        auto(optimizer={"extra": ["rotaton"]})


@pytest.mark.slow
def test_extras_are_kept_by_a_config_a_file_and_a_pickle(tmp_path):
    fit = auto(optimizer={"extra": ["lfda"]}, extra_models=["kernel"])
    assert {"lfda m=5", "kernel"} <= set(weights(fit).index)
    assert "lfda" in fit.result.attrs["plugins"]
    fit.save(tmp_path / "fit.nc")
    copies = fdiv.load(tmp_path / "fit.nc"), pickle.loads(pickle.dumps(fit))
    assert [copy.estimator for copy in copies] == [fit.estimator] * 2
    assert fdiv.Estimator.from_config(fit.estimator.to_config()) == fit.estimator


@pytest.mark.slow
def test_an_extra_that_knows_no_weights_runs_under_them():
    estimator = fdiv.Estimator(preset="auto", optimizer={"extra": Oracle()}, other_models=[])
    fit = estimator.fit(*SAMPLES, sample_weight=(np.linspace(1, 2, 300), None))
    assert weights(fit)["Oracle true"] > 0.3


@attrs.frozen(kw_only=True)
class QuasiNewton(ClimbingOptimizer):
    """A solver with its own steps, in the tangent space of where it starts."""

    def climb(self, objective, basis, steps, rng):
        def moved(flat):
            return orthonormalize(basis + tangent(basis, flat.reshape(basis.shape)))

        def cost(flat):
            at = moved(flat)
            return -objective.value(at), -tangent(at, objective.gradient(at)).ravel()

        options = {"maxiter": steps}
        start = np.zeros(basis.size)
        return moved(scipy.optimize.minimize(cost, start, jac=True, options=options).x)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["gradient", "natural-gradient", "givens", "rotation", "own"])
def test_an_optimizer_that_climbs_runs_under_auto(name):
    problem = fdiv.problems.make("overlapped", n_features=4, n_rows=400)
    optimizer = QuasiNewton() if name == "own" else name
    fit = auto((problem.numerator, problem.denominator), optimizer=optimizer, n_components=1)
    assert problem.error(fit) < problem.divergence() / 5
    assert fit.result["search_trace"].size


@pytest.mark.slow
def test_a_solver_gets_starts_and_retuning_and_passes_the_checks():
    fdiv.testing.check_component(QuasiNewton(starts=2))
    problem = fdiv.problems.make("bumps", n_features=2, n_rows=400)  # moments give no start here
    fit = auto((problem.numerator, problem.denominator), optimizer=QuasiNewton(), n_components=1)
    assert np.cos(problem.angle(fit)) > 0.95


@pytest.mark.parametrize(
    ("config", "part"),
    [
        ({"preset": "auto", "selector": "kfold"}, "selector 'kfold'"),
        ({"preset": "trees", "selector": "kfold"}, "selector 'kfold'"),
        ({"outer_selector": "blend"}, "outer_selector 'blend'"),
        ({"optimizer": "lfda", "n_components": 3}, "optimizer 'lfda'"),
        ({"preset": "auto", "extra_models": "trees"}, "extra model 'trees'"),
        ({"preset": "auto", "extra_models": "kernel", "n_components": 1}, "extra model 'kernel'"),
    ],
)
def test_a_part_without_effect_warns(samples, config, part):
    with pytest.warns(fdiv.ConfigWarning, match=f"^{part}.* has no effect, since"):
        fit = fdiv.fit(*samples, config)
    assert "has no effect" in fit.summary()


@attrs.frozen(kw_only=True)
class Raising(fdiv.ModelSelector):
    def select(self, tuning, rng):
        raise LookupError


@pytest.mark.parametrize(
    "config",
    [
        {"optimizer": "rotation"},
        {"optimizer": {"extra": "rotation"}},
        {"model": "kernel"},
        {"extra_models": "kernel"},
        {"optimizer": "none"},
        {"optimizer": "none", "outer_selector": None},
        {"optimizer": "lfda", "dimension_rule": "paper"},
        {"optimizer": "lfda"},
        {"other_models": "trees"},
    ],
    ids=str,
)
def test_a_selector_is_either_called_or_said_to_be_idle(samples, config):
    with warnings.catch_warnings(record=True, action="always") as heard:
        try:
            auto(samples, selector=Raising(), **config)
        except LookupError:
            is_called = True
        else:
            is_called = False
    assert is_called != any(str(each.message).startswith("selector") for each in heard)


@pytest.mark.parametrize(
    "config", [{}, {"n_components": 2}, {"optimizer": "none"}, {"divergence": "kl"}]
)
def test_the_presets_own_parts_give_no_warning(samples, config):
    with warnings.catch_warnings(action="error"):
        assert fdiv.fit(*samples, {"preset": "auto"} | config).ratio(samples[0]).size == 45


@pytest.mark.parametrize("curve", [-1.0, -30.0, 12.0])
def test_a_fit_that_is_worse_than_the_constant_warns(curve):
    with pytest.warns(fdiv.PoorFitWarning, match="worse than the constant"):
        fdiv.fit(*SAMPLES, {"model": Knowing(curve=curve)})


@pytest.mark.parametrize("seed", range(5))
def test_but_not_for_the_little_that_equal_laws_cost(seed):
    equal = np.random.default_rng(seed).standard_normal((2, 100, 3))
    assert "constant" not in fdiv.fit(*equal, "ulsif").result.attrs["warnings"]


def test_an_estimator_takes_a_preset():
    config = {"preset": "rulsif", "divergence": {"alpha": 0.2}, "max_rows": 500}
    assert fdiv.Estimator(**config) == fdiv.Estimator.from_config(config)
    assert fdiv.Estimator(preset="auto", optimizer=None, model="kernel").optimizer is None
    with pytest.raises(fdiv.ConfigError, match="did you mean 'auto'"):
        fdiv.Estimator(preset="atuo")
