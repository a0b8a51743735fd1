import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import fdiv
from fdiv.cli.main import main


def shifted(seed, n=800):
    """The loss has the mean 1 + x0², which is 2 on the training rows and 2.49 on the target."""
    rng = np.random.default_rng(seed)
    train, target = rng.standard_normal((2, n, 3))
    target[:, :2] += 0.7
    return train, target, train[:, 0] ** 2 + rng.exponential(1, n)


def estimate(*given, **options):
    return fdiv.estimate_loss(*given, "rulsif", **options)


@pytest.mark.slow
def test_the_interval_covers_a_known_loss():
    results = xr.concat([estimate(*shifted(seed), seed=seed) for seed in range(10)], "run")
    assert (abs(results["loss"] - 2.49) < 2 * results["loss_se"]).sum() >= 9
    assert results["loss"].mean() == pytest.approx(2.49, abs=0.08)
    assert results["loss_se"].mean() < 0.15


def test_a_loss_that_curves_up_where_the_target_lies():
    """E (x0 + x1)² / 2 is 1 + 1.4² / 2, and trees alone would be flat out there."""
    train, target, _ = shifted(0, 2000)
    loss = train[:, :2].sum(axis=1) ** 2 / 2 + np.random.default_rng(1).normal(0, 0.3, 2000)
    target[0] = 2, 2, 0
    result = estimate(train, target, loss)
    assert result["expected_loss"][0] == pytest.approx(8, abs=0.5)
    assert abs(result["loss"] - 1.98) < 2 * result["loss_se"] < 0.15
    np.testing.assert_allclose(result["contribution"], [0.49, 0.49, 0], atol=0.1)


@pytest.mark.slow
def test_only_a_column_that_moves_and_matters_drives_it():
    train, target, loss = shifted(0, 2000)
    result = fdiv.estimate_loss(train, target, loss)
    np.testing.assert_allclose(result["contribution"], [0.49, 0, 0], atol=0.12)
    assert result["train_loss"] == pytest.approx(loss.mean())
    assert np.corrcoef(result["expected_loss"], target[:, 0] ** 2)[0, 1] > 0.9
    assert result["uncovered_share"] < 0.05
    assert "outcome given the features is invisible" in result.attrs["notes"]


def test_a_part_of_the_target_that_training_lacks_widens_the_interval():
    train, target, loss = shifted(0)
    tables = [
        pd.DataFrame(x, columns=list("abc")).assign(shop=["p", "q"] * 400) for x in (train, target)
    ]
    covered = estimate(*tables, loss)
    tables[1].loc[:239, "shop"] = "new"
    with pytest.warns(fdiv.OverlapWarning, match="30% of the target"):
        result = estimate(*tables, loss)
    assert result["uncovered_share"] == pytest.approx(0.3, abs=0.03)
    assert result["loss_se"] > 2 * covered["loss_se"]


def test_the_interval_widens_as_the_target_leaves_the_training_rows():
    train, target, loss = shifted(0)
    with pytest.warns(fdiv.OverlapWarning):
        result = estimate(train, target + np.array([5.3, 0, 0]), loss)
    assert abs(result["loss"] - (2 + 6**2)) < 2 * result["loss_se"]


def test_a_series_in_another_order_is_refused():
    train, target, loss = shifted(0, 50)
    with pytest.raises(fdiv.InputError, match="loss has the labels of train's rows in another"):
        estimate(pd.DataFrame(train)[::-1], pd.DataFrame(target), pd.Series(loss))


@pytest.mark.slow
def test_groups_widen_it_and_weights_aim_it():
    train, target, loss = shifted(0)
    who = np.arange(20).repeat(40)
    loss = loss + np.random.default_rng(1).normal(0, 2, 20)[who]
    plain, grouped = (estimate(train, target, loss, groups=g) for g in (None, (who, who + 20)))
    assert grouped["loss_se"] > 2 * plain["loss_se"]
    train, target, loss = shifted(0)
    back = np.exp(-0.7 * target[:, 0])
    result = estimate(train, target, loss, sample_weight=(np.arange(800) % 5, back))
    assert abs(result["loss"] - 2) < 2 * result["loss_se"] < 0.45


@pytest.mark.parametrize("factor", [1e-200, 1e200])
def test_the_loss_may_have_any_unit(factor):
    train, target, loss = shifted(0, 200)
    plain, scaled = (estimate(train, target, own) for own in (loss, factor * loss))
    for name in ("loss", "loss_se", "contribution"):
        np.testing.assert_allclose(scaled[name] / factor, plain[name], rtol=1e-4, atol=1e-6)


def test_a_model_that_has_not_erred_yet_still_may():
    train, target, _ = shifted(0, 50)
    with pytest.warns(fdiv.FdivWarning, match="the same loss"):
        result = estimate(train, target, np.zeros(50))
    # An error rate of 2% leaves 50 rows without an error one time in three.
    assert 0.02 <= result["loss_se"] < 0.1


def test_constant_losses_and_features():
    train, target, loss = shifted(0, 50)
    with pytest.warns(fdiv.FdivWarning, match="the same loss"):
        assert estimate(train, target, np.full(50, 3.0))["loss"] == pytest.approx(3)
    assert estimate(0 * train, 0 * target, loss)["loss"] == pytest.approx(loss.mean())


@pytest.mark.parametrize(
    ("loss", "message"),
    [
        (np.ones(7), "loss has the wrong length for train"),
        (np.r_[np.nan, np.ones(49)], "missing value in row 0"),
        (np.r_[np.inf, np.ones(49)], "infinity"),
        ("error", "train has no column 'error' for loss"),
        (None, "loss must be a column's name"),
    ],
)
def test_a_bad_loss_is_refused(loss, message):
    with pytest.raises(fdiv.FdivError, match=message):
        estimate(*shifted(0, 50)[:2], loss)


@pytest.mark.slow
def test_the_command_takes_the_loss_from_a_column(tmp_path, capsys):
    train, target, loss = shifted(0, 300)
    tables = [pd.DataFrame(x, columns=["<b>", "y", "z"]) for x in (train, target)]
    paths = [str(tmp_path / name) for name in ("a.parquet", "b.parquet", "out.html")]
    tables[0].assign(error=loss).to_parquet(paths[0])
    tables[1].to_parquet(paths[1])
    command = ["loss", *paths[:2], "--loss", "error", "--method", "rulsif"]
    assert main([*command, "--json", "--report", paths[2]]) == 0
    assert json.loads(capsys.readouterr().out)["loss"] == pytest.approx(
        estimate(*tables, loss)["loss"]
    )
    assert "<b>" not in (tmp_path / "out.html").read_text(encoding="utf-8")
    assert main(command) == 0
    assert "driven by          <b> (+0." in capsys.readouterr().out
    assert main([*command, "--columns", "y,error"]) == 1
    assert "holds the loss" in capsys.readouterr().err
