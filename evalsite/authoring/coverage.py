"""Which parts of a flow its stored simulations exercise and check, and a starting scenario for each gap."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from django.core.paginator import Paginator
from django.utils.translation import gettext as _

from evalsite.authoring.article_coverage import checked_articles
from evalsite.authoring.latest_runs import Key, Kind, latest_runs, stored_simulations
from evalsite.core.frozen_models import MAX_NAME, fingerprint
from evalsite.core.json_values import describe
from evalsite.core.matching.arguments import matches
from evalsite.core.stored_messages import StoredMessage
from evalsite.core.text import name_key, one_line
from evalsite.flows.config import FlowConfig
from evalsite.flows.connectors import Connector
from evalsite.flows.models import Flow
from evalsite.flows.records.operations import Fields, RecordOperation
from evalsite.flows.records.paths import Row, holds
from evalsite.flows.records.placeholders import paths_in
from evalsite.flows.records.store import RecordStore, meets
from evalsite.knowledge.references import finder_of
from evalsite.workspaces.access import Actor, Level, require_access
from evaluations.models import Simulation
from simulations.proposed_records import key_argument
from simulations.scenario import Scenario

ARTICLES_A_PAGE = 50


@dataclass(frozen=True)
class PartCoverage:
    """One part of the flow's draft, and the simulations that use it."""

    kind: Kind
    name: str
    is_action: bool = False
    # Simulations in whose latest run the agent used this part.
    exercised_by: list[Simulation] = field(default_factory=list)
    # Simulations that fail unless the agent uses it.
    checked_by: list[Simulation] = field(default_factory=list)
    # Simulations that fail if the agent uses it. These do not show that it works.
    forbidden_by: list[Simulation] = field(default_factory=list)

    @property
    def is_gap(self) -> bool:
        return not self.checked_by

    @property
    def id(self) -> str:
        return fingerprint(self.name)[:16]


@dataclass(frozen=True)
class Coverage:
    parts: list[PartCoverage]
    simulations: list[Simulation]
    # Simulations that were never run, or were edited since, so what they exercise is unknown.
    unplayed: list[Simulation]
    # Why the articles were searched by keyword alone, if the embedding model failed.
    search_problem: StoredMessage | None = None

    @property
    def gaps(self) -> list[PartCoverage]:
        return [part for part in self.parts if part.is_gap]

    @property
    def unguarded_actions(self) -> list[PartCoverage]:
        """The actions that no simulation forbids, so that nothing shows that the agent can hold back."""
        return [part for part in self.parts if part.is_action and not part.forbidden_by]

    def sections(self, *, only_gaps: bool, page: str | None = None) -> list[dict[str, Any]]:
        """The parts under each heading of the coverage map, with the gaps first. Articles come a page at a time."""
        sections = []
        for label, editor_section, kinds in (
            (_("Procedures"), "procedures", ["procedure"]),
            (_("Connectors"), "connectors", ["connector"]),
            (_("Handoff targets"), None, ["team", "workflow"]),
            (_("Articles"), "articles", ["article"]),
        ):
            gaps = [part for part in self.gaps if part.kind in kinds]
            checked = [part for part in self.parts if part.kind in kinds and not part.is_gap]
            shown: Any = gaps if only_gaps else gaps + checked
            if editor_section == "articles":
                # Among thousands, the gaps that customers already reach matter most.
                shown.sort(key=lambda part: (not part.is_gap, not part.exercised_by))
                shown = Paginator(shown, ARTICLES_A_PAGE).get_page(page)
            if shown:
                counts = {"checked": len(checked), "total": len(gaps + checked)}
                sections.append({"label": label, "name": editor_section, "parts": shown, **counts})
        return sections


def coverage_of(actor: Actor, flow: Flow) -> Coverage:
    require_access(actor, Level.READ, flow)
    config = flow.draft.config
    parts = {(part.kind, name_key(part.name)): part for part in parts_of(config)}
    simulations = stored_simulations(flow)
    runs = latest_runs(flow, simulations)
    played = {
        it.pk: run.used
        for it in simulations
        if (run := runs.get(it.pk)) and run.scenario_hash == it.scenario.fingerprint()
    }
    retrieved = {pk: [name for kind, name in used if kind == "article"] for pk, used in played.items()}
    articles, problem = checked_articles(flow, {item.pk: item.scenario for item in simulations}, retrieved)
    for simulation in simulations:
        scenario, exercised = simulation.scenario, played.get(simulation.pk, set())
        checked = {*_named_by(scenario, config, never=False), *_handoff_wanted(scenario, config)}
        expected, forbidden = _effects_of(scenario, config)
        checked |= expected
        checked |= {("article", name) for name in articles.get(simulation.pk, ())}
        for key in exercised & parts.keys():
            parts[key].exercised_by.append(simulation)
        for key in checked & parts.keys():
            parts[key].checked_by.append(simulation)
        for key in {*_named_by(scenario, config, never=True), *forbidden} & parts.keys():
            parts[key].forbidden_by.append(simulation)
    unplayed = [item for item in simulations if item.pk not in played]
    return Coverage(list(parts.values()), simulations, unplayed, problem)


def parts_of(config: FlowConfig) -> list[PartCoverage]:
    return [
        *(PartCoverage("procedure", item.name) for item in config.procedures),
        *(PartCoverage("connector", item.name, item.is_action) for item in config.connectors),
        *(PartCoverage("team", name) for name in config.teams),
        *(PartCoverage("workflow", name) for name in config.workflows),
        *(PartCoverage("article", item.name) for item in config.articles.entries),
    ]


