"""Notify a flow's editors when a monitor's score falls below its alert mark, or when it cannot grade."""

import statistics
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

from django.db import transaction
from django.dispatch import Signal
from django.utils import timezone

from evalsite.core.stored_messages import StoredMessage, numeral, stored, with_detail
from evalsite.monitors.models import Monitor
from evalsite.workspaces.sharing import editors_of
from scorecards.score_formula import localized_score

# Both are sent inside the transaction, with `monitor`. `score_fell` also has `recent`.
score_fell, monitor_failed = Signal(), Signal()
# Sent with `monitor` before an alert. A receiver returns a message that says what is behind the low score, or None.
causes_wanted = Signal()


@dataclass(frozen=True)
class RecentScores:
    """The scores of a monitor's latest conversations, ordered by the time of the conversation."""

    scores: list[float]
    mark: float | None
    causes: tuple[StoredMessage, ...] = ()

    @classmethod
    def of(cls, monitor: Monitor) -> "RecentScores":
        scores = monitor.graded().filter(score__isnull=False).values_list("score", flat=True)
        return cls(list(scores[: monitor.rule.alert_window]), monitor.rule.alert_below)

    @property
    def score(self) -> float | None:
        # Rounded, so that floating-point error cannot put it below the mark.
        return round(statistics.fmean(self.scores), 9) if self.scores else None

    @property
    def is_low(self) -> bool:
        return self.score is not None and self.mark is not None and self.score < self.mark

    @property
    def alert(self) -> StoredMessage:
        figures = {"score": localized_score(self.score, self.mark), "mark": numeral(self.mark or 0)}
        low = stored(
            "monitor.low_score",
            "The score is %(score)s, below the mark of %(mark)s. Latest conversations counted: %(count)s.",
            count=len(self.scores),
            **figures,
        )
        return reduce(with_detail, self.causes, low)


@transaction.atomic
def update_alert(monitor: Monitor) -> None:
    """Alert when the score falls below the mark. It alerts again only after the score has recovered."""
    recent, row = RecentScores.of(monitor), Monitor.objects.filter(pk=monitor.pk)
    if not recent.is_low:
        row.exclude(alerted_at=None).update(alerted_at=None)
    elif row.filter(alerted_at=None).update(alerted_at=timezone.now()):
        answers: list[tuple[Any, Any]] = causes_wanted.send(Monitor, monitor=monitor)
        recent = replace(recent, causes=tuple(causes for _receiver, causes in answers if causes))
        _notify_editors(monitor, recent.alert)
        score_fell.send(Monitor, monitor=monitor, recent=recent)


@transaction.atomic
def report_fault(monitor: Monitor) -> None:
    """Notify the editors that the monitor cannot grade. It notifies again only after grading has worked."""
    fault, row = monitor.fault, Monitor.objects.filter(pk=monitor.pk)
    if row.exclude(has_reported_fault=bool(fault)).update(has_reported_fault=bool(fault)) and fault:
        _notify_editors(monitor, stored("monitor.cannot_grade", "It cannot grade. %(cause)s", cause=fault))
        monitor_failed.send(Monitor, monitor=monitor)


def _notify_editors(monitor: Monitor, alert: StoredMessage) -> None:
    text = stored("monitor.notify", "Monitor “%(name)s”: %(alert)s", name=str(monitor), alert=alert)
    for editor in editors_of(monitor.flow):
        editor.notifications.create(text=text, link=monitor.get_absolute_url())
