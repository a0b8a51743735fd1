"""The kinds of change, and which of them a series can show."""

import attrs

from fdiv_builtin.segments.channels import Channels

ROWS_FOR_VARIANCE = 40  # fewer cannot give two segments a variance each
FEW_CHANNELS = 8  # past this, the dearest kinds of change are not tried


@attrs.frozen
class Kind:
    """The terms that change between segments, and whether the noise variance does.

    If `sloped`, the segments share a trend.
    """

    name: str
    terms: tuple[str, ...]
    variance: bool = True
    order: int = 2
    min_size: int = 10
    sloped: bool = False

    def least_rows(self, channels: Channels) -> int:
        """A segment with a variance of its own needs three rows for each term."""
        sizes = {"past": self.order, "parents": channels.parents.shape[1]}
        return max(self.min_size, 3 * self.variance * sum(sizes.get(t, 1) for t in self.terms))


LEVEL = Kind("level", ("constant",), variance=False, min_size=3)
LEVEL_IN_TREND = attrs.evolve(LEVEL, sloped=True)
TREND = Kind("trend", ("constant", "time"), variance=False, min_size=4)
SPREAD = Kind("spread", ())
LEVEL_AND_SPREAD = Kind("level and spread", ("constant",))
CORRELATION = Kind("correlation", ("constant", "parents"))
DYNAMICS = Kind("dynamics", ("constant", "past"))
LONG_DYNAMICS = Kind("dynamics", ("constant", "past"), order=6)
DISTRIBUTION = Kind("distribution", ("constant",), variance=False, min_size=25)
AMPLITUDE = Kind("amplitude", ("constant", "season"), variance=False)
TIMING = Kind("timing", ("constant", "season", "slope", "bend"), variance=False)
AMPLITUDE_AND_SPREAD = Kind("amplitude", ("constant", "season"))


def at_least(kind: Kind, rows: int) -> Kind:
    return attrs.evolve(kind, min_size=max(kind.min_size, rows))


def kinds_for(channels: Channels, cycle: int) -> list[Kind]:
    """The kinds of change that a series of this size can show."""
    n_rows, n_channels = channels.values.shape
    tried = [LEVEL, TREND]
    lasting = [] if channels.season is None else [AMPLITUDE, AMPLITUDE_AND_SPREAD, TIMING]
    if n_rows >= ROWS_FOR_VARIANCE:
        lasting += [SPREAD, LEVEL_AND_SPREAD, DYNAMICS]
        lasting += [CORRELATION] * (n_channels > 1)
        lasting += [LONG_DYNAMICS] * (n_channels <= FEW_CHANNELS)
    # Noise often varies with the season, so these must hold through a whole cycle.
    return tried + [at_least(kind, cycle) for kind in lasting]
