"""The built-in divergences."""

import fdiv
from fdiv_builtin.divergences.logarithmic import (
    Hellinger,
    JensenShannon,
    KullbackLeibler,
    ReverseKullbackLeibler,
)
from fdiv_builtin.divergences.pearson import Pearson
from fdiv_builtin.divergences.relative import Relative, RelativePearson


@fdiv.hookimpl
def fdiv_divergences() -> dict[str, type]:
    return {
        "pearson": Pearson,
        "relative-pearson": RelativePearson,
        "kl": KullbackLeibler,
        "reverse-kl": ReverseKullbackLeibler,
        "hellinger": Hellinger,
        "jensen-shannon": JensenShannon,
        "relative": Relative,
    }
