import io
import subprocess
import sys

import attrs
import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from matplotlib.figure import Figure
from scipy.stats import norm

import fdiv
from fdiv import plot
from fdiv.contracts import Blend
from fdiv.documents.canvas import label, sample_labels

NAMES = ["$a$ and $\\bad{", "noise", "x" * 300 + " end"]
MODEL = {"name": "kernel", "n_centers": 20, "sigma": [1.0, 2.0], "regularization": [0.01, 0.1, 1]}
RNG = np.random.default_rng(0)
A, B = (pd.DataFrame(RNG.normal([m, 0, 0], 1, (1000, 3)), columns=NAMES) for m in (0.8, 0))


def fit_with(n_components):
    return fdiv.fit(A, B, {"preset": "d3-lfda", "model": MODEL, "n_components": n_components})


@pytest.fixture(scope="module")
def fit():
    return fit_with([0, 1])


@pytest.fixture
def ax():
    return Figure((6, 4), layout="constrained").add_subplot()


def rendered(ax):
    """The figure as SVG with its text as text. A layout that collapses would warn."""
    svg = io.StringIO()
    with mpl.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(svg, format="svg")
    return svg.getvalue()


def ratio_curve(ax):
    u, ratio = ax.figure.axes[1].lines[0].get_data()
    return u[~np.isnan(ratio)], ratio[~np.isnan(ratio)]


def row_names(ax):
    return [text.get_text() for text in ax.get_yticklabels()]


def test_on_one_component_the_curve_is_the_fitted_ratio(fit, ax):
    assert plot.subspace(fit, A, B, ax=ax) is ax
    u, ratio = ratio_curve(ax)
    basis, center, scale = (fit.result[name].values for name in ("basis", "center", "scale"))
    np.testing.assert_allclose(ratio, fit.ratio(center + scale * u[:, None] * basis), atol=1e-9)


def test_the_local_average_is_the_ratio_of_what_is_shown(ax):
    plot.subspace(fdiv.fit(A, B, {"model": MODEL}), A, B, components=0, ax=ax)
    u, ratio = ratio_curve(ax)
    middle = np.abs(u - 0.4) < 1
    np.testing.assert_allclose(ratio[middle], (norm.pdf(u, 0.8) / norm.pdf(u))[middle], rtol=0.2)
    assert "local average" in ax.figure.axes[1].get_ylabel()


def test_a_blend_is_averaged(fit, ax):
    predictor = attrs.evolve(
        fit._predictor, members=fit._predictor.members * 2, blend=Blend(np.array([0.5, 0.5]))
    )
    plot.subspace(fdiv.Fitted(fit.estimator, fit._encoding, predictor, fit.result), A, B, ax=ax)
    assert "local average" in ax.figure.axes[1].get_ylabel()


def test_with_no_components_the_ratio_is_flat(ax):
    plot.subspace(fit_with(0), A, B, ax=ax)
    assert (ratio_curve(ax)[1] == 1).all()
    assert ax.get_xlabel() == label(NAMES[0])


@pytest.mark.parametrize("components", [(0, 1), (1, 0)])
def test_on_two_components_the_shading_is_the_fitted_ratio(ax, components):
    fit = fit_with(2)
    plot.subspace(fit, A, B, components=components, ax=ax)
    image = ax.images[0]
    left, _, _, top = image.get_extent()
    column, row = 70, 50
    x = np.linspace(left, image.get_extent()[1], 120)[column]
    y = np.linspace(image.get_extent()[2], top, 120)[row]
    basis, center, scale = (fit.result[name].values for name in ("basis", "center", "scale"))
    point = center + scale * (np.array([[x, y]]) @ basis[list(components)])
    assert image.get_array()[row, column] == pytest.approx(fit.log_ratio(point).item())


@pytest.mark.filterwarnings("error")
def test_users_text_stays_text_and_leaves_room(fit, ax):
    plot.feature_importance(fit, ax=ax)
    assert ">$a$ and $\\bad{<" in rendered(ax)
    assert ax.patches[0].get_width() == fit.result["feature_importance"].max()
    assert ax.get_position().width > 0.5


def test_labels():
    assert label("年" * 40 + "A", 11) == "年年年年…A"
    assert label("a\nb\0c") == "a b c"
    assert label("_hidden").lstrip("\u200b") == "_hidden" != label("_hidden")
    assert sample_labels(["quality-of-wine-red.csv", "quality-of-wine-white.csv"]) == [
        "red",
        "white",
    ]
    assert sample_labels(["a.csv", "b.csv"]) == ["a.csv", "b.csv"]


def test_the_selection_surface_marks_the_choice(fit, ax):
    plot.selection(fit, ax=ax)
    loss = fit.result["selection_loss"].values
    np.testing.assert_array_equal(ax.images[0].get_array(), loss.T)
    assert tuple(ax.lines[0].get_xydata()[0]) == np.unravel_index(loss.argmin(), loss.shape)


def test_other_axes_show_their_least_loss(fit, ax):
    result = fit.result.assign(
        selection_loss=fit.result["selection_loss"] + xr.DataArray([1.0, 0.0], dims="depth")
    )
    plot.selection(result, over="sigma", ax=ax)
    drawn = [line.get_xdata()[0] for line in ax.lines]
    np.testing.assert_allclose(drawn, fit.result["selection_loss"].min("regularization"))


def test_candidates_alone_with_a_failure(fit, ax):
    loss = ("candidate", [np.inf, -1.0])
    plot.selection(fit.result.assign(selection_loss=loss, candidate_loss=loss), ax=ax)
    assert row_names(ax) == ["none", "m=1"]
    assert [text.get_text() for text in ax.texts] == ["inf", "chosen"]


