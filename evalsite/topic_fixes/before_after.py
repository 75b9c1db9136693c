"""Compares a topic's failure rate before a fix with the rate after it."""

from dataclasses import dataclass, field
from datetime import timedelta
from typing import Literal

from django.db.models import Count, Min, Q
from django.utils import timezone

from evalsite.inbox.failures import FAILED
from evalsite.inbox.filters import ConversationFilter
from evalsite.topic_fixes.failures import conversations_in
from evalsite.topic_fixes.models import TopicFix
from evaluations.statistics import wilson_interval

DAYS_BEFORE = 30
# With fewer conversations on a side, no change is claimed. With `ENOUGH`, no change means that there is no clear one.
FEWEST, ENOUGH = 10, 30
# A side with this much less of its conversations graded or rated shows fewer failures for that reason alone.
LARGEST_GAP_IN_GRADING = 0.25

Verdict = Literal["better", "worse", "unchanged", "too_early", "no_baseline", "unevenly_graded"]


@dataclass(frozen=True)
class FailureRate:
    failed: int
    total: int
    graded: int = 0
    rated: int = 0
    narrowing: ConversationFilter = field(default_factory=ConversationFilter)

    @property
    def percent(self) -> float:
        return 100 * self.failed / self.total if self.total else 0

    @property
    def interval(self) -> tuple[float, float]:
        return wilson_interval(self.failed / self.total, self.total)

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
        if low.interval[1] >= high.interval[0]:
            return "unchanged" if after.total >= ENOUGH else "too_early"
        gaps = (high.graded / high.total - low.graded / low.total, high.rated / high.total - low.rated / low.total)
        if max(gaps) > LARGEST_GAP_IN_GRADING:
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
    )
    return FailureRate(**counts, narrowing=narrowing)
