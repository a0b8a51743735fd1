"""Each row's task, under the label that its user knows it by."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from fdiv.contracts import IntArray
from fdiv.reading import versions
from fdiv.reading.frames import Table
from fdiv.reading.names import match
from fdiv.tables import precision
from fdiv.tables.declarations import row_labels


def task_labels(
    task: object, table: Table, columns: Sequence[str] | None, ignore: Sequence[str]
) -> tuple[IntArray, "pd.Index[Any]", list[str]]:
    """Each row's place among the labels, those, and `ignore` with any column of them."""
    codes, labels, ignore = row_labels("task", task, table, columns, ignore)
    if labels.dtype.kind == "O":
        # A file holds labels of one type, and no integer past 64 bits.
        if labels.inferred_type in ("integer", "mixed", "mixed-integer"):
            labels = labels.map(str)
    elif labels.dtype.kind == "f":
        if isinstance(task, str):
            labels = _as_written(labels, table, task)
        elif np.asarray(task).dtype.kind == "b":  # an array of them is read as 0 and 1
            labels = labels.astype(bool)
    if labels.dtype.kind == "f" and (coarse := precision.of_values(labels.to_numpy()[codes])):
        labels = pd.Index(precision.rounded(labels.to_numpy(), coarse))
    merged, labels = pd.factorize(labels)
    return merged[codes], labels, ignore


def _as_written(labels: "pd.Index[Any]", table: Table, name: str) -> "pd.Index[Any]":
    """A file's version 1.10 is not called 1.1."""
    if (at := match([name], table.names)[0]) is None:
        return labels
    written = dict(table.origin.lost_from(table.names[at], table.column(at)).get("texts", ()))
    texts = [written.get(label, str(label)) for label in labels]
    is_version = versions.is_named(name) or versions.is_uneven(texts)
    return pd.Index(texts) if written and is_version and versions.have_form(texts) else labels