def _named_by(scenario: Scenario, config: FlowConfig, *, never: bool) -> Iterator[Key]:
    for check in (check for check in scenario.checks if (check.never or check.times == 0) == never):
        if check.connector:
            yield "connector", name_key(check.connector)
            if check.after and not never:
                yield "connector", name_key(check.after)
        elif check.procedure:
            yield "procedure", name_key(check.procedure)
        elif check.article:
            yield from (("article", name_key(it.name)) for it in finder_of(config.articles).find(check.article))
        elif check.switch and not never:
            yield from (("procedure", name_key(name)) for name in (check.switch.source, check.switch.to))


def _effects_of(scenario: Scenario, config: FlowConfig) -> tuple[set[Key], set[Key]]:
    """The actions that the scenario's `actions` and `end_state` need, and those that they rule out."""
    needed = {name_key(action.connector) for action in scenario.actions or []}
    ruled_out = set() if scenario.actions is None else set(map(name_key, config.action_names)) - needed
    if scenario.end_state is not None:
        writers = {name_key(it.name): it.does for it in config.connectors if it.does and it.does.writes}
        ruled_out |= {name for name, does in writers.items() if not scenario.end_state.get(does.table)}
        start = RecordStore(config.records, scenario.records)
        for table in scenario.end_state.keys() & config.records.keys():
            for key, fields in scenario.end_state[table].items():
                row = start.get(table, key)
                able = [name for name, does in writers.items() if does.table == table and _leads_to(does, row, fields)]
                # Where two connectors could do it, the simulation depends on neither.
                needed |= set(able) if len(able) == 1 else set()
    return {("connector", name) for name in needed}, {("connector", name) for name in ruled_out - needed}


def _leads_to(does: RecordOperation, row: Row | None, fields: Fields | None) -> bool:
    """Whether the operation makes a change that is needed for `row` to end with these fields."""
    if row is None or fields is None:
        return bool(does.create and fields is not None) or bool(does.delete and row)
    changed = {path: value for path, value in fields.items() if path in does.set and not holds(row, path, value)}
    return bool(does.update) and any(
        any(paths_in(does.set[path])) or matches(does.set[path], value) for path, value in changed.items()
    )


def _handoff_wanted(scenario: Scenario, config: FlowConfig) -> Iterator[Key]:
    """The team or workflow that the scenario expects. "Any team" counts only if the flow has just one."""
    if scenario.handoff == "team" or scenario.handoff == "workflow":
        targets = config.teams if scenario.handoff == "team" else config.workflows
        if name := scenario.handoff_to or (targets[0] if len(targets) == 1 else None):
            yield scenario.handoff, name_key(name)


LONGEST_QUOTE = 300


def starter_for(part: PartCoverage, config: FlowConfig) -> Scenario:
    """A scenario that checks this part, and can be run as it is."""
    fields: dict[str, Any]
    audience = None
    if part.kind == "procedure":
        procedure = next(item for item in config.procedures if item.name == part.name)
        wish = _("This is why you write: %(situation)s") % {"situation": _quote(procedure.when or part.name)}
        audience, fields = procedure.audience, {"checks": [{"procedure": part.name}]}
    elif part.kind == "connector":
        connector = next(item for item in config.connectors if item.name == part.name)
        action = _quote(connector.description or part.name)
        wish = _("Ask for something that needs this: %(action)s") % {"action": action}
        if known := next((item.when for item in connector.responses if item.when and not item.error), None):
            wish = _("%(wish)s\nIf you are asked: %(facts)s") % {"wish": wish, "facts": _quote(describe(known))}
        fields = {"checks": [{"connector": part.name}], **_on_a_record(connector, config)}
    elif part.kind == "article":
        article = config.articles.read(next(item for item in config.articles.entries if item.name == part.name))
        fact = _quote(next((line for line in article.body.splitlines() if line.strip()), part.name))
        wish = _("Ask about “%(title)s”. Your question is one that this answers: %(fact)s")
        wish %= {"title": article.title, "fact": fact}
        audience, fields = article.audience, {"checks": [{"reply": _("Says: %(fact)s") % {"fact": fact}}]}
    else:
        wish = _("Bring up a matter that “%(name)s” has to take over.") % {"name": part.name}
        fields = {"handoff": part.kind, "handoff_to": part.name}
    attributes = config.audiences[audience] if audience else {}
    return Scenario(title=one_line(part.name, MAX_NAME), follow_up=str(wish), attributes=attributes, **fields)


def _on_a_record(connector: Connector, config: FlowConfig) -> dict[str, Any]:
    """Give the customer a record on which the connector works, and expect it as the only action if it is one."""
    if not (connector.does and (argument := key_argument(connector))):
        return {}
    table = config.records[connector.does.table]
    fixed = {path: it for path, it in connector.does.only_if.items() if not any(paths_in([path, it]))}
    conditions = {path: it if isinstance(it, list) else [it] for path, it in fixed.items()}
    if (row := next((row for row in table.rows if meets(row, conditions)), None)) is None:
        return {}
    actions = [{"connector": connector.name, "arguments": {argument: row[table.key]}}] if connector.is_action else None
    return {"customer_records": {connector.does.table: {table.key: row[table.key]}}, "actions": actions}


def _quote(text: str) -> str:
    return one_line(text, LONGEST_QUOTE)
