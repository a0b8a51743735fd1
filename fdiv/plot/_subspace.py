"""Both samples in the subspace of a fit, with the ratio over them.

Where the picture shows all that the fit reads, the ratio is the fitted function itself. Otherwise
it is averaged over the rows near each point. With both samples weighted equally, the mean of
r/(1 + r) at a point u is p_nu(u)/(p_nu(u) + p_de(u)), so that average is the ratio of the two
samples as they appear in the picture.
"""

from collections.abc import Sequence

import attrs
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, TwoSlopeNorm
from matplotlib.lines import Line2D
from scipy.ndimage import gaussian_filter
from scipy.special import expit, logit

from fdiv._estimator import Fitted, parts
from fdiv.contracts import Divergence, FloatArray, PairSampling, Samples, Sampling
from fdiv.documents import canvas, sample_charts
from fdiv.documents.canvas import INK, SAMPLE_COLORS, label
from fdiv.fitting.importance import marginal_differences
from fdiv.fitting.predictor import Predictor
from fdiv.support.errors import ConfigError, InputError
from fdiv.tables import Encoding

_CELLS = 120  # along each axis; finer than the smoothing


@attrs.frozen(eq=False)
class _View:
    """The rows on the one or two axes of the picture; those are `shown` of the fit's components."""

    predictor: Predictor
    scaled: Samples
    points: Samples
    shown: list[int]
    titles: list[str]
    # A fit on all the features is drawn in the columns' own units: point = origin + unit × u.
    origin: FloatArray
    unit: FloatArray


