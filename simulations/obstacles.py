"""What keeps a check from being evaluated against a flow. Such a check is an error, never a pass."""

from collections.abc import Iterable

from flows.config import FlowConfig
from records.phrases import Phrase
from records.phrases import phrase as _
from records.text import name_key
from simulations.scenario import Check, Scenario


def check_obstacle(check: Check, config: FlowConfig) -> Phrase | None:
    if config.external and check.connector:
        return _("This external agent does not report its connector calls.")
    if config.external and (check.procedure or check.switch):
        return _("This external agent does not report its procedures.")
    if check.connector and _lacks((item.name for item in config.connectors), check.connector):
        return _("This version of the flow has no connector “%(name)s”.", name=check.connector)
    for name in (check.switch.source, check.switch.to) if check.switch else (check.procedure,):
        if name and _lacks((item.name for item in config.procedures), name):
            return _("This version of the flow has no procedure “%(name)s”.", name=name)
    return None


def handoff_obstacle(scenario: Scenario, config: FlowConfig) -> Phrase | None:
    wanted, name = scenario.handoff_check, scenario.handoff_to
    if wanted == "any":
        return None
    if config.external:
        if not config.external.handoff_tool:
            return _("This external agent does not report handoffs. Enter its handoff tool in the flow.")
        if wanted == "workflow" or name:
            return _("This external agent reports that it hands off, but not where to.")
    elif name and wanted == "team" and _lacks(config.teams, name):
        return _("This version of the flow has no team “%(name)s”.", name=name)
    elif name and wanted == "workflow" and _lacks(config.workflows, name):
        return _("This version of the flow has no workflow “%(name)s”.", name=name)
    return None


def warnings_for(scenario: Scenario, config: FlowConfig) -> list[Phrase]:
    """What the author should know before running it."""
    found = [*(check_obstacle(check, config) for check in scenario.checks), handoff_obstacle(scenario, config)]
    connectors = {name_key(item.name): item for item in config.connectors}
    for name in scenario.connectors:
        if name_key(name) not in connectors:
            found.append(_("The flow has no connector “%(name)s”, so its responses here are not used.", name=name))
    for check in scenario.checks:
        if connector := connectors.get(name_key(check.connector or "")):
            for name in check.arguments.keys() - connector.parameters["properties"].keys():
                found.append(_("%(connector)s has no argument “%(name)s”.", connector=connector.name, name=name))
    if len(scenario.says) + scenario.opens_unanswered > scenario.max_turns:
        found.append(_("The turn limit of %(limit)s ends it before the last message.", limit=scenario.max_turns))
    if not scenario.checks and scenario.handoff == "any":
        found.append(_("Nothing is checked, so it can neither pass nor fail."))
    return list({str(warning): warning for warning in found if warning}.values())


def _lacks(names: Iterable[str], wanted: str) -> bool:
    return name_key(wanted) not in map(name_key, names)
