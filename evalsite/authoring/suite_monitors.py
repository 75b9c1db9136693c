"""A suite file's monitors."""

from typing import Any

from django.utils.translation import gettext as _
from pydantic import field_validator

from evalsite.core.errors import UserError
from evalsite.core.frozen_models import Name, OptionalName
from evalsite.core.text import name_key
from evalsite.core.validation_errors import UserErrorAt
from evalsite.flows.models import Flow
from evalsite.inbox.filters import ConversationFilter
from evalsite.monitors.actions import change_monitor, create_monitor, set_paused
from evalsite.monitors.models import FILTER_KEYS, INTERVALS, Monitor, MonitorRule
from evalsite.workspaces.access import Actor
from evalsite.workspaces.unique_names import name_filter
from scorecards.models import Scorecard


class SuiteMonitor(MonitorRule):
    """A monitor's rule, in which `by_person` has the criteria's names and not their keys."""

    name: Name
    # Empty if the monitor's scorecard has been deleted.
    scorecard: OptionalName
    # If omitted, a new monitor is on, and a stored one stays as it is.
    paused: bool | None = None

    @field_validator("filter")
    @classmethod
    def _has_only_what_the_page_shows(cls, given: ConversationFilter) -> ConversationFilter:
        if others := given.brief().keys() - set(FILTER_KEYS):
            raise UserErrorAt(
                [min(others)], _("This must be one of: %(choices)s.") % {"choices": ", ".join(FILTER_KEYS)}
            )
        return given

    @field_validator("every_minutes")
    @classmethod
    def _is_on_offer(cls, minutes: int) -> int:
        if minutes not in INTERVALS:
            raise UserError(_("This must be one of: %(choices)s.") % {"choices": ", ".join(map(str, INTERVALS))})
        return minutes

    def rule(self, scorecard: Scorecard | None) -> MonitorRule:
        keys = {name_key(item.name): item.key for item in scorecard.card.criteria} if scorecard else {}
        for position, name in enumerate(self.by_person):
            if name_key(name) not in keys:
                reason = _("The scorecard has no criterion “%(name)s”.") % {"name": name}
                raise UserErrorAt(["by_person", position], reason)
        given = {name: getattr(self, name) for name in MonitorRule.model_fields}
        return MonitorRule(**given | {"by_person": [keys[name_key(name)] for name in self.by_person]})


def load_monitor(actor: Actor, flow: Flow, written: SuiteMonitor) -> None:
    scorecard = flow.workspace.scorecards.filter(name_filter(written.scorecard)).first() if written.scorecard else None
    if written.scorecard and not scorecard:
        reason = _("Neither the file nor the workspace has a scorecard “%(name)s”.") % {"name": written.scorecard}
        raise UserErrorAt(["scorecard"], reason)
    rule, monitors = written.rule(scorecard), Monitor.objects.filter(evaluation__flow=flow).select_related("evaluation")
    monitor = next((each for each in monitors if name_key(str(each)) == name_key(written.name)), None)
    if monitor is None:
        monitor = create_monitor(actor, flow, written.name, scorecard, rule)
    elif (rule, scorecard) != (monitor.rule, monitor.evaluation.scorecard):
        change_monitor(actor, monitor, str(monitor), scorecard, rule)
    if written.paused is not None and written.paused != monitor.is_paused:
        set_paused(actor, monitor, written.paused)


def written_monitor(monitor: Monitor) -> dict[str, Any]:
    scorecard = monitor.evaluation.scorecard
    names = {item.key: item.name for item in scorecard.card.criteria} if scorecard else {}
    rule = monitor.rule.changed(by_person=[names[key] for key in monitor.rule.by_person if key in names])
    paused = {"paused": True} if monitor.is_paused else {}
    return {"name": str(monitor), "scorecard": scorecard.name if scorecard else "", **rule.brief(), **paused}