def test_search_trace(fit, ax):
    plot.search_trace(fit.result.drop_dims("step").assign(search_trace=("step", [1.0, 3.0])), ax=ax)
    assert list(ax.lines[0].get_ydata()) == [1, 3]
    assert (
        "no search steps" in plot.search_trace(fit, ax=Figure().add_subplot()).texts[0].get_text()
    )


def test_balance(ax):
    weights = fdiv.importance_weights(B, A, method={"model": MODEL})
    plot.balance(weights, top=1, ax=ax)
    for line, name in zip(ax.lines, ("balance_before", "balance_after"), strict=True):
        assert line.get_xdata().tolist() == [abs(weights[name][0])]


@pytest.mark.parametrize(
    ("index", "place"),
    [
        (pd.RangeIndex(120), 60),
        (pd.Index([f"t{k}" for k in range(120)]), 60),
        (pd.date_range("1970-01-01", periods=120, tz="Asia/Tokyo"), 60),
        (pd.Index(np.arange(120) / 2), 30),
    ],
)
def test_the_score_lies_under_the_channel_that_changes(index, place):
    series = pd.DataFrame(np.random.default_rng(0).normal(size=(120, 2)), index, ["flat", "jump"])
    series.iloc[60:, 1] += 8
    ax = Figure().add_axes((0.1, 0.1, 0.8, 0.8))
    plot.change_scores(fdiv.change_points(series), top=1, ax=ax)
    top, score = ax.figure.axes
    assert top.get_title("left") == "jump"
    assert score.get_position().y1 < top.get_position().y0
    assert score.collections[0].get_segments()[0][0, 0] == place


@pytest.mark.slow
def test_only_the_ten_strongest_changes_get_a_line():
    rng = np.random.default_rng(0)
    levels = np.cumsum(np.arange(8, 24) * (-1) ** np.arange(16))
    result = fdiv.change_points(np.repeat(levels, rng.integers(30, 60, 16)) + 0.0, period=0)
    ax = plot.change_scores(result, ax=Figure().add_subplot())
    strongest = result.sortby("strength", ascending=False)["change_point"].values
    assert len(strongest) == 15
    assert [line[0, 0] for line in ax.collections[0].get_segments()] == strongest[:10].tolist()
    assert {text.get_text(): text.xy[0] for text in ax.texts}["1"] == strongest[0]


def test_changes_that_the_first_release_saved_can_be_drawn():
    series = np.random.default_rng(0).normal(size=(120, 2))
    series[60:, 1] += 8
    old = fdiv.change_points(series)[["change_point", "change_time", "score", "value"]]
    ax = plot.change_scores(old, top=1, ax=Figure().add_subplot())
    assert ax.get_title("left") == old["feature"].values[1]


def test_a_timeline_names_the_column_that_alarms():
    stream = A[:400].copy()
    stream.iloc[300:, 1] += 3
    result = fdiv.monitor(A[400:], stream, every=100)
    ax = plot.timeline(result, ax=Figure().add_subplot())
    drawn = {line.get_label(): line for line in ax.lines}
    assert drawn["alarm"].get_xdata().tolist() == [300]
    np.testing.assert_allclose(drawn["period"].get_ydata(), result["divergence"])
    scores = ax.figure.axes[1]
    assert scores.get_yticklabels()[0].get_text() == "noise"
    assert [0.45 < -bar.get_height() < 0.9 for bar in scores.patches[:4]] == [0, 0, 0, 1]


def test_comparisons(ax):
    result = fdiv.compare(
        ["ulsif", "rulsif"], ["overlapped"], n_features=[2, 3], n_rows=20, repeats=2, n_jobs=1
    )
    plot.comparison(result, ax=ax)
    np.testing.assert_allclose(ax.lines[0].get_xdata(), [2, 3])
    np.testing.assert_allclose(ax.lines[0].get_ydata(), result["error"][:, 0].mean("repeat"))
    one = plot.comparison(result.isel(problem=0), measure="loss", ax=Figure().add_subplot())
    assert row_names(one) == ["ulsif", "rulsif"]
    np.testing.assert_allclose(one.lines[0].get_xdata(), result["loss"][0].mean("repeat"))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: plot.balance(fit.result), "takes what fdiv.importance_weights returns"),
        (lambda fit: plot.subspace(fit.result, A, B), "takes what fdiv.fit returns"),
        (lambda fit: plot.subspace(fit, A, B, components=1), "among the fit's 1"),
        (lambda fit: plot.subspace(fit, A[:0], B), "numerator has no rows"),
        (lambda fit: plot.selection(fit, over="sigm"), "did you mean 'sigma'"),
        (lambda fit: plot.feature_importance(fit, top=0), "top must be"),
    ],
)
def test_mistakes(fit, call, message):
    with pytest.raises(fdiv.FdivError, match=message):
        call(fit)


@pytest.mark.slow
def test_only_a_new_figure_needs_pyplot():
    script = """
import sys, matplotlib, xarray, fdiv
from matplotlib.figure import Figure
matplotlib.use("agg")
result = xarray.Dataset({"feature_importance": ("feature", [1.0])})
before = dict.copy(matplotlib.rcParams)
fdiv.plot.feature_importance(result, ax=Figure().add_subplot())
assert "matplotlib.pyplot" not in sys.modules and dict.copy(matplotlib.rcParams) == before
print(fdiv.plot.feature_importance(result).figure.number)
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert run.stdout == "1\n", run.stderr
