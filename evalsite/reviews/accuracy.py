"""Measure how well the judge agrees with reviewers, and how that changes in a judge test."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from django.utils.translation import gettext as _

from evalsite.core.stored_messages import DisplayText
from evalsite.flows.models import Flow
from evalsite.reviews.models import BlindDraw, JudgeTest, JudgeTestRating
from evalsite.reviews.rating_pairs import RatingPair, counted_pairs, pair_rows, rating_pairs_in
from evaluations.report import percent
from scorecards.agreement import could_be_chance, kappa, kappa_interval, wilson_interval

MIN_REVIEWS = 20
MIN_FAILURES = 10
# The judge is dependable if kappa's whole interval is at least the first, and poor if it is below the second.
DEPENDABLE, POOR = 0.6, 0.4


@dataclass(frozen=True)
class Proportion:
    """A count out of a total. It has no percentage until the total reaches `needed`."""

    part: int
    whole: int
    needed: int

    @property
    def percent(self) -> int | None:
        return percent(self.part, self.whole) if self.whole >= self.needed else None

    @property
    def interval(self) -> list[int]:
        return [round(100 * end) for end in wilson_interval(self.part, self.whole)]


@dataclass(frozen=True)
class Accuracy:
    pairs: list[RatingPair]
    blind: list[RatingPair]

    @classmethod
    def of(cls, pairs: list[RatingPair]) -> "Accuracy":
        return cls(counted_pairs(pairs), counted_pairs(pair for pair in pairs if pair.answer.is_blind))

    @classmethod
    def of_sample(cls, flow: Flow, sample: Iterable[BlindDraw]) -> "Accuracy":
        cases = {draw.case_id for draw in sample}
        blind = (pair for pair in rating_pairs_in(flow) if pair.answer.is_blind and pair.answer.case_id in cases)
        pairs = [pair for pair in blind if pair.case.pk == pair.answer.case_id]
        return cls(pairs, pairs)

    @property
    def has_enough(self) -> bool:
        return len(self.pairs) >= MIN_REVIEWS

    @cached_property
    def classes(self) -> list[tuple[str, str]]:
        return [pair.classes for pair in self.pairs]

    @cached_property
    def disagreements(self) -> list[RatingPair]:
        """The pairs that disagree, with failures that the judge missed first."""
        return sorted((pair for pair in self.pairs if not pair.agrees), key=lambda pair: not pair.is_missed_failure)

    @cached_property
    def agreement(self) -> Proportion:
        return Proportion(len(self.pairs) - len(self.disagreements), len(self.pairs), MIN_REVIEWS)

    @property
    def blind_agreement(self) -> Proportion:
        return Proportion(sum(pair.agrees for pair in self.blind), len(self.blind), MIN_REVIEWS)

    @cached_property
    def kappa(self) -> float | None:
        return kappa(self.classes) if self.has_enough else None

    @cached_property
    def kappa_interval(self) -> tuple[float, float] | None:
        return kappa_interval(self.classes) if self.has_enough else None

    @property
    def interpretation(self) -> str:
        if self.kappa_interval is None:
            return _("People and the judge gave one and the same answer every time, so kappa is not defined.")
        if self.kappa_interval[0] >= DEPENDABLE:
            return _("The judge agrees with people far more often than chance would.")
        if self.kappa_interval[1] < POOR:
            return _("The judge agrees with people little better than chance, or worse. Do not rely on it here.")
        return _("These reviews do not show that the judge can be relied on here.")

    @cached_property
    def missed(self) -> Proportion:
        """The share of real failures that the judge missed. Only blind reviews count, since others are biased."""
        failures = [pair for pair in self.blind if pair.scale.fails(pair.person)]
        return Proportion(sum(pair.is_missed_failure for pair in failures), len(failures), MIN_FAILURES)

    @property
    def confusion(self) -> list[tuple[DisplayText, list[int]]]:
        """The confusion table: a row for each reviewer's answer, and a column for each of the judge's."""
        counts, classes = Counter(self.classes), self.pairs[0].scale.classes
        return [(label, [counts[person, judge] for judge in classes]) for person, label in classes.items()]


@dataclass(frozen=True)
class JudgeTestResult:
    """Both sides cover the same cases: those that got a rating in the test."""

    before: Accuracy
    after: Accuracy
    ratings: dict[int, JudgeTestRating]
    unrated: list[JudgeTestRating]

    @classmethod
    def of(cls, test: JudgeTest) -> "JudgeTestResult":
        ratings = {rating.grade_id: rating for rating in test.ratings.exclude(choice="")}
        pairs = [pair for pair in rating_pairs_in(test.flow, test.key) if pair.grade_id in ratings]
        rated_again = [replace(pair, judge=ratings[pair.grade_id].choice) for pair in pairs]
        return cls(Accuracy.of(pairs), Accuracy.of(rated_again), ratings, list(test.ratings.filter(choice="")))

    @cached_property
    def changes(self) -> list[tuple[RatingPair, RatingPair]]:
        """The pairs whose rating changed, as (before, after). Lost agreements come first."""
        both = zip(self.before.pairs, self.after.pairs, strict=True)
        changed = [(old, new) for old, new in both if (old.classes, old.agrees) != (new.classes, new.agrees)]
        return sorted(changed, key=lambda change: change[1].agrees - change[0].agrees)

    @property
    def sides(self) -> tuple[Accuracy, Accuracy]:
        return self.before, self.after

    @property
    def why_unrated(self) -> object:
        return next((rating.reason for rating in self.unrated if rating.reason), "")

    @cached_property
    def rows(self) -> list[dict[str, Any]]:
        after = {new.grade_id: {"after": new, "rating": self.ratings[new.grade_id]} for _old, new in self.changes}
        return [row | after[row["pair"].grade_id] for row in pair_rows(old for old, _new in self.changes)]

    @property
    def gained(self) -> int:
        return sum(new.agrees for _old, new in self.changes)

    @property
    def lost(self) -> int:
        return sum(old.agrees for old, _new in self.changes)

    @property
    def could_be_chance(self) -> bool:
        return could_be_chance(self.gained, self.lost)
