"""Every built-in component keeps its contract."""

import subprocess
import sys

import pytest

import fdiv
from fdiv.registry.catalog import CONTRACTS, registry
from fdiv.testing import contract_checks

BUILT_IN = [
    entry.value()
    for entry in registry().entries
    if entry.kind in CONTRACTS and entry.origin.startswith("fdiv ")
]
VARIED = [
    fdiv.component("divergence", {"name": "relative", "base": "hellinger", "alpha": 0.2}),
    fdiv.component("model", {"name": "kernel", "n_centers": 10, "sigma": [0.3, 1.0]}),
    fdiv.component("model", {"name": "kde", "n_centers": 30}),
    fdiv.component("selector", {"name": "kfold", "folds": 3, "tolerance": 1.0}),
]


@pytest.mark.slow
@pytest.mark.parametrize("check", contract_checks(*BUILT_IN, *VARIED), ids=str)
def test_contract(check):
    check()


def test_every_kind_is_covered():
    assert all(any(isinstance(c, kind) for c in BUILT_IN) for kind in CONTRACTS.values())


@pytest.mark.slow
def test_the_checks_do_not_import_pytest():
    code = "import sys, fdiv.testing; sys.exit('pytest' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
