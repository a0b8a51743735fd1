"""`fdiv demo`: why the subspace matters, on a generated problem with a known answer."""

import argparse
import math
import time

NAME = "demo"
PURPOSE = "show plain uLSIF beside subspace methods on a problem with a known answer"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--seed", type=int, default=0, help="the random seed (default: 0)")


def run(args: argparse.Namespace) -> None:
    import fdiv
    from fdiv import problems
    from fdiv.documents.words import divergence_fact

    problem = problems.make("overlapped", n_features=10, seed=args.seed)
    print(
        "Two samples of 1000 rows and 10 columns. Along one hidden direction the first is half\n"
        f"as wide as the second. The true Pearson divergence is {problem.divergence():.3f}.\n"
    )
    row = "{:<9} {:>17} {:>12} {:>11} {:>15} {:>8}".format
    print(row("method", "divergence", "ratio error", "dimensions", "angle to truth", "seconds"))
    for method in ("ulsif", "d3-lhss", "auto"):
        estimator = fdiv.Estimator.from_config(method)  # imports, which should not be timed
        start = time.perf_counter()
        fit = estimator.fit(problem.numerator, problem.denominator, seed=args.seed)
        seconds = time.perf_counter() - start
        result, reduced = fit.result, fit.n_components < 10
        print(
            row(
                method,
                divergence_fact(result).value,
                f"{problem.error(fit):.3f}",
                fit.n_components,
                f"{math.degrees(problem.angle(fit)):.1f} degrees" if reduced else "-",
                f"{seconds:.2f}",
            ),
            flush=True,
        )
    print("\nuLSIF fits the ratio in all 10 dimensions; the D3 methods find the direction first.")
