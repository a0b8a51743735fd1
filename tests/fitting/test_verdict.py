import numpy as np
import pytest

import fdiv
from fdiv.documents import html
from fdiv.documents.values import Sources
from fdiv.tasks.fit_report import document


def weak(seed, shift=0.4):
    a, b = np.random.default_rng(seed).normal(size=(2, 200, 4))
    return a + shift * np.eye(4)[0], b


@pytest.mark.slow
@pytest.mark.parametrize("preset", ["auto", "ulsif", "kde"])
@pytest.mark.parametrize("shift", [0.0, 0.3, 1.0])
def test_a_fit_its_summary_its_report_and_the_test_agree(preset, shift, tmp_path):
    samples = weak(3, shift)
    fit, test = fdiv.fit(*samples, preset, seed=3), fdiv.two_sample_test(*samples, preset, seed=3)
    differ = bool(fit.result["differ"])
    assert fit.result["p_value"] == test["p_value"]
    assert differ == test["differ"] == (test["p_value"] <= 0.05)
    assert fit.summary().startswith("The samples differ") == differ
    html.write(tmp_path / "r.html", document(fit), Sources(["a", "b"], samples))
    assert ("The samples differ" in (tmp_path / "r.html").read_text(encoding="utf-8")) == differ


@pytest.mark.slow
def test_a_real_difference_that_no_ratio_captures_is_called_too_weak():
    fits = (fdiv.fit(*weak(seed), seed=seed) for seed in range(30))
    fit = next(each for each in fits if each.result["differ"] and each.n_components == 0)
    assert fit.summary().startswith("The samples differ, but the difference is too weak to model.")


@pytest.mark.slow
@pytest.mark.parametrize("preset", ["ulsif", "rulsif"])
def test_rare_flags_in_a_small_sample_are_seldom_a_difference(preset):
    def differs(seed):
        rows = np.random.default_rng(seed).random((320, 6)) < 0.03
        return bool(fdiv.fit(rows[:300], rows[300:], preset, seed=seed).result["differ"])

    assert sum(map(differs, range(40))) <= 5


def test_the_test_waits_until_the_result_is_asked_for(monkeypatch):
    monkeypatch.setattr("fdiv.findings.verdict.refitted_verdict", lambda *_, **__: 1 / 0)
    fit = fdiv.fit(*weak(0), "ulsif")
    fit.ratio(weak(1)[0])
    with pytest.raises(ZeroDivisionError):
        _ = fit.result


@pytest.mark.slow
def test_a_clear_verdict_needs_no_second_fit_and_is_the_tests(monkeypatch):
    samples = weak(0, 2.0)
    fit = fdiv.fit(*samples)
    with monkeypatch.context() as patched:
        patched.setattr("fdiv.findings.verdict.with_held_out", lambda *_: 1 / 0)
        assert fit.result["p_value"] == 0.001
    assert fdiv.two_sample_test(*samples)["p_value"] == 0.001
    assert fit.summary().startswith("The samples differ")
