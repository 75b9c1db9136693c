"""The span of days that a page of topics covers. A conversation belongs to the day of its last message."""

from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from typing import Self

from django.db.models import Case, Max, Min, Value, When
from django.utils import timezone

from evalsite.flows.models import Flow
from evalsite.inbox.filters import ConversationFilter
from evalsite.inbox.sampling import on_days

PERIODS, DEFAULT_DAYS = (7, 30, 90, 365), 30
MOST_BARS, TREND_DAYS = 10, 7


@dataclass(frozen=True)
class Period:
    first: date
    last: date

    @classmethod
    def ending(cls, last: date, days: int) -> Self:
        return cls(last - timedelta(days=days - 1), last)

    @classmethod
    def latest(cls, flow: Flow, days: int = DEFAULT_DAYS) -> Self:
        """The days up to the flow's latest conversation, so that an old export has figures too."""
        today = timezone.localdate()
        so_far = flow.conversations.filter(on_days(None, today), erased_at=None)
        latest = so_far.order_by("-last_at").values_list("last_at", flat=True).first()
        return cls.ending(timezone.localdate(latest) if latest else today, days)

    @classmethod
    def whole(cls, flow: Flow) -> Self:
        """The days of all the flow's conversations."""
        span = flow.conversations.filter(erased_at=None).aggregate(first=Min("last_at"), last=Max("last_at"))
        return cls(timezone.localdate(span["first"]), timezone.localdate(span["last"]))

    @property
    def days(self) -> int:
        return (self.last - self.first).days + 1

    @property
    def is_last_month(self) -> bool:
        return self.days == DEFAULT_DAYS and self.is_current

    @property
    def is_current(self) -> bool:
        return (timezone.localdate() - self.last).days < TREND_DAYS

    @property
    def recent(self) -> Self:
        """The latest days, which the trend compares with the rest of the period."""
        return self.ending(self.last, max(min(TREND_DAYS, self.days // 2), 1))

    def parts(self, most: int = MOST_BARS) -> list[Self]:
        """Equal spans that cover the period, the latest first. The earliest may be shorter."""
        size = -(-self.days // most)
        ends = (self.last - timedelta(days=back) for back in range(0, self.days, size))
        return [self.ending(end, min(size, (end - self.first).days + 1)) for end in ends]

    def narrow(self, wider: ConversationFilter | None = None) -> ConversationFilter:
        return (wider or ConversationFilter()).model_copy(update={"from_date": self.first, "to_date": self.last})


def position_among(firsts: list[date]) -> Case:
    """SQL for the index of the first of these days, given latest first, that a conversation is not older than.

    SQLite would call Python for every row to find its local day.
    """
    starts = (timezone.make_aware(datetime.combine(day, time.min)) for day in firsts)
    return Case(*(When(last_at__gte=start, then=Value(index)) for index, start in enumerate(starts)))
