"""Updates and reports a flow's topics in this database, for the command and the API."""

from django.utils import timezone
from django.utils.translation import gettext as _

from evalsite.core.text import printable
from evalsite.inbox.filters import ConversationFilter
from evalsite.inbox.sampling import EARLIEST, LATEST
from evalsite.insights.actions.topics import update_topics
from evalsite.insights.display import failures_sentence, worst_sentence
from evalsite.insights.models import TopicSet
from evalsite.insights.periods import Period
from evalsite.insights.reports import topics_json
from evalsite.insights.table import TopicRow, TopicTable
from evalsite.operations.lookup import Finder
from evalsite.operations.topic_schemas import TopicList, TopicsState
from evalsite.processes.heartbeat import lacks_worker
from evalsite.workspaces.access import Actor


class LocalTopics:
    def __init__(self, actor: Actor, workspace: str | None, flow: str) -> None:
        self.actor, self.flow = actor, Finder(actor, workspace).flow(flow)

    def update(self) -> TopicsState:
        """Updates the topics in this process."""
        update_topics(self.actor, self.flow)
        return self.state()

    def state(self) -> TopicsState:
        # Read first, so that an update that ends between the two queries is not reported without its error.
        is_running = TopicSet.objects.filter(TopicSet.pending(), flow=self.flow).exists()
        state = TopicSet.of(self.flow)
        return TopicsState(
            is_running=is_running,
            is_unattended=is_running and lacks_worker(state),
            percent=state.percent,
            error=str(state.error) if state.error else None,
            notice=str(state.notice) if state.notice else None,
        )

    def listed(self, only: ConversationFilter | None = None) -> TopicList:
        with timezone.override(self.flow.workspace.zone):
            return TopicList.model_validate(topics_json(self._table(only or ConversationFilter())))

    def text(self) -> str:
        with timezone.override(self.flow.workspace.zone):
            table = self._table(ConversationFilter())
            headline = f"{failures_sentence(table.total.figures)} {worst_sentence(table)}".strip()
            return "\n".join([printable(headline), *map(_line, table.topics)])

    def _table(self, only: ConversationFilter) -> TopicTable:
        """Of all the flow's conversations, unless the filter has days."""
        whole = Period.whole(self.flow)
        first, last = (
            min(max(day, EARLIEST), LATEST) for day in (only.from_date or whole.first, only.to_date or whole.last)
        )
        period = Period(first, max(first, last)) if only.from_date else Period(min(first, last), last)
        return TopicTable(self.actor, self.flow, period, only)


def _line(row: TopicRow) -> str:
    line = _("%(group)s / %(name)s: %(failed)s of %(total)s failed. Tests: %(tests)s.") % {
        "group": row.topic.group,
        "name": row.name,
        "failed": row.figures.failed,
        "total": row.figures.conversations,
        "tests": row.simulations,
    }
    return printable(f"  {line} {_('Rising')}." if row.rise else f"  {line}")
