"""What `auto` gains from finding integer codes, beside LightGBM. Prints Markdown.

python tests/benchmarks/integer_codes.py DATA [--pairs WORD ...] [--seeds 2]
"""

import argparse
import time
import warnings
from functools import partial
from pathlib import Path
from unittest import mock

import natural_pairs
import numpy as np
import pandas as pd
import strong_peers
from natural import drawn, gain
from scipy.special import expit

import fdiv
from fdiv._estimator import parts
from fdiv.rows.inputs import Inputs


def planted(n_codes, data, rng):
    """Each code has log odds of its own, beside a count and a number that matter smoothly."""
    n = 30_000
    codes = rng.integers(n_codes, size=n)
    table = pd.DataFrame({"code": codes, "count": rng.poisson(5, n), "x": rng.normal(size=n)})
    odds = rng.normal(size=n_codes)[codes] + 0.1 * (table["count"] - 5) + 0.3 * table["x"]
    chosen = rng.random(n) < expit(odds)
    return table[chosen], table[~chosen]


def split(name, column, values, dropped, data, rng, numbered=()):
    table = natural_pairs.table_of(data, name)
    for own in numbered:
        codes, levels = pd.factorize(table[own], use_na_sentinel=False)
        table = table.assign(**{own: rng.permutation(len(levels))[codes]})
    chosen, table = table[column].isin(values), table.drop(columns=[column, *dropped])
    return table[chosen], table[~chosen]


FLIGHTS, PREDICTED = "streams/flights.csv.gz", ["year", "prediction", "predicted_probability"]
ZONES = ["pickup_zone", "dropoff_zone"]
PAIRS = {
    **{f"planted, {n} codes": partial(planted, n) for n in (12, 50, 300)},
    **{
        name: pair
        for name, pair in (natural_pairs.TUNED_ON | natural_pairs.HELD_OUT).items()
        if "flights" in name
    },
    "flights, from JFK or not": partial(split, FLIGHTS, "origin", ["JFK"], ["when"]),
    "flights, by carrier, without `dest`": partial(
        split, FLIGHTS, "carrier", ["UA", "DL", "AA"], ["when", "dest"]
    ),
    "census, employed or not": partial(
        split, "outcomes/employment.csv.gz", "employed", [1], PREDICTED
    ),
    "adult, by income, with labels numbered": partial(
        split,
        "mixed/adult.csv.gz",
        "income",
        [">50K"],
        ["fnlwgt", "split"],
        numbered=["workclass", "occupation", "relationship", "education"],
    ),
    "taxis, by colour, with zones numbered": partial(
        split, "mixed/taxis.csv.gz", "color", ["green"], ["pickup", "dropoff"], numbered=ZONES
    ),
    "quantities: bike rentals, by year": natural_pairs.bike_years,
    "quantities: adult, by income": natural_pairs.adult,
    "quantities: USPS digits": natural_pairs.usps_parity,
    "quantities: pen digits, copula": natural_pairs.TUNED_ON["pen digits, copula"],
}


def fitted(train, test, seed):
    """The gain, the processor's seconds, and the columns that were taken as codes."""
    start = time.process_time()
    fit = fdiv.fit(*train, seed=seed, groups=False, n_jobs=1)  # as the peer takes the rows
    seconds = time.process_time() - start
    codes = {rule.name for rule in parts(fit)[0].rules if rule.codes}
    return gain(*(fit.log_ratio(rows).values for rows in test)), seconds, codes


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--pairs", nargs="+", default=[""], help="words in their names")
    parser.add_argument("--seeds", type=int, default=2)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    print("| pair | as numbers | with codes | LightGBM | time, with / without | codes |")
    print("|---" * 6 + "|")
    for name in (name for name in PAIRS if any(word in name for word in args.pairs)):
        runs, names = [], set()
        for seed in range(args.seeds):
            train, test = drawn(PAIRS[name], args.data, seed)
            before = after = fitted(train, test, seed)
            if after[2]:  # otherwise it is the same fit
                with mock.patch.object(Inputs, "with_codes", lambda inputs: inputs):
                    before = fitted(train, test, seed)
            peer = gain(*map(strong_peers.trees(*train, seed, n_jobs=1), test))
            runs.append([before[0], after[0], peer, after[1] / before[1]])
            names |= after[2]
        *gains, cost = np.mean(runs, axis=0)
        cells = " | ".join(f"{own:.3f}" for own in gains)
        print(
            f"| {name} | {cells} | {cost:.2f} | {', '.join(sorted(names)) or 'none'} |", flush=True
        )


if __name__ == "__main__":
    main()
