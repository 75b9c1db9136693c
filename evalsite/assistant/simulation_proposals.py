"""Proposing simulations. The model picks actions from lists, so a check can name only what the flow has."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count as count_from
from typing import Any

from django.db.models import Exists, OuterRef, Q
from django.utils.translation import gettext as _
from pydantic import ValidationError

from evalsite.assistant import prompts
from evalsite.assistant.contents import SimulationProposal
from evalsite.assistant.flow_parts import outline
from evalsite.assistant.models import ThreadMessage
from evalsite.assistant.prompts import items_in, text_in
from evalsite.assistant.real_conversations import conversation_row, read_conversations
from evalsite.assistant.titles import with_distinct_titles
from evalsite.assistant.turn import OperatorTurn
from evalsite.authoring.coverage import coverage_of
from evalsite.core.errors import UserError
from evalsite.core.frozen_models import MAX_NAME
from evalsite.core.json_values import as_text, typed_value
from evalsite.core.stored_messages import StoredMessage, stored
from evalsite.core.text import name_key, one_line, words
from evalsite.flows.config import FlowConfig
from evalsite.flows.models import Flow
from evalsite.flows.records.sample import sample_of
from evalsite.inbox.sampling import closed
from evalsite.inbox.search import mentioning
from evalsite.jobs.deleted_rows import not_deleted
from evalsite.llm.chat import ChatRequest, EnumChoices, Json, strict_object
from evalsite.workspaces.unique_names import name_filter
from evaluations.models import Case, Evaluation, Simulation
from evaluations.replay_masking import masked_for_models
from scorecards.score_formula import Quality
from simulations.checks.actions import ExpectedAction
from simulations.checks.kinds import all_labels
from simulations.proposed_records import TEXT, ProposedRecords, UnsoundProposal, list_of, proposal_fields
from simulations.scenario import Check, Scenario

USUAL_COUNT, MOST = 5, 20
# Servers limit the values of a schema's enums.
MOST_ARTICLES_OFFERED = 50
ANYONE, NOTHING, NOWHERE, UNCHECKED = "anyone", "nothing", "nowhere", "not checked"
# What models write where they were told to leave a field empty.
BLANKS = {"", "none", "n a", "na", "null", "empty", "nothing", "nada", "nenhum", "ninguno"}


class SimulationSchema:
    """The JSON schema that the model fills in for one flow, and the parsing of its answer."""

    def __init__(self, config: FlowConfig, *, is_for_topic: bool = False) -> None:
        self.config, self.is_for_topic = config, is_for_topic
        self.checks = {f"start {item.name}": Check(procedure=item.name) for item in config.procedures}
        self.checks |= {f"call {item.name}": Check(connector=item.name) for item in config.connectors}
        # The article that would answer a topic may not exist yet, and no right agent could pass a check of another.
        if not (config.external or is_for_topic) and len(config.articles) <= MOST_ARTICLES_OFFERED:
            self.checks |= {f"retrieve {it.name}": Check(article=it.name) for it in config.articles.entries}
        self.handoffs: dict[str, Json] = {UNCHECKED: {"handoff": "any"}}
        if not config.external or config.external.reports_handoffs:
            self.handoffs = {NOWHERE: {"handoff": "none"}} | self.handoffs
        if config.external and config.external.reports_handoffs:
            self.handoffs["a person"] = {"handoff": "team"}
        for kind, names in (("team", config.teams), ("workflow", config.workflows)):
            self.handoffs |= {f"{kind} {name}": {"handoff": kind, "handoff_to": name} for name in names}
        self.actions, self.targets = EnumChoices([NOTHING, *self.checks]), EnumChoices(self.handoffs)
        self.audiences = EnumChoices([ANYONE, *config.audiences])
        self.connectors = EnumChoices(item.name for item in config.connectors)

    def request(self, data: Mapping[str, Sequence[Json]], task: str) -> ChatRequest:
        role = [prompts.DRAFT]
        fields = dict.fromkeys(("title", "customer_says", "customer_goal", "reply_must", "reply_must_not"), TEXT)
        if self.is_for_topic:
            fields = {"conversation": {"type": "integer"}} | fields
        if self.checks:
            role.append(prompts.DRAFT_ACTIONS)
            # Single fields, not lists: in a list, a small model repeats an item until it is cut off.
            fields |= dict.fromkeys(("must_do", "must_not_do"), self.actions.schema)
        if len(self.handoffs) > 1:
            role.append(prompts.DRAFT_HANDOFF)
            fields["handoff"] = self.targets.schema
        if self.config.audiences:
            fields["customer_is"] = self.audiences.schema
        if self.config.connectors:
            role.append(prompts.DRAFT_DATA)
            fields["data"] = list_of(strict_object({"connector": self.connectors.schema, "field": TEXT, "value": TEXT}))
        about_records, lines = proposal_fields(self.config)
        wanted = {"name": TEXT, "simulations": list_of(strict_object(fields | about_records))}
        return prompts.structured("\n".join(role + lines), data, task, wanted)

    def scenario(self, written: Json) -> Scenario | None:
        """Parses one simulation. Returns None if it has no message or no check, or does not fit the records."""
        must, must_not = ({self.actions.name_for(written.get(key))} for key in ("must_do", "must_not_do"))
        right, wrong = _said(written, "reply_must"), _said(written, "reply_must_not")
        # A simulation that both requires and forbids a call could never pass.
        checks = [it.changed(never=name in must_not) for name, it in self.checks.items() if name in must ^ must_not]
        handoff = self.handoffs[self.targets.name_for(written.get("handoff")) or UNCHECKED]
        audience = self.config.audiences.get(self.audiences.name_for(written.get("customer_is")) or "", {})
        try:
            checks += [Check(reply=right)] if right else []
            checks += [Check(reply=wrong, never=True)] if wrong and name_key(wrong) != name_key(right) else []
            own = ProposedRecords(self.config, written.get("records"))
            scenario = Scenario(
                title=one_line(text_in(written, "title"), MAX_NAME),
                says=[_said(written, "customer_says")],
                follow_up=_said(written, "customer_goal"),
                attributes={name: it[0] if isinstance(it, list) and it else it for name, it in audience.items()},
                connectors=self._responses(items_in(written, "data"), own),
                records=own.overlay,
                customer_records=own.customer_records,
                checks=checks,
                **handoff,
            )
            scenario = scenario.changed(actions=self._expected(written.get("actions"), scenario, own))
        except (ValidationError, UnsoundProposal):
            return None
        return scenario if checks or scenario.actions or scenario.handoff != "any" else None

    def _expected(self, written: Any, scenario: Scenario, own: ProposedRecords) -> list[ExpectedAction] | None:
        """The actions that must take effect, or None to leave them unchecked. Raises UnsoundProposal."""
        if not (isinstance(written, list) and self.config.action_names and self.config.reports_calls):
            return None
        told = " ".join([*scenario.says, scenario.follow_up])
        expected = own.actions(written, told, scenario.connectors)
        for check in (it for it in scenario.checks if it.connector and self.config.is_action(it.connector)):
            is_listed = any(action.connector == check.connector for action in expected)
            if check.never and is_listed:
                raise UnsoundProposal
            # An attempt that the test makes fail is demanded, but takes no effect.
            is_made_to_fail = any(it.error for it in scenario.connectors.get(check.connector or "", []))
            if not (check.never or is_listed or is_made_to_fail):
                written = [*written, {"connector": check.connector}]
                expected = own.actions(written, told, scenario.connectors)
        return expected

    def _responses(self, rows: Sequence[Json], own: ProposedRecords) -> Json:
        """Builds canned responses that match any arguments. What records answer is written into `own` instead."""
        results: dict[str, Json] = {}
        for row in rows:
            connector, name = self.connectors.name_for(row.get("connector")), text_in(row, "field")
            value = as_text(row.get("value"))
            if name == "error" and _is_blank(value):
                continue
            # A row that repeats the connector's name, or a whole example, would hide the flow's own responses.
            if connector and name not in ("", connector) and f'"{name}":' not in value:
                results.setdefault(connector, {})[name] = typed_value(value)
        for item in self.config.connectors:
            if item.does and item.name in results and not results[item.name].get("error"):
                own.take_result(item, results.pop(item.name))
        return {
            connector: [{"error": as_text(result["error"])} if result.get("error") else {"return": result}]
            for connector, result in results.items()
        }


def write_simulations(
    turn: OperatorTurn, schema: SimulationSchema, task: str, about: str, material: Mapping[str, Sequence[Json]]
) -> tuple[str, list[tuple[Scenario, Json]]]:
    """Asks the model for simulations. Returns a name for the set, and at least one, each with the row it came from."""
    asked = {"text": str(turn.question.text)} | ({"about": about} if about else {})
    # The customers write in the flow's language, whichever the button's label is in.
    language = "each conversation" if schema.is_for_topic else "the flow"
    request = {"request": [asked | ({"answer_in_the_language_of": language} if turn.question.button else {})]}

    untested = [row["part"] for row in material.get("untested", [])]
    topic = as_text([asked, material.get("conversations", ""), material.get("draft", "")])

    def build(budget: int) -> ChatRequest:
        flow_parts = outline(turn.config, topic, turn.search(topic), budget, untested)
        records = sample_of(turn.config.records, turn.config.record_operations, topic, budget // 2)
        flow = {"flow": [row for _part, row in flow_parts], "records": records}
        return schema.request({**flow, **material, **request}, task)

    def read(written: Json) -> tuple[str, list[tuple[Scenario, Json]]]:
        parsed = ((schema.scenario(row), row) for row in items_in(written, "simulations"))
        if not (distinct := {scenario.fingerprint(): (scenario, row) for scenario, row in parsed if scenario}):
            raise UserError(
                stored(
                    "operator.no_usable_simulation",
                    "No simulation had a customer's message and a check, and fitted the flow's connectors and records.",
                )
            )
        scenarios, rows = zip(*distinct.values(), strict=True)
        return text_in(written, "name"), list(zip(with_distinct_titles(scenarios), rows, strict=True))

    return turn.ask_for(build, read, is_batch=True)


def free_name(flow: Flow, wanted: str) -> str:
    stem = one_line(wanted, 80) if len(wanted) >= Evaluation.shortest_name else _("New simulations")
    names = (stem if number == 1 else f"{stem} {number}" for number in count_from(1))
    return next(name for name in names if not flow.evaluations.filter(name_filter(name)).exists())


def _said(written: Json, name: str) -> str:
    text = text_in(written, name)
    return "" if _is_blank(text) else text


def _is_blank(text: str) -> bool:
    return " ".join(words(text)) in BLANKS


MOST_CONVERSATIONS = 10
MOST_TITLES = 30


@dataclass(frozen=True)
class ProposalSource:
    source: str
    # Where the proposal came from, for its card.
    basis: StoredMessage
    fences: dict[str, list[Json]] = field(default_factory=dict)
    # The proposal that this one revises.
    earlier: ThreadMessage | None = None
    # How many simulations to write, if not the number that the user asked for.
    count: int = 0


def proposal_source(turn: OperatorTurn, source: str, about: str, count: int) -> ProposalSource:
    if source == "bad_conversations":
        return _bad_conversations(turn, about, min(count, MOST_CONVERSATIONS))
    if source == "coverage_gaps":
        return _gaps(turn, count)
    revision = _last_proposal(turn) if source == "last_draft" else None
    return revision or ProposalSource("request", stored("basis.request", "From your request"), already_tested(turn))


def already_tested(turn: OperatorTurn) -> dict[str, list[Json]]:
    latest = Simulation.objects.filter(evaluation__flow=turn.flow).order_by("-pk")[:MOST_TITLES]
    titles = (masked_for_models(simulation.planned, turn.flow.pk).scenario.display_title for simulation in latest)
    return {"already_tested": [{"title": one_line(title, 60)} for title in titles]}


def _gaps(turn: OperatorTurn, count: int) -> ProposalSource:
    gaps = coverage_of(turn.user, turn.flow).gaps
    if not gaps:
        return ProposalSource(
            "request", stored("basis.no_gaps", "From the flow, which has no coverage gap"), already_tested(turn)
        )
    shown = gaps[:count]
    names = ", ".join(one_line(gap.name, 40) for gap in shown)
    basis = stored("basis.gaps", "For what no simulation checks yet: %(names)s", names=names)
    rows = [{"part": f"{gap.kind} {gap.name}"} for gap in shown]
    return ProposalSource("coverage_gaps", basis, {"untested": rows}, count=len(rows))


def _last_proposal(turn: OperatorTurn) -> ProposalSource | None:
    message = next(
        (
            message
            for message in reversed(turn.earlier)
            if isinstance(message.content, SimulationProposal) and message.is_open
        ),
        None,
    )
    if message is None or not isinstance(message.content, SimulationProposal):
        return None
    rows = [scenario.brief() | {"checks": list(map(str, all_labels(scenario)))} for scenario in message.content.kept]
    return ProposalSource(
        "last_draft", stored("basis.revision", "Revises the proposal above"), {"draft": rows}, message, MOST
    )


def _bad_conversations(turn: OperatorTurn, about: str, count: int) -> ProposalSource:
    """Picks inbox conversations: first those that failed quality, then abandoned ones, then handoffs."""
    inbox = turn.flow.conversations.filter(closed(), agent_spoke=True, erased_at=None).order_by("-last_at")
    failed = Case.objects.filter(not_deleted(Case), conversation=OuterRef("pk"), quality=Quality.FAILED)
    signs = (Q(Exists(failed)), Q(ending="abandoned"), Q(ending="handoff"))

    def worst(subject: Q) -> list[int]:
        found = (pk for sign in signs for pk in inbox.filter(sign, subject).values_list("pk", flat=True)[:count])
        return list(dict.fromkeys(found))[:count]

    ids = worst(mentioning(about)) or worst(Q())
    conversations = read_conversations(turn, ids)
    if not conversations:
        raise UserError(
            stored(
                "operator.no_bad_conversations",
                "The inbox has no closed conversation that failed quality, was abandoned or was handed off.",
            )
        )
    rows = list(map(conversation_row, conversations))
    basis = stored("basis.bad_conversations", "From inbox conversations that went badly: %(count)s", count=len(rows))
    return ProposalSource("bad_conversations", basis, {"conversations": rows})
