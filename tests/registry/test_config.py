import json

import attrs
import numpy as np
import pytest

import fdiv
from fdiv.registry.catalog import registry

TOML = """
preset = "d3-lhss"
divergence = { name = "relative-pearson", alpha = 0.1 }
model = { name = "kernel", n_centers = 50, sigma = [0.5, 1.0], regularization = 0.1 }
optimizer = "natural-gradient"
selector = { name = "kfold", folds = 4 }
n_components = [1, 2]
scale = false
"""


@pytest.mark.parametrize("preset", registry().names("preset"))
def test_every_preset_round_trips_through_json(preset):
    estimator = fdiv.Estimator.from_config(preset)
    assert fdiv.Estimator.from_config(json.loads(json.dumps(estimator.to_config()))) == estimator


@pytest.mark.slow
def test_a_toml_file_a_mapping_and_a_result_describe_one_estimator(tmp_path, samples):
    path = tmp_path / "method.toml"
    path.write_text(TOML, encoding="utf-8-sig")
    expected = fdiv.Estimator(
        divergence={"name": "relative-pearson", "alpha": 0.1},
        model={"name": "kernel", "n_centers": 50, "sigma": (0.5, 1), "regularization": 0.1},
        optimizer="natural-gradient",
        selector=fdiv.component("selector", {"name": "kfold", "folds": 4}),
        n_components=range(1, 3),
        scale=False,
    )
    assert fdiv.Estimator.from_config(path) == expected
    fit = fdiv.fit(*samples, str(path))
    assert fdiv.Estimator.from_config(json.loads(fit.result.attrs["config"])) == expected


def test_settings_without_a_name_adjust_the_presets_component():
    estimator = fdiv.Estimator.from_config({"preset": "rulsif", "divergence": {"alpha": 0.2}})
    assert estimator.to_config()["divergence"] == {"name": "relative-pearson", "alpha": 0.2}
    assert fdiv.Estimator.from_config({"preset": "d3-lhss", "optimizer": "none"}).optimizer is None


@pytest.mark.parametrize("sigma", [[2.0], (2,), np.array([2.0]), 2, np.float32(2), np.array(2.0)])
def test_a_grid_is_accepted_in_any_form(sigma):
    assert fdiv.Estimator(model={"name": "kernel", "sigma": sigma}).model.sigma == (2,)


@pytest.mark.parametrize(
    ("method", "message"),
    [
        ("ulsiff", "unknown preset 'ulsiff'; did you mean 'ulsif'.*d3-lhss"),
        ({"optimiser": "lfda"}, "unknown config key 'optimiser'; did you mean 'optimizer'"),
        ({"optimizer": "nope"}, "unknown optimizer 'nope'.*givens"),
        ({"model": {"name": "kernel", "width": 1}}, "no setting 'width'.*sigma"),
        ({"preset": "ulsif", "divergence": {"alpha": 0.1}}, "'pearson' has no setting 'alpha'"),
        ({"preset": "ulsif", "alpha": 0.1}, "unknown config key 'alpha'"),
        ({"model": {"name": "kernel", "sigma": [1, -1]}}, "sigma must be a positive number"),
        ({"model": {"name": "kernel", "sigma": []}}, "sigma must be a positive number"),
        ({"model": {"name": "kernel", "n_centers": 10**6}}, "n_centers must be .* to 5000"),
        ({"model": {"name": "kernel", "sigma": range(1, 2000)}}, "between 1 and 10000"),
        ({"preset": "d3-lfda", "n_components": 1.5}, "n_components must be a whole number"),
        ({"preset": "d3-lfda", "n_components": 4}, "only 3 features"),
        ({"scale": "no"}, "scale must be true or false"),
        ({"n_jobs": 0}, "n_jobs must be at least 1"),
        ({"model": 3}, "a model must be a name"),
        ("missing.toml", "cannot read the config file missing.toml"),
        (None, "method must be a preset's name"),
    ],
    ids=str,
)
def test_a_mistake_is_named(samples, method, message):
    with pytest.raises(fdiv.ConfigError, match=message):
        fdiv.fit(*samples, method)


def test_an_impossible_combination_gives_every_reason_at_once():
    with pytest.raises(fdiv.ConfigError) as caught:
        fdiv.Estimator(model="trees", optimizer="givens", selector="loo", outer_selector="loo")
    for part in ("'givens'", "climbs a gradient", "which model 'trees'", "search cannot give"):
        assert part in str(caught.value)


def test_an_object_needs_no_registration(samples):
    @attrs.frozen(kw_only=True)
    class FirstColumns(fdiv.SubspaceOptimizer):
        def search(self, problem, rng):
            return fdiv.contracts.SearchResult(-np.eye(3)[: problem.n_components])

    fit = fdiv.Estimator(optimizer=FirstColumns(), n_components=1).fit(*samples)
    np.testing.assert_array_equal(fit.result["basis"], [[1, 0, 0]])


def test_settings_without_a_name_adjust_a_default_component():
    config = {"optimizer": "lfda", "model": {"sigma": 2}, "outer_selector": {"folds": 4}}
    built = fdiv.Estimator.from_config(config).to_config()
    assert built["model"]["sigma"] == [2]
    assert built["outer_selector"] == {"name": "kfold", "folds": 4, "tolerance": 1.0}


def test_a_component_that_is_given_as_a_method_says_how_to_use_it():
    with pytest.raises(fdiv.ConfigError, match='a config with optimizer = "lfda"'):
        fdiv.Estimator.from_config("lfda")
