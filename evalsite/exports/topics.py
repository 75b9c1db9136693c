"""Writes the table of topics as a spreadsheet's rows."""

from collections.abc import Iterator, Sequence

from django.urls import reverse
from django.utils.translation import gettext as _

from evalsite.core.files.spreadsheet_export import Value
from evalsite.exports.cells import Words
from evalsite.insights.table import GroupRow, Row, TopicRow, TopicTable


def topic_rows(table: TopicTable, rows: Sequence[Row], heading: str, site: str) -> Iterator[list[Value]]:
    """The headings, and these rows of the table. `heading` says what each row stands for."""
    words, period, inbox = Words(), table.period, site + reverse("inbox", args=[table.flow.pk])
    yield [
        *(heading, _("First day"), _("Last day"), _("Conversations"), _("Known failures")),
        *(_("Failures, with the estimate"), _("Resolved"), _("Handed off"), _("With a score"), _("Mean score")),
        *(
            _("With a rating"),
            _("Satisfied"),
            _("Conversations in the last %(days)s days") % {"days": period.recent.days},
        ),
        *(_("Change of share, in percent"), _("Rising"), _("Tests"), _("In the group"), _("Closest article")),
        _("Link"),
    ]
    for row in rows:
        figures, trend = row.figures, row.trend
        cells: list[Value] = [row.name or _("No topic"), period.first, period.last, figures.conversations]
        estimate = None if figures.is_failed_partial or figures.is_failed_unknown else figures.estimated_failed
        cells += [figures.failed, estimate, figures.resolved, figures.handed_off, figures.scored]
        cells += [None if figures.score is None else round(figures.score, 2), figures.rated, figures.satisfied]
        cells += [trend.recent.conversations, trend.change] if trend else [None, None]
        if isinstance(row, TopicRow | GroupRow):
            cells += [words.yes_or_no[bool(row.rise)], row.simulations]
        else:
            cells += [None, None]
        cells += [row.topic.group.name, _article(row)] if isinstance(row, TopicRow) else [None, None]
        yield [*cells, f"{inbox}?{row.filter.query()}"]


def _article(row: TopicRow) -> str:
    return _("not searched") if row.article is None else row.article or _("None")
