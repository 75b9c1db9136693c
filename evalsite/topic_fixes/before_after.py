"""Compares a topic's failure rate before a fix with the rate after it."""

from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import Literal

from django.db.models import Count, Min, Q
from django.utils import timezone

from evalsite.inbox.failures import BAD_ENDING, FAILED
from evalsite.inbox.filters import ConversationFilter
from evalsite.topic_fixes.failures import conversations_in
from evalsite.topic_fixes.models import TopicFix
from evaluations.statistics import wilson_interval

DAYS_BEFORE = 30
# With fewer conversations on a side, no change is claimed. With `ENOUGH`, no change means that there is no clear one.
FEWEST, ENOUGH = 10, 30

Verdict = Literal["better", "worse", "unchanged", "too_early", "no_baseline", "unevenly_graded"]


@dataclass(frozen=True)
class FailureRate:
    failed: int
    total: int
    graded: int = 0
    rated: int = 0
    # The failures that only a monitor's verdict or a rating shows, and the bad endings that a monitor passed.
    failed_by_verdict: int = 0
    failed_by_rating: int = 0
    excused: int = 0
    narrowing: ConversationFilter = field(default_factory=ConversationFilter)

    @property
    def percent(self) -> float:
        return 100 * self.failed / self.total if self.total else 0

    @property
    def interval(self) -> tuple[float, float]:
        return wilson_interval(self.failed / self.total, self.total)

    def measured_like(self, other: "FailureRate") -> "FailureRate":
        """What it would show if no larger a share of its conversations were graded or rated than of the other's."""

        def extra(own: int, others: int) -> float:
            return max(1 - (others / other.total) / (own / self.total), 0) if own else 0

        by_grading = extra(self.graded, other.graded) * (self.failed_by_verdict - self.excused)
        by_rating = extra(self.rated, other.rated) * self.failed_by_rating
        return replace(self, failed=round(self.failed - by_grading - by_rating))

    def is_clearly_below(self, other: "FailureRate") -> bool:
        return self.interval[1] < other.interval[0]

    @property
    def failures_query(self) -> str:
        return self.narrowing.changed(failed=True).query()


@dataclass(frozen=True)
class BeforeAfter:
    before: FailureRate
    after: FailureRate

    @property
    def verdict(self) -> Verdict:
        """A change counts once the two 95% intervals are apart. That is strict, since people look again every day."""
        before, after = self.before, self.after
        if after.total < FEWEST:
            return "too_early"
        if before.total < FEWEST:
            return "no_baseline"
        low, high = sorted([before, after], key=lambda rate: rate.percent)
        if not low.is_clearly_below(high):
            return "unchanged" if after.total >= ENOUGH else "too_early"
        if not low.measured_like(high).is_clearly_below(high.measured_like(low)):
            return "unevenly_graded"
        return "better" if low is after else "worse"


def before_and_after(fix: TopicFix) -> BeforeAfter:
    """Counts closed conversations. The day of a fix is on neither side, since it has some of each."""
    if fix.agent_version:
        after = ConversationFilter(agent_version=fix.agent_version)
        first = fix.flow.conversations.filter(after.condition(fix.flow)).aggregate(at=Min("last_at"))["at"]
        day = timezone.localdate(first)
    else:
        assert fix.day
        after, day = ConversationFilter(from_date=fix.day + timedelta(days=1)), fix.day
    before = ConversationFilter(from_date=day - timedelta(days=DAYS_BEFORE), to_date=day - timedelta(days=1))
    return BeforeAfter(_rate(fix, before), _rate(fix, after))


def _rate(fix: TopicFix, narrowing: ConversationFilter) -> FailureRate:
    narrowing = narrowing.changed(topic=fix.topic_id, state="closed")
    counts = conversations_in(fix.topic, narrowing).aggregate(
        failed=Count("pk", filter=FAILED),
        total=Count("pk"),
        graded=Count("pk", filter=~Q(quality="")),
        rated=Count("rating"),
        failed_by_verdict=Count("pk", filter=Q(quality="failed") & ~BAD_ENDING),
        failed_by_rating=Count("pk", filter=FAILED & ~Q(quality="failed") & (~BAD_ENDING | Q(quality="passed"))),
        excused=Count("pk", filter=BAD_ENDING & ~FAILED),
    )
    return FailureRate(**counts, narrowing=narrowing)
