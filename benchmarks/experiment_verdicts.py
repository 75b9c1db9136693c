"""How often an experiment names a winner between identical variants, and how small a real difference it finds.

Usage: python -m benchmarks.experiment_verdicts [EXPERIMENTS]
"""

import random
import sys
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Hashable, Sequence

from evalsite.experiments.comparison import Comparison, Measured, Quality, Trial, compare

# Each gives one simulation's chance of passing.
MIXES: dict[str, Callable[[random.Random], float]] = {
    "a fifth flaky": lambda dice: dice.uniform(0.3, 0.9) if dice.random() < 0.2 else float(dice.random() < 0.9),
    "all a little flaky": lambda dice: dice.uniform(0.7, 1),
    "all coin tosses": lambda _dice: 0.5,
}
SIZES = ((5, 1), (10, 3), (20, 1), (50, 3), (200, 1))
ERROR_RATE = 0.02


def play(dice: random.Random, chances: Sequence[float], trials: int, *, is_scored: bool = True) -> Measured:
    """One variant's results. Cost and time have long tails, and one reply in twenty is ten times as slow."""
    played: dict[tuple[Hashable, int], Trial] = {}
    costs: dict[Hashable, float] = {}
    times: dict[Hashable, list[int]] = {}
    for simulation, chance in enumerate(chances):
        for trial in range(trials):
            passed = dice.random() < chance
            score = min(max(dice.gauss(85 if passed else 45, 20), 0), 100) if is_scored else None
            played[simulation, trial] = Trial(is_error=True) if dice.random() < ERROR_RATE else Trial(passed, score)
        costs[simulation] = (1 + simulation % 5) * sum(dice.lognormvariate(0, 0.6) for _ in range(trials)) / trials
        usual = (8000 if dice.random() < 0.05 else 800 for _ in range(trials))
        times[simulation] = [round(time * dice.lognormvariate(0, 0.5)) for time in usual]
    return Measured(played, costs, "USD", times)


def claims_in(comparisons: Sequence[Comparison]) -> set[str]:
    """What the sentences claim. A range that leaves out 0 counts, even where no variant is called better."""
    claims = set()
    for it in comparisons:
        claims |= {"quality" for difference in (it.pass_rate, it.score) if difference and difference.sign}
        claims |= {"cost or speed" for ratio in (it.cost, it.reply_time) if ratio and ratio.is_clear}
    return claims | ({"any"} if claims else set())


def false_claims(mix: str, variants: int, simulations: int, trials: int, experiments: int) -> Counter[str]:
    """Counts the experiments on identical variants that claim something. Every other one has a scorecard."""
    dice, counts = random.Random(f"{mix} {variants} {simulations} {trials}"), Counter[str]()
    for number in range(experiments):
        chances = [MIXES[mix](dice) for _ in range(simulations)]
        played = [play(dice, chances, trials, is_scored=number % 2 == 0) for _ in range(variants)]
        counts.update(claims_in(compare(played)))
    return counts


def share_found(mix: str, variants: int, points: int, experiments: int, *, breaks: bool) -> float:
    """How often a pass rate that is this much lower is called worse, with 50 simulations, 3 trials and no scorecard.

    Either some simulations break outright, or all pass a little less often.
    """
    dice, found = random.Random(f"{mix} {points}"), 0
    for _ in range(experiments):
        chances = [MIXES[mix](dice) for _ in range(50)]
        lost = points / 100 / (sum(chances) / 50)
        worse = [chance * (dice.random() >= lost if breaks else 1 - lost) for chance in chances]
        first, second = (play(dice, each, 3, is_scored=False) for each in (chances, worse))
        found += Comparison(first, second, variants - 1).quality == Quality.WORSE
    return found / experiments


def smallest_found(mix: str, variants: int, experiments: int, *, breaks: bool) -> int:
    return bisect_left(
        range(40), 0.8, key=lambda points: share_found(mix, variants, points, experiments, breaks=breaks)
    )


def main(experiments: int) -> None:
    print(f"Identical variants: percent of {experiments} experiments with a claim of quality / cost or speed / any")
    for variants in (2, 8):
        for mix in MIXES:
            cells = []
            for size in SIZES:
                counts = false_claims(mix, variants, *size, experiments)
                shares = (f"{100 * counts[kind] / experiments:.1f}" for kind in ("quality", "cost or speed", "any"))
                cells.append(f"{size[0]}x{size[1]}: {'/'.join(shares)}")
            print(f"{variants} variants, {mix}:", ", ".join(cells), flush=True)
    print("The smallest fall in pass rate that 50 simulations and 3 trials find four times in five")
    for variants in (2, 8):
        for mix in MIXES:
            spread, broken = (smallest_found(mix, variants, experiments // 2, breaks=it) for it in (False, True))
            print(f"{variants} variants, {mix}: {spread} points if spread over all, {broken} if some break", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1000)
