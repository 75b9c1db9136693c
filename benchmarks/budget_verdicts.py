"""Counts the verdicts that reply-time budgets get in seeded checks with noisy times."""

import argparse
import random
from collections import Counter
from statistics import fmean

from evalsite.releases.budget_statistics import share_status, time_rise_status

TURNS, MEDIAN_MS, BUDGET_PERCENT = 3, 2000, 30
STATUSES = ("within_budget", "inconclusive", "over_budget")


def conversation(dice: random.Random, usual_ms: float) -> list[float]:
    """Its replies share part of their noise, and one in 50 stalls for ten seconds more."""
    shared = dice.lognormvariate(0, 0.2)
    return [usual_ms * shared * dice.lognormvariate(0, 0.35) + 10_000 * (dice.random() < 0.02) for _ in range(TURNS)]


def check(dice: random.Random, cases: int, slowdown: float) -> tuple[str, str]:
    usual = [MEDIAN_MS * dice.lognormvariate(0, 0.3) for _ in range(cases)]
    old, new = ([conversation(dice, factor * it) for it in usual] for factor in (1, slowdown))
    pairs = [(fmean(before), fmean(now)) for before, now in zip(old, new, strict=True)]
    limit = MEDIAN_MS * (1 + BUDGET_PERCENT / 100)
    return time_rise_status(pairs, BUDGET_PERCENT), share_status([it for times in new for it in times], limit, 0.5)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--checks", type=int, default=2000)
    checks, dice = parser.parse_args().checks, random.Random(1)
    print("Cases | True slowdown | Rise: met, inconclusive, over | Limit on the median: met, inconclusive, over")
    for cases in (10, 50):
        for slowdown in (1, 1.3, 2):
            verdicts = zip(*(check(dice, cases, slowdown) for _ in range(checks)), strict=True)
            shares = (
                ", ".join(
                    f"{count[status] / checks:.1%}" for status in ("within_budget", "inconclusive", "over_budget")
                )
                for count in map(Counter, verdicts)
            )
            print(cases, slowdown, *shares, sep=" | ")


if __name__ == "__main__":
    main()
