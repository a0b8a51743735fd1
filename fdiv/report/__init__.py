"""The former way to write a fit's page. `fdiv.documents.html` writes any document's."""

import os
from collections.abc import Sequence

from fdiv._estimator import Fitted
from fdiv.documents import html
from fdiv.documents.values import Sources
from fdiv.tasks.fit_report import document


def write_report(
    path: str | os.PathLike[str],
    _result: object,
    *,
    names: Sequence[str],
    tables: Sequence[object],
    fit: Fitted,
) -> None:
    html.write(path, document(fit), Sources(names, tables))