def subspace(
    fit: Fitted,
    numerator: object,
    denominator: object,
    *,
    names: Sequence[str] = ("numerator", "denominator"),
    components: int | Sequence[int] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Both samples in the subspace of `fit`: histograms on one axis, or points on two.

    Args:
        fit: If it has no components, the column that differs most is shown.
        numerator: Rows to show, which need not be the fitted ones. At most 5000 are used.
        denominator: The same for the other sample.
        names: What the legend calls the samples.
        components: The one or two to show; by default, those on which the samples differ most.
        ax: Where to draw.

    Notes:
        Where the picture leaves out something that the fit reads, such as a third component, the
        ratio is averaged over nearby rows and labelled "local average". At most 800 rows of each
        sample are drawn as points, and the axes leave out at most 2% of a sample at each end.
    """
    if not isinstance(fit, Fitted):
        raise InputError(f"this plot takes what fdiv.fit returns, not a {type(fit).__name__}")
    if isinstance(names, str) or len(names) != 2:
        raise ConfigError(f"names must give one name for each of the two samples, not {names!r}")
    scaled = Samples(_rows(fit, numerator, "numerator"), _rows(fit, denominator, "denominator"))
    if scaled.n_features == 0:
        return canvas.say(canvas.axes(ax), "Every column is constant.")
    view = _view(fit, scaled, components)
    ax = canvas.axes(ax)
    draw = _on_a_line if len(view.shown) == 1 else _on_a_plane
    return canvas.finish(ax, *draw(ax, view, canvas.sample_labels(names)))


def _rows(fit: Fitted, table: object, name: str) -> FloatArray:
    encoding, predictor = parts(fit)
    values = encoding.encode(table, name=name).values
    if not len(values):
        raise InputError(f"{name} has no rows to plot")
    return predictor.scaling(values[Sampling(len(values)).subsample(5000, 0)])


def _view(fit: Fitted, scaled: Samples, components: int | Sequence[int] | None) -> _View:
    encoding, predictor = parts(fit)
    scaling, members = predictor.scaling, predictor.members
    basis = members[0].basis if members else None
    projected = scaled if basis is None else scaled.project(basis)
    if components is None:
        gaps = marginal_differences(
            projected, PairSampling.independent(projected.sizes), np.random.default_rng(0)
        )
        shown = sorted(np.argsort(-gaps, kind="stable")[: 2 if members else 1].tolist())
    else:
        shown = np.ravel(components).tolist()
        valid = [k for k in set(shown) if type(k) is int and 0 <= k < fit.n_components]
        if not 1 <= len(shown) == len(valid) <= 2:
            raise ConfigError(
                f"components must be one or two different positions among the fit's "
                f"{fit.n_components}, counted from 0, not {components!r}"
            )
    if basis is None:
        features = scaling.active[shown]
        titles = [_feature_title(encoding, k) for k in features]
        origin, unit = scaling.center[features], scaling.scale[features]
    else:
        titles = [_component_title(fit, k, room) for k, room in zip(shown, (38, 28), strict=False)]
        origin, unit = np.zeros(len(shown)), np.ones(len(shown))
    points = Samples(*(origin + unit * side[:, shown] for side in projected))
    return _View(predictor, scaled, points, shown, titles, origin, unit)


def _feature_title(encoding: Encoding, feature: int) -> str:
    name, rule = encoding.features[feature], encoding.rules[encoding.sources[feature]]
    return label(name, 36) + " (days since 1970)" * (rule.kind == "date" and name == rule.name)


def _component_title(fit: Fitted, component: int, room: int) -> str:
    """Its number, above as many of its largest loadings as `room` letters hold."""
    encoding, predictor = parts(fit)
    loadings = predictor.basis()[component]
    order = np.argsort(-np.abs(loadings), kind="stable")
    order = order[np.abs(loadings[order]) >= 0.005]
    terms = [
        f"{'−' if loadings[k] < 0 else '+'}{abs(loadings[k]):.2f} "
        + label(encoding.features[k], 22)
        for k in order[:3]
    ]
    while len(terms) > 1 and len("  ".join(terms)) > room:
        terms.pop()
    return f"component {component}\n" + "  ".join(terms) + "  …" * (len(terms) < len(order))


def ratio_name(divergence: Divergence) -> str:
    """What a fit under `divergence` reports."""
    plain = np.ones(1)
    is_plain = np.allclose(divergence.log_ratio(divergence.to_score(plain)), plain)
    return "ratio" if is_plain else "relative ratio"


def _log_ratio(view: _View, grids: list[FloatArray]) -> tuple[FloatArray, FloatArray, str]:
    """On the grid: the log ratio, the density of rows as a share of its peak, and a title."""
    predictor = view.predictor
    divergence, steps = predictor.divergence, [grid[1] - grid[0] for grid in grids]
    edges = [np.append(g - s / 2, g[-1] + s / 2) for g, s in zip(grids, steps, strict=True)]
    points = np.concatenate(view.points)
    equal = np.repeat(1 / np.array(view.points.sizes), view.points.sizes)
    width = 0.16 * _CELLS * len(points) ** (-1 / (len(grids) + 4))

    def smoothed(weights: FloatArray) -> FloatArray:
        counts = np.histogramdd(points, edges, weights=weights)[0]
        return np.asarray(gaussian_filter(counts, width, mode="constant"), dtype=float)

    density = smoothed(equal)
    title = ratio_name(divergence)
    if not predictor.members:
        score = divergence.to_score(np.zeros(density.size))
    elif len(predictor.members) == 1 and len(view.shown) == predictor.n_components:
        mesh = np.stack(np.meshgrid(*grids, indexing="ij"), axis=-1).reshape(-1, len(grids))
        rows = ((mesh - view.origin) / view.unit)[:, np.argsort(view.shown)]
        score = predictor.score_projected([rows], len(rows))
    else:
        scores = predictor.score_scaled(np.concatenate(view.scaled))
        share = smoothed(equal * expit(divergence.plain_log_ratio(scores)))
        share = np.clip(share / np.maximum(density, 1e-300), 1e-9, 1 - 1e-9)
        score, title = divergence.to_score(logit(share).ravel()), f"{title}, local average"
    values = divergence.log_ratio(score).reshape(density.shape)
    return values, density / max(density.max(), 1e-300), title


def _on_a_line(ax: Axes, view: _View, names: list[str]) -> list[Axes]:
    sample_charts.histograms(ax, [side[:, 0] for side in view.points], names)
    ax.set_xlabel(view.titles[0])
    grid = np.linspace(*ax.get_xlim(), _CELLS)
    log_ratio, density, title = _log_ratio(view, [grid])
    ratio = np.where(
        (density > 1e-3) | (view.predictor.n_components == 0), np.exp(log_ratio), np.nan
    )
    right = ax.twinx()
    right.spines[["top", "left", "bottom"]].set_visible(False)
    (line,) = right.plot(grid, ratio, color=INK, linewidth=1.8, label="ratio")
    right.axhline(1, color=INK, linewidth=0.6, linestyle=":")
    highest = float(np.nanmax(np.append(ratio, 1.0)))
    if highest > 30:
        right.set_yscale("log")
        right.set_ylim(max(np.nanmin(np.append(ratio, 0.5)), 0.01), 1.5 * highest)
        right.yaxis.set_major_formatter("{x:g}")
    else:
        right.set_ylim(0, max(1.08 * highest, 2))
    right.set_ylabel(title if view.predictor.n_components else "ratio: no difference found")
    canvas.legend(ax, [*ax.get_legend_handles_labels()[0], line])
    return [right]


def _on_a_plane(ax: Axes, view: _View, names: list[str]) -> list[Axes]:
    limits = [sample_charts.limits([side[:, k] for side in view.points]) for k in range(2)]
    log_ratio, density, title = _log_ratio(view, [np.linspace(*ends, _CELLS) for ends in limits])
    # Each way, the scale reaches a round factor. Colour fades where there are no rows.
    lowest, highest = np.quantile(log_ratio[density >= 0.02 * density.max()], [0.03, 0.97])
    down, up = (
        next((end for end in (2, 4, 10) if reach <= np.log(1.2 * end)), 100)
        for reach in (-lowest, highest)
    )
    image = ax.imshow(
        log_ratio.T,
        LinearSegmentedColormap.from_list("ratio", ["#8fc1e3", "#ffffff", "#f4b489"]),
        TwoSlopeNorm(0, -np.log(down), np.log(up)),
        alpha=density.T / (density.T + 0.01),
        extent=(*limits[0], *limits[1]),
        origin="lower",
        aspect="auto",
        interpolation="bilinear",
    )
    assert ax.figure is not None
    bar = ax.figure.colorbar(image, ax=ax, label=title, extend="both", aspect=25, pad=0.02)
    bar.set_ticks([-np.log(down), 0, np.log(up)], labels=[f"1/{down}", "1", str(up)])

    rng = np.random.default_rng(0)
    sides = [side[Sampling(len(side)).subsample(800, rng)] for side in view.points]
    points = np.column_stack([sample_charts.jittered(x, rng) for x in np.concatenate(sides).T])
    colors = np.repeat(SAMPLE_COLORS, [len(side) for side in sides])
    # In a random order, neither sample hides the other.
    order, size = Sampling(len(points)).order(rng), np.clip(9000 / len(points), 6, 24)
    x, y = points[order].T
    ax.scatter(x, y, size, colors[order].tolist(), alpha=0.75, linewidths=0, rasterized=True)
    ax.set(xlim=limits[0], ylim=limits[1], xlabel=view.titles[0], ylabel=view.titles[1])
    pairs = zip(SAMPLE_COLORS, names, strict=True)
    canvas.legend(ax, [Line2D([], [], marker="o", ls="", color=c, label=n) for c, n in pairs])
    return []
