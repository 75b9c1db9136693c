"""Calendar months in a time zone. A month is named by its first day."""

from datetime import date, datetime, time, timedelta, tzinfo


def month_of(moment: datetime, zone: tzinfo) -> date:
    return moment.astimezone(zone).date().replace(day=1)


def month_after(month: date) -> date:
    return (month + timedelta(days=31)).replace(day=1)


def month_before(month: date) -> date:
    return (month - timedelta(days=1)).replace(day=1)


def start_of(month: date, zone: tzinfo) -> datetime:
    return datetime.combine(month, time.min, zone)


def days_in(month: date) -> int:
    return (month_after(month) - month).days
