"""Writes the weekly digest, and queues it once a week for each destination that wants it."""

import logging
from collections.abc import Callable, Iterator
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.urls import reverse
from django.utils import timezone

from evalsite.core.stored_messages import StoredMessage, calendar_day, numeral, stored, verbatim
from evalsite.flows.models import Flow
from evalsite.insights.display import inbox_links, percent
from evalsite.insights.figures import Figures
from evalsite.insights.periods import Period
from evalsite.insights.table import TopicRow
from evalsite.jobs.deleted_rows import not_deleted
from evalsite.notifications.agent_weeks import AgentWeek, figures_json, week_before
from evalsite.notifications.deliveries import queue_deliveries
from evalsite.notifications.models import Destination, NotificationPayload, PayloadLine, Topic, public_url
from evalsite.workspaces.access import SYSTEM_ACTOR, accessible
from evalsite.workspaces.models import Workspace
from scorecards.score_formula import localized_score

logger = logging.getLogger(__name__)

# It is due on Monday at this hour, by when Sunday's conversations have been synced and graded.
HOUR = 8
# A Teams message may have about 28 KB. A signed webhook's `data` has every agent.
AGENTS_SHOWN = 5


def queue_due_digests() -> None:
    """A week's digest has one key, so it is queued once however many workers try, and however late."""
    for destination in Destination.objects.filter(not_deleted(Destination)).select_related("workspace", "flow"):
        if Topic.DIGEST not in destination.topics:
            continue
        week = week_before(timezone.localtime(timezone=destination.workspace.zone) - timedelta(hours=HOUR))
        if destination.deliveries.filter(key=(key := f"digest:{week.first}")).exists():
            continue
        try:
            payload = digest_of(destination.workspace, destination.flow, week)
            with transaction.atomic():
                queue_deliveries(_still_wanting(destination), payload, key)
        except Exception:
            logger.exception("The weekly digest for destination %s could not be queued", destination.pk)


def _still_wanting(destination: Destination) -> list[Destination]:
    """Locks the destination. It is left out if it was deleted or given another flow while the digest was written."""
    current = Destination.objects.select_for_update().filter(pk=destination.pk, flow=destination.flow)
    return [it for it in current if Topic.DIGEST in it.topics]


def digest_of(workspace: Workspace, flow: Flow | None = None, week: Period | None = None) -> NotificationPayload:
    """The digest of one flow or of all, by default for last week. It holds names and figures, and no conversation."""
    week = week or week_before(timezone.localtime(timezone=workspace.zone))
    flows = accessible(Flow, SYSTEM_ACTOR).filter(workspace=workspace, **{"pk": flow.pk} if flow else {})
    with timezone.override(workspace.zone):
        weeks = [AgentWeek.of(it, week) for it in flows.order_by("name")]
        active = [it for it in weeks if any(figures.conversations for figures in it.figures)]
        sections = [_section(it) for it in sorted(active, key=lambda it: -it.figures[0].conversations)]
    lines = [line for own, _data in sections[:AGENTS_SHOWN] for line in own]
    if (more := len(sections) - AGENTS_SHOWN) > 0:
        rest = stored("digest.more", "Other agents, with fewer conversations: %(count)s.", count=more)
        lines.append(PayloadLine(text=rest, is_heading=True))
    if not sections:
        lines = [PayloadLine(text=stored("digest.empty", "There was no conversation that week, or the week before."))]
    text = stored(
        "digest.title",
        "Weekly digest of “%(name)s”: %(first)s to %(last)s",
        name=workspace.name,
        first=calendar_day(week.first),
        last=calendar_day(week.last),
    )
    days = {"first_day": str(week.first), "last_day": str(week.last)}
    data = {"workspace": workspace.name, **days, "agents": [agent for _lines, agent in sections]}
    return NotificationPayload(type="digest.weekly", text=text, path=reverse("home"), lines=lines, data=data)


