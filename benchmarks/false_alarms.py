"""How often the comparison reports a break that is not there, and misses one that is. No model is called."""

import argparse
import random
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from releases.changes import CONFIRMING_TRIALS, Change, Results, Shift, Trial

STEADY = [1.0] * 45 + [0.7] * 5
PASS, FAIL = Trial("passed"), Trial("failed")


@dataclass(frozen=True)
class Rates:
    """Each is a share of the comparisons."""

    false_alarms: float
    found_always_to_never: float
    found_always_to_a_fifth: float


@cache
def shift_of(passed_before: int, passed_after: int, trials: int) -> Shift:
    before, after = (Results([PASS] * passed + [FAIL] * (trials - passed)) for passed in (passed_before, passed_after))
    return Shift(before, after)


def has_broken(dice: random.Random, chances: Sequence[float], repeats: int, *, confirms: bool) -> bool:
    def played(trials: int) -> Shift:
        before, after = (trials if it == 1 else sum(dice.random() < it for _trial in range(trials)) for it in chances)
        return shift_of(before, after, trials)

    shift = played(repeats)
    if confirms and shift.is_unconfirmed:
        shift = shift.confirmed_by(played(CONFIRMING_TRIALS))
    return shift.change == Change.BROKE


def measure(repeats: int, *, confirms: bool, comparisons: int, seed: int) -> Rates:
    dice = random.Random(seed)

    def rate(simulations: Sequence[tuple[float, float]]) -> float:
        reports = (
            any(has_broken(dice, chances, repeats, confirms=confirms) for chances in simulations)
            for _comparison in range(comparisons)
        )
        return sum(reports) / comparisons

    return Rates(rate([(chance, chance) for chance in STEADY]), rate([(1, 0)]), rate([(1, 0.2)]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--comparisons", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    print("| Trials | Any “Broke” with nothing changed | 100% → 0% found | 100% → 20% found |\n|---|---|---|---|")
    for repeats, confirms in ((1, False), (1, True), (3, False), (5, False), (10, False)):
        rates = measure(repeats, confirms=confirms, comparisons=options.comparisons, seed=options.seed)
        print(f"| {repeats}{', then Confirm' * confirms} |", *(f"{rate:.1%} |" for rate in vars(rates).values()))


if __name__ == "__main__":
    main()
