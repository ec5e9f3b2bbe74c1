"""A result in words, the same on the screen and in the report."""

import math

from polarsky.inference.posterior import Marginal
from polarsky.workflows.result import CleanResult


def describe_r(r: Marginal) -> str:
    """An upper limit while zero is allowed, and a measurement once it is not."""
    if r.low95 == 0:
        return f"r < {r.high95:.2g} (95%), best {r.best:.2g}"
    return describe("r", r)


def describe(name: str, marginal: Marginal) -> str:
    """The mode and both intervals, to two figures of the error."""
    places = max(0, 1 - math.floor(math.log10(max(marginal.high68 - marginal.low68, 1e-8) / 2)))
    best, above, below, low, high = (
        f"{value:.{places}f}"
        for value in (
            marginal.best,
            marginal.high68 - marginal.best,
            marginal.best - marginal.low68,
            marginal.low95,
            marginal.high95,
        )
    )
    return f"{name} = {best} +{above} -{below} (68%), {low} to {high} (95%)"


def summary_lines(result: CleanResult) -> list[str]:
    lines = [describe_r(result.r), describe("A_lens", result.a_lens)]
    if result.trusted:
        return [*lines, f"trusted: all {len(result.checks)} checks passed"]
    failures = [f"  {check.finding}; {check.advice}" for check in result.checks if not check.passed]
    return [*lines, "NOT TRUSTED:", *failures]
