"""The figures of a set of conversations: how many failed, were handed off, were scored and were rated."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from django.db.models import Aggregate, Count, Q, Sum

from evalsite.flows.models import Flow
from evalsite.inbox.failures import BAD_ENDING, FAILED, SATISFIED, UNSATISFIED
from evalsite.inbox.sampling import EARLIEST, closed, on_days
from evalsite.monitors.models import Monitor

# Neither its ending nor its rating shows a failure, so only a monitor could find one.
LOOKS_FINE = Q(agent_spoke=True) & ~BAD_ENDING & ~UNSATISFIED

AGGREGATES: dict[str, Aggregate] = {
    "conversations": Count("pk"),
    "failed": Count("pk", filter=FAILED),
    "handed_off": Count("pk", filter=Q(ending="handoff")),
    "resolved": Count("pk", filter=Q(ending="resolved")),
    "scored": Count("score"),
    "score_sum": Sum("score", default=0),
    "rated": Count("rating"),
    "satisfied": Count("pk", filter=SATISFIED),
}


class Figures(NamedTuple):
    """The fields are in the order of the aggregates. The last three are counted only where monitors sample."""

    conversations: int = 0
    failed: int = 0
    handed_off: int = 0
    resolved: int = 0
    scored: int = 0
    score_sum: float = 0
    rated: int = 0
    satisfied: int = 0
    fine_ungraded: int = 0
    fine_graded: int = 0
    fine_but_failed: int = 0

    @classmethod
    def total(cls, parts: Iterable["Figures"]) -> "Figures":
        sums: list[Any] = [sum(column) for column in zip(*parts, strict=True)]
        return cls(*sums)

    @property
    def score(self) -> float | None:
        return self.score_sum / self.scored if self.scored else None

    @property
    def is_score_partial(self) -> bool:
        """The scored conversations are not a random sample, so their mean says nothing of the rest."""
        return self.scored > 0 and self.fine_ungraded > 0 and not self.fine_graded

    @property
    def is_score_estimated(self) -> bool:
        return 0 < self.scored < self.conversations and not self.is_score_partial

    @property
    def estimated_failed(self) -> int:
        """The known failures, and those that monitors would find if they graded everything."""
        # The added 1 keeps a single failed grade from condemning a whole topic.
        return self.failed + round(self.fine_ungraded * self.fine_but_failed / (self.fine_graded + 1))

    @property
    def is_failed_estimated(self) -> bool:
        return self.estimated_failed > self.failed

    @property
    def is_failed_partial(self) -> bool:
        """Monitors graded only some, which give no estimate for the rest, so more may have failed."""
        return self.fine_ungraded > 0 and not self.is_failed_estimated

    @property
    def has_endings(self) -> bool:
        """False if the source may record no endings, so that a handoff rate of 0% would be wrong."""
        return bool(self.resolved or self.handed_off)

    @property
    def is_failed_unknown(self) -> bool:
        """No score, rating or ending could have shown a failure, so "0 failed" would be wrong."""
        return self.conversations > 0 and not (self.failed or self.has_endings or self.scored or self.rated)


def aggregates_for(flow: Flow) -> dict[str, Aggregate]:
    """What to count. Failures are estimated only from a random sample, which a monitor with a filter is not."""
    stored = Monitor.objects.filter(evaluation__flow=flow).values_list("rule", flat=True)
    rules = [rule for rule in stored if rule.subject == "agent"]
    unfiltered = [rule for rule in rules if not (rule.filter.brief() or rule.question)]
    if not rules or any(rule.percent == 100 for rule in unfiltered):
        return AGGREGATES
    gradable = LOOKS_FINE & closed() & on_days(min(rule.since or EARLIEST for rule in rules), None)
    ungraded = {"fine_ungraded": Count("pk", filter=Q(quality="") & gradable)}
    sample = {
        "fine_graded": Count("pk", filter=Q(quality__in=["passed", "failed"]) & gradable),
        "fine_but_failed": Count("pk", filter=Q(quality="failed") & gradable),
    }
    return AGGREGATES | ungraded | (sample if unfiltered == rules else {})
