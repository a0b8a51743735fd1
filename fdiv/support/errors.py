"""fdiv's own errors and warnings."""

import warnings
from collections.abc import Mapping
from inspect import currentframe
from itertools import takewhile
from traceback import walk_stack


class FdivError(Exception):
    """Base of every error that fdiv raises on purpose."""


class InputError(FdivError, ValueError):
    """The data or a file cannot be used as given."""


class ConfigError(FdivError, ValueError):
    """A setting, a name or a combination of components is invalid."""


class CombinationError(ConfigError):
    """Components that are valid alone cannot work together. Its argument says why."""

    def __str__(self) -> str:
        return f"this combination cannot work: {self.args[0]}"


class PluginError(FdivError):
    """A plugin is missing or broke its contract."""


class StorageError(FdivError, ValueError):
    """A fit cannot be saved, or a saved fit cannot be opened."""


class MissingExtraError(FdivError, ImportError):
    """A library is not installed, or is too old."""


class FdivWarning(UserWarning):
    """Base of every warning that fdiv gives.

    It is given itself where a guess about the input may hide a difference, as in these cases:

    - `1.1` and `1.10` taken as one number, if they could be versions.
    - Spellings that count as one level, if the samples use them differently. `keep_spellings` keeps
      them apart.
    - `none`, `missing` and `unknown` among numbers, if the samples use them differently.
    - Free text that is left out, if one value is commoner in one sample.
    - Numbers or times that are left out as dates, if the samples overlap in them but differ.
    - `%` signs in one sample only, or `1,360` read as 1360 where another sample has decimal commas.
    - Labels in a guessed encoding that no other sample has.
    - Formulas with no saved value.
    """


class OverlapWarning(FdivWarning):
    """The samples barely overlap, so their ratio is poorly determined.

    It is given if a column's ranges do not meet, if `auc` is 0.98 or more, or if half of the
    numerator scores above practically all of the denominator. For weights and estimates it also
    names each column in which 2% of the target has a level or a gap that the training rows lack, or
    10% lies beyond their range, if chance does not explain it.
    """


class DependenceWarning(FdivWarning):
    """Rows look dependent in a way that is not allowed for, which overstates any difference.

    Where the tables cannot settle it, the rows stay independent and the summary qualifies its
    verdict:

    - Undated rows drift or step from first to last, and show no other dependence. A sort by a
      column that is not there looks the same.
    - Many of a text column's levels are in one sample only, but it may be a category that changed.
    - There are under 5 subjects a sample, or under 10 for `explain`.
    """


class ConvergenceWarning(FdivWarning):
    """An iteration reached its bound before it converged."""


class PoorFitWarning(FdivWarning):
    """On held-out rows, a fit does clearly worse than the constant ratio.

    It is given if the held-out loss, by the divergence or by the Brier score, is worse than the
    constant ratio's by over two standard errors and 0.01 + 2/N + 2/D, for samples of N and D rows.
    """


class ConfigWarning(FdivWarning):
    """A part of the method has no effect."""


class PluginWarning(FdivWarning):
    """A plugin could not be loaded, or offers nothing usable."""


def warn_of(categories: Mapping[str, type[FdivWarning]]) -> None:
    """Give each warning at the user's line, which is the nearest outside fdiv."""
    for message, category in categories.items():
        modules = (frame.f_globals.get("__name__", "") for frame, _ in walk_stack(currentframe()))
        depth = len(list(takewhile(lambda name: name.startswith("fdiv."), modules)))
        warnings.warn(message, category, stacklevel=depth + 1)
