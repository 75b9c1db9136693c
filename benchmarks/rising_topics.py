"""Measures the test for rising topics on made-up daily counts: its false alarms, and how small a rise it finds."""

import argparse
from dataclasses import dataclass, replace

import numpy as np

from evalsite.insights.rising import HISTORY_DAYS, rising_topics


@dataclass(frozen=True)
class Traffic:
    topics: int = 77
    a_day: int = 100
    days: int = HISTORY_DAYS
    # Weekends have half the volume, and each topic is more or less common on them.
    has_weekends: bool = False
    # Overall volume triples in the last week.
    surges: bool = False
    # Each topic's rate changes from day to day, with this coefficient of variation.
    wobble: float = 0
    # How often a day some topic gets 5 to 15 conversations at once.
    bursts: float = 0

    def counts(self, seed: int) -> np.ndarray:
        """A row for each topic, with the latest day first. It has six more days, for a week of daily looks."""
        dice, days = np.random.default_rng(seed), self.days + 6
        shares = 1 / np.arange(3, self.topics + 3)
        rates = np.outer(shares / shares.sum() * self.a_day, np.ones(days))
        if self.has_weekends:
            rates[:, (np.arange(days) + seed) % 7 < 2] *= dice.lognormal(0, 0.7, (self.topics, 1)) / 2
        if self.surges:
            rates[:, :7] *= 3
        if self.wobble:
            rates *= dice.gamma(self.wobble**-2, self.wobble**2, rates.shape)
        sudden = (dice.random(rates.shape) < self.bursts / self.topics) * dice.integers(5, 16, rates.shape)
        return np.asarray(dice.poisson(rates) + sudden)


STEADY = {
    "100 a day, 77 topics": Traffic(),
    "20 a day, 10 topics": Traffic(topics=10, a_day=20),
    "3,000 a day, 150 topics": Traffic(topics=150, a_day=3000),
    "Two weeks of history": Traffic(days=14),
    "Weekends differ": Traffic(a_day=1000, has_weekends=True),
    "Volume triples": Traffic(surges=True),
    "Rates wobble by 40%": Traffic(a_day=1000, wobble=0.4),
    "A burst every other day": Traffic(bursts=0.5),
    "All of these": Traffic(a_day=300, has_weekends=True, surges=True, wobble=0.4, bursts=0.5),
}


def flagged(counts: np.ndarray) -> set[int]:
    return set(rising_topics(dict(enumerate(counts.tolist())), counts.sum(axis=0).tolist()))


def week_flags_anything(traffic: Traffic, seed: int) -> bool:
    counts = traffic.counts(seed)
    return any(flagged(counts[:, day : day + traffic.days]) for day in range(7))


def finds_planted(traffic: Traffic, seed: int, extra: int, *, days: int = 4, topic: int = -1) -> bool:
    """Whether `extra` conversations in the latest `days` are flagged. The default topic has none before them."""
    counts = np.vstack([traffic.counts(seed), np.zeros(traffic.days + 6, int)])[:, : traffic.days]
    counts[topic, :days] += np.random.default_rng(seed).multinomial(extra, [1 / days] * days)
    return topic % len(counts) in flagged(counts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weeks", type=int, default=300)
    seeds = range(parser.parse_args().weeks)
    print("Steady weeks that flag anything, looking every day:")
    for label, traffic in STEADY.items():
        print(f"  {label}: {np.mean([week_flags_anything(traffic, seed) for seed in seeds]):.1%}")
    print("Rises found, in a month of 100 a day, by the conversations added in the last four days:")
    for label, topic, bursts in (("A new topic", -1, 0), ("With bursts", -1, 0.5), ("A topic of 3 a day", 7, 0)):
        traffic = replace(Traffic(), days=30, bursts=bursts)
        found = {n: np.mean([finds_planted(traffic, seed, n, topic=topic) for seed in seeds]) for n in (10, 15, 20, 30)}
        print(f"  {label}: " + ", ".join(f"{extra}: {share:.0%}" for extra, share in found.items()))


if __name__ == "__main__":
    main()