def _section(week: AgentWeek) -> tuple[list[PayloadLine], dict[str, Any]]:
    """One agent's lines, and the same as JSON."""
    flow, query = week.table.flow, week.table.filter.query()
    path = f"{reverse('topics', args=[flow.pk])}?{query}"
    lines = [PayloadLine(text=verbatim(flow.name), path=path, is_heading=True), *_figure_lines(week)]
    data: dict[str, Any] = {"flow": flow.name, "url": public_url(path), **_compared_json(*week.figures)}
    data |= {"problems": [], "rising": []}

    def add(kind: str, row: TopicRow, text: StoredMessage, figures: dict[str, Any]) -> None:
        lines.append(line := PayloadLine(text=text, path=f"{row.topic.get_absolute_url()}?{query}"))
        data[kind].append({"topic": row.name, "url": line.url, **figures})

    for row, before in week.problems():
        label = stored("digest.problem", "Failed in the topic “%(name)s”", name=row.name)
        add("problems", row, _compared(label, _failed, row.figures, before), _compared_json(row.figures, before))
    for row, rise in week.rising():
        text = stored(
            "digest.rising",
            "Rising: “%(name)s”, with %(count)s of the %(total)s conversations in the last %(days)s days, against a "
            "usual %(expected)s.",
            name=row.name,
            count=numeral(rise.count),
            total=numeral(rise.total),
            days=rise.days,
            expected=numeral(round(rise.expected)),
        )
        counts = {"days": rise.days, "conversations": rise.count, "out_of": rise.total}
        add("rising", row, text, counts | {"expected": round(rise.expected, 1)})
    return lines, data


def _figure_lines(week: AgentWeek) -> Iterator[PayloadLine]:
    now, before = week.figures
    links = inbox_links(week.table.flow, week.table.filter, week.table.period)

    def line(label: StoredMessage, wording: Callable[[Figures], StoredMessage], link: str = "") -> PayloadLine:
        return PayloadLine(text=_compared(label, wording, now, before), path=links.get(link, ""))

    yield line(stored("digest.conversations", "Conversations"), lambda it: numeral(it.conversations))
    if not now.conversations:
        return
    # Many sources record no ending, and 0% would be wrong for those.
    if now.resolved or before.resolved:
        yield line(stored("digest.resolved", "Resolved conversations"), _resolved)
    else:
        yield PayloadLine(text=stored("digest.no_resolution", "No conversation is recorded as resolved."))
    if now.has_endings or before.has_endings:
        yield line(stored("digest.handoffs", "Handoffs"), lambda it: _share(it.handed_off, it.conversations))
    yield line(stored("digest.failed", "Failed conversations"), _failed, "failed")
    if now.scored or before.scored:
        yield line(stored("digest.score", "Mean score"), _score)
    if now.rated or before.rated:
        label = stored("digest.satisfied", "Satisfied, of the customers who gave a rating")
        yield line(label, lambda it: _share(it.satisfied, it.rated))


def _compared(
    label: StoredMessage, wording: Callable[[Figures], StoredMessage], now: Figures, before: Figures
) -> StoredMessage:
    values = {"label": label, "now": wording(now), "before": wording(before)}
    return stored("digest.compared", "%(label)s: %(now)s. The week before: %(before)s.", **values)


def _compared_json(now: Figures, before: Figures) -> dict[str, Any]:
    return {"week": figures_json(now), "week_before": figures_json(before)}


def _share(part: int, whole: int) -> StoredMessage:
    if not whole:
        return _no_data()
    values = {"part": numeral(part), "whole": numeral(whole), "percent": verbatim(percent(part, whole))}
    return stored("digest.share", "%(part)s of %(whole)s (%(percent)s)", **values)


def _resolved(figures: Figures) -> StoredMessage:
    return _share(figures.resolved, figures.conversations)


def _failed(figures: Figures) -> StoredMessage:
    if figures.is_failed_unknown:
        return _no_data()
    share = _share(figures.estimated_failed, figures.conversations)
    if figures.is_failed_estimated:
        return stored("digest.estimate", "an estimated %(share)s", share=share)
    return stored("digest.at_least", "at least %(share)s", share=share) if figures.is_failed_partial else share


def _score(figures: Figures) -> StoredMessage:
    if not figures.scored:
        return _no_data()
    return stored(
        "digest.score_from",
        "%(score)s, with %(scored)s of %(total)s graded",
        score=localized_score(figures.score),
        scored=numeral(figures.scored),
        total=numeral(figures.conversations),
    )


def _no_data() -> StoredMessage:
    return stored("digest.no_data", "no data")
