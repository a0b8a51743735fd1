import numpy as np
import pandas as pd
import pytest

SUBJECTS = [
    "card lost stolen replace freeze wallet",
    "transfer pending delayed abroad recipient wire",
    "loan interest mortgage repay rate term",
    "login password reset locked code device",
    "fee charged extra statement refund twice",
    "machine swallowed stuck retained kiosk ate",
]
FILLER = "i my the please help how do can why is"


@pytest.fixture
def messages():
    """Tables of made-up messages, whose subjects have these `shares`. The last is usually none."""

    def table(n, seed, shares=(1, 1, 1, 1, 1, 0)):
        rng = np.random.default_rng(seed)
        subjects = rng.choice(6, n, p=np.divide(shares, np.sum(shares)))
        texts = [
            " ".join([*rng.choice(FILLER.split(), 3), *rng.choice(SUBJECTS[k].split(), 3)])
            for k in subjects
        ]
        frame = pd.DataFrame({"message": texts, "x": rng.normal(size=n)})
        return frame.assign(channel=rng.choice(["app", "web", "mail"], n)), subjects

    return table
