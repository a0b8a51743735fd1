"""Which checks apply to a component, and how one is run and reported."""

import pickle
from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

from fdiv.contracts import Component
from fdiv.parallel import threads
from fdiv.registry.catalog import CONTRACTS
from fdiv.registry.config import mention, name_of
from fdiv.support.errors import ConfigError, PluginError
from fdiv.testing import _divergence, _model, _optimizer, _selector, _settings
from fdiv.testing._tools import ContractError, expect

_CHECKS: dict[str, Callable[[Any], list[Callable[[Any], None]]]] = {
    "divergence": _divergence.checks,
    "model": _model.checks,
    "optimizer": _optimizer.checks,
    "selector": _selector.checks,
}


def _kind_of(component: object) -> str:
    for kind, contract in CONTRACTS.items():
        if isinstance(component, contract):
            return kind
    contracts = ", ".join(f"fdiv.{contract.__name__}" for contract in CONTRACTS.values())
    raise ConfigError(
        f"the checks take an instance of {contracts}, not {component!r}; call a class to get one, "
        "or use fdiv.component(kind, name)"
    )


def _global_generator() -> bytes:
    return pickle.dumps(np.random.get_state())  # noqa: NPY002 - it is only read


@attrs.frozen(eq=False, repr=False)
class Check:
    """One check of one component. Calling it raises `fdiv.PluginError` if the component fails."""

    component: Component
    _function: Callable[[Any], None]

    @property
    def name(self) -> str:
        return self._function.__name__

    def __repr__(self) -> str:
        return f"{name_of(self.component)}-{self.name}"

    def __call__(self) -> None:
        who = f"{mention(_kind_of(self.component), self.component)} fails {self.name!r}"
        before = _global_generator()
        try:
            with threads(1):
                self._function(self.component)
            expect(
                _global_generator() == before,
                "used NumPy's global generator; draw from the seed or generator that it is given",
            )
        except ContractError as error:
            raise PluginError(f"{who}: it {error}") from None
        except PluginError as error:
            raise PluginError(f"{who}: {error}") from error
        except Exception as error:
            raise PluginError(f"{who}: it raised {type(error).__name__}: {error}") from error


def contract_checks(*components: Component) -> list[Check]:
    """Every check that applies to each component, unrun. `str` of one makes a good test id.

    With pytest::

        @pytest.mark.parametrize("check", fdiv.testing.contract_checks(MyOptimizer()), ids=str)
        def test_contract(check):
            check()
    """
    return [
        Check(component, function)
        for component in components
        for function in (*_settings.CHECKS, *_CHECKS[_kind_of(component)](component))
    ]


def check_component(component: Component) -> None:
    """Run every check that applies, and raise one `fdiv.PluginError` that lists all failures."""
    failures = []
    for check in contract_checks(component):
        try:
            check()
        except PluginError as error:
            failures.append(error)
    if failures:
        raise PluginError("\n".join(map(str, failures))) from failures[0].__cause__
