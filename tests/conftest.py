import numpy as np
import pytest

from fdiv.contracts import Samples


@pytest.fixture
def samples():
    """Small samples of unequal size that differ in their first feature."""
    rng = np.random.default_rng(0)
    numerator, denominator = rng.standard_normal((45, 3)), rng.standard_normal((70, 3))
    numerator[:, 0] = 0.5 * numerator[:, 0] + 0.4
    return Samples(numerator, denominator)
