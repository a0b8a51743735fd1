"""Contract checks, for the author of a divergence, a model, an optimizer or a selector.

    fdiv.testing.check_component(MyOptimizer())

or, with one pytest case for each check:

    @pytest.mark.parametrize("check", fdiv.testing.contract_checks(MyOptimizer()), ids=str)
    def test_contract(check):
        check()

The checks run on small generated samples, and do not need pytest.
"""

from fdiv.testing._runner import Check, check_component, contract_checks

__all__ = ["Check", "check_component", "contract_checks"]
