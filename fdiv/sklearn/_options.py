"""`groups`, `time` and `sample_weight` as scikit-learn gives them: one array, for the rows of X."""

from typing import Any

from sklearn.utils import indexable

from fdiv.reading.frames import as_table
from fdiv.tables.declarations import Declared, Lookup, RowOptions


def for_pair(**options: Any) -> dict[str, Any]:
    """As a task on X and a second table takes them. A name or a pair passes as it is."""

    def paired(value: Any) -> Any:
        is_pair = isinstance(value, tuple | list) and len(value) == 2
        return value if is_pair or isinstance(value, str | None) else (value, None)

    return {name: paired(value) for name, value in options.items()}


def declared_rows(X: Any, given: dict[str, Any]) -> Declared:
    """What `for_pair`'s options say of X, which need be a table only if they name a column."""
    own = RowOptions(**{k: v[0] if isinstance(v, tuple | list) else v for k, v in given.items()})
    if all(value is None for value in own):
        return Declared(0)
    if any(isinstance(value, str) for value in own):
        table = Lookup.of(as_table(X, "X"))
    else:
        (rows,) = indexable(X)
        table = Lookup.nameless("X", rows.shape[0] if hasattr(rows, "shape") else len(rows))
    return own.read([table], None, (), 1, [1])[0][0]
