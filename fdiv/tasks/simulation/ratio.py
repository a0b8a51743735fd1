"""The learnt ratio as users hold it: log ratios, posterior draws, and its file."""

import json
import os
from collections.abc import Mapping
from functools import partial
from typing import Any, cast

import attrs
import numpy as np
import pandas as pd
import xarray as xr

from fdiv._estimator import Estimator
from fdiv.contracts import FloatArray, IntArray, PairedFit, Sampling
from fdiv.fitting.predictor import Predictor
from fdiv.parallel import threads
from fdiv.results.dataset import row_coordinate
from fdiv.results.zoned import writable
from fdiv.rows.sources import ArraySource
from fdiv.storage.files import Stored, write_file
from fdiv.storage.fits import packed, unpacked
from fdiv.storage.paired import packed_paired, unpacked_paired
from fdiv.storage.pickles import FIRST_SIMULATIONS
from fdiv.support.errors import FdivWarning, InputError, warn_of
from fdiv.support.limits import MAX_DRAWS, MAX_OBSERVATIONS, whole_number
from fdiv.support.wording import counted, listed, number, percent, quoted
from fdiv.tables import Encoded, Encoding
from fdiv.tasks.joint_ratio import JointRatio
from fdiv.tasks.paired_rows import broadcast_rows, check_same_order
from fdiv.tasks.simulation.importance_sampling import posterior_draws
from fdiv.tasks.simulation.reach import Reach

KIND = "simulations"


def _depth(table: Any) -> int:
    """As `np.ndim`, but ragged rows are left for the reader to name."""
    is_nested = isinstance(table, list | tuple) and len(table)
    return 1 + _depth(table[0]) if is_nested else int(np.ndim(table))


def _encoded(table: Any, encoding: Encoding, name: str) -> Encoded:
    """A lone number is one row, and so is a vector where several columns are expected."""
    several = len(encoding.inputs) > 1
    if isinstance(table, pd.Series) and several:
        table = table.to_frame().T.infer_objects()
    elif isinstance(table, Mapping):
        table = {key: [own] if np.isscalar(own) else own for key, own in table.items()}
    elif not isinstance(table, str | os.PathLike) and _depth(table) < 1 + several:
        table = [table]
    return encoding.encode(table, name=name, strict=True)


