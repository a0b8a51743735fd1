"""Models of p(x, y) / p(x) p(y) that exploit its product form. Each is a task's default."""

from typing import Any

import fdiv
from fdiv_builtin.paired.hierarchical.model import Hierarchical
from fdiv_builtin.paired.lscde.model import Lscde
from fdiv_builtin.paired.lsmi.model import Lsmi
from fdiv_builtin.paired.mixtures.model import Mixtures


@fdiv.hookimpl
def fdiv_ratio_models() -> dict[str, type]:
    return {"lsmi": Lsmi, "lscde": Lscde, "mixtures": Mixtures, "hierarchical": Hierarchical}


@fdiv.hookimpl
def fdiv_presets() -> dict[str, dict[str, Any]]:
    # The divergence is the one that is reported for two samples. No fit depends on it.
    return {name: {"divergence": "jensen-shannon", "model": name} for name in fdiv_ratio_models()}