@attrs.frozen(eq=False, repr=False)
class LikelihoodRatio:
    """p(data | parameters) / p(data). `fdiv.likelihood_ratio` and `fdiv.load` make one.

    `result` has the `coverage(level)` of its posteriors on held-out simulations.
    """

    _parameters: Encoding
    _data: Encoding
    _scorer: JointRatio
    _reach: Reach
    result: xr.Dataset
    _n_jobs: int | None = None

    def _values(self, parameters: object, name: str) -> Encoded:
        encoded = _encoded(parameters, self._parameters, name)
        values = self._parameters.decode(encoded.values)
        if np.isnan(values).any():
            raise InputError(f"{name} has missing cells; fill them in, or remove their rows")
        return Encoded(values, encoded.index)

    def log_ratio(self, parameters: object, data: object) -> xr.DataArray:
        """Over "row". The two are paired row by row, and a single row with each of the other's."""
        given = self._values(parameters, "parameters"), _encoded(data, self._data, "data")
        left, right, index = broadcast_rows(*given, names=("parameters", "data"))
        indexes = [side.index for side in given]
        check_same_order((parameters, data), indexes, ("parameters", "data"))
        cautions = []
        if beyond := int(self._reach.is_beyond(left, right).sum()):
            cautions.append(
                f"the log ratio is a guess for {counted(beyond, 'row')} far outside the "
                "simulations; check the units, or simulate more widely"
            )
        warn_of(dict.fromkeys(cautions, FdivWarning))

        def of_block(at: IntArray) -> FloatArray:
            return self._scorer.paired(right[at].astype(float), left[at])

        with threads(self._n_jobs):
            logs = ArraySource(np.arange(len(index))).apply(of_block)
        return writable(xr.DataArray(logs, row_coordinate(index), "row", "log_ratio"))

    def _joint_log_ratio(self, observed: FloatArray, draws: FloatArray) -> FloatArray:
        # With 256 observations, a block of prior draws takes 8 MB.
        pieces = np.array_split(observed, -(-len(observed) // 256))

        def of_block(block: FloatArray) -> FloatArray:
            sums = [self._scorer.crossed(own, block).sum(axis=0) for own in pieces]
            return np.asarray(np.sum(sums, axis=0))

        return ArraySource(draws).apply(of_block)

    def posterior(
        self, observation: object, prior_draws: object, n: int = 1000, *, seed: int = 0
    ) -> xr.DataArray:
        """`n` draws over ("draw", "parameter"): the prior's, resampled by their ratio.

        Args:
            observation: One row of data, or several that are independent given the parameters.
            prior_draws: Many draws from any prior that lies within the simulated one.

        Returns:
            The draws, with the attributes `effective_draws`, the number of independent ones that
            they were resampled from, and `coverage`, that of the 90% regions.

        Notes:
            If fewer than 2n of the prior's draws count, it makes more where the posterior is, by
            adaptive importance sampling. That needs 1000 prior draws whose columns are independent,
            or normal together once ranked. For a prior such as a < b it only resamples, so give
            many more draws. A bound is found by the void that it leaves among those draws, so one
            that cuts off under about 50 may be missed.

            An observation far from every simulation is refused. There is a warning for one at their
            edge, for a posterior that lies outside the simulated parameters or has under 100
            effective draws, and for 90% regions that clearly cover less than 85%.
        """
        n, seed = whole_number("n", n, 1, MAX_DRAWS), whole_number("seed", seed)
        observed = np.asarray(_encoded(observation, self._data, "observation").values, float)
        if not 1 <= len(observed) <= MAX_OBSERVATIONS:
            raise InputError(
                f"observation has {len(observed)} rows; give from 1 to {MAX_OBSERVATIONS}"
            )
        cautions = self._reach.check(observed, self._data.features)
        draws = self._values(prior_draws, "prior_draws").values
        if len(draws) < 2:
            raise InputError(
                f"prior_draws has {counted(len(draws), 'row')}; give many draws from the prior, "
                "such as 100,000"
            )
        n_given, logs = len(draws), partial(self._joint_log_ratio, observed)
        with threads(self._n_jobs):
            # Two effective draws for each one asked for, so that few are repeats.
            draws, weights, effective = posterior_draws(logs, draws, 2 * n, seed)
        if effective < min(n, 100):  # 100 give a mean to a tenth of the posterior's deviation
            cautions.append(
                f"the {n_given} prior draws are worth only {number(effective, 2)} from the "
                "posterior; give more, or draw them from the part of the prior near the result"
            )
        outside = weights @ self._reach.is_extrapolated(draws)
        if outside.max() > 0.02:
            cautions.append(
                f"{percent(outside.max())} of the posterior of "
                f"{quoted(self._parameters.columns[outside.argmax()])} lies outside the "
                "simulations, where the ratio is a guess; simulate from that prior"
            )
        warn_of(dict.fromkeys(cautions, FdivWarning))
        chosen = Sampling(len(draws), weights).resampled(n, np.random.default_rng(seed))
        attributes = {
            "effective_draws": effective,
            "coverage": float(self.result["coverage"].sel(level=0.9)),
            "warnings": json.dumps(cautions),
        }
        names = {"parameter": list(self._parameters.columns)}
        return xr.DataArray(draws[chosen], names, ("draw", "parameter"), "posterior", attributes)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one netCDF file that `fdiv.load` opens."""
        header: dict[str, Any] = {"encodings": [self._parameters.to_json(), self._data.to_json()]}
        arrays = {f"reach_{name}": own for name, own in attrs.asdict(self._reach).items()}
        recipe, fit = cast(Estimator, self._scorer.recipe), self._scorer.predictor
        if isinstance(fit, PairedFit):
            header["paired"], state = packed_paired(recipe, fit)
            arrays |= {f"engine_{name}": own for name, own in state.items()}
        else:
            described, flat = packed(recipe, fit)
            header, arrays = header | described, arrays | flat
        write_file(path, Stored(KIND, header, arrays, self.result))

    def __repr__(self) -> str:
        result = self.result
        return "\n".join(
            [
                f"Likelihood ratio of {listed(self._parameters.columns)}, from "
                f"{counted(int(result['n_rows']), 'simulation')}",
                f"The data tell at least {number(result['information'], 2)} nats. Its 90% regions "
                f"hold the truth in {percent(float(result['coverage'].sel(level=0.9)))} of "
                "held-out simulations.",
                *(f"Warning: {text}" for text in json.loads(result.attrs["warnings"])),
                *(f"Note: {text}" for text in json.loads(result.attrs["notes"])),
            ]
        )


def restore_ratio(stored: Stored) -> LikelihoodRatio:
    fit: Predictor | PairedFit
    if "estimator" in stored.header:
        recipe, fit = unpacked(stored, Estimator)
    else:
        described = stored.header.get("paired", FIRST_SIMULATIONS)
        recipe, fit = unpacked_paired(described, stored.under("engine_"), Estimator)
    scorer = JointRatio((), fit, recipe=recipe)
    parameters, data = (Encoding.from_json(x, stored.encoders) for x in stored.header["encodings"])
    return LikelihoodRatio(parameters, data, scorer, Reach(**stored.under("reach_")), stored.result)
