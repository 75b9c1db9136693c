"""Explains a run's failures and proposes a fix. Cases and quotes that the model made up are dropped."""

from collections.abc import Collection, Iterator, Sequence
from itertools import groupby

from pydantic import ValidationError

from evalsite.assistant import prompts
from evalsite.assistant.article_drafts import PERSONAL, answer_rows, has_private_detail
from evalsite.assistant.case_summaries import CaseSummary, failures_in, summarize_cases
from evalsite.assistant.contents import Cause, Explanation, Fix, PageContext, context_of
from evalsite.assistant.flow_parts import FlowEdit, FlowPart, PartReference, outline
from evalsite.assistant.history import card_summary
from evalsite.assistant.prompts import items_in, text_in
from evalsite.assistant.topic_material import (
    answered_conversations,
    article_fix,
    take_open_article,
    topic_evaluation_id,
    write_article,
)
from evalsite.assistant.turn import OperatorTurn
from evalsite.core.errors import UserError
from evalsite.core.json_values import as_text
from evalsite.core.stored_messages import stored, verbatim
from evalsite.core.text import one_line
from evalsite.flows.config import FlowConfig
from evalsite.flows.transcript import visible_messages
from evalsite.flows.turns import ERROR_ORIGIN_LABELS, ErrorOrigin
from evalsite.llm.chat import ChatRequest, EnumChoices, Json, strict_object
from evaluations.models import Case, Run
from simulations.proposed_records import TEXT, list_of

BATCH, MOST_READ = 8, 24
LONGEST = 600
NOT_READ = stored(
    "operator.failures_cut",
    "Only the first %(count)s failures were read. Mend those, then run it again.",
    count=MOST_READ,
)
UNPLACED = stored("operator.no_cause", "The model named no cause for these.")


def causes_of(turn: OperatorTurn, run: Run) -> list[Cause]:
    """Groups the run's failures by cause. Each failure is in exactly one group."""
    failures = failures_in(run)
    errors = [case for case in failures if case.display_status == "error" and case.error_origin != ErrorOrigin.AGENT]
    others = [case for case in failures if case not in errors]
    # A simulation that was played several times is read once.
    alike: dict[object, list[int]] = {}
    for case in others:
        alike.setdefault(case.simulation_key, []).append(case.position)
    repeats = {positions[0]: positions for positions in alike.values()}
    shown = summarize_cases(turn, run, list(repeats)[:MOST_READ])
    found = [
        cause
        for start in range(0, len(shown), BATCH)
        for cause in _ask(turn, run.snapshot.config, shown[start : start + BATCH])
    ]
    placed = {position for cause in found for position in cause.cases}
    read = {summary.position for summary in shown}
    unread = set(list(repeats)[MOST_READ:])
    leftovers = (
        (read - placed, UNPLACED),
        (unread, NOT_READ),
        (repeats.keys() - read - unread, stored("operator.erased", "Erased.")),
    )
    causes = sorted(_merged(found), key=lambda cause: -len(cause.cases))
    causes += [
        Cause(blame="unknown", cases=sorted(rest), why=why, is_from_code=True) for rest, why in leftovers if rest
    ]
    causes = [cause.changed(cases=sorted(it for first in cause.cases for it in repeats[first])) for cause in causes]
    return causes + list(_known_errors(errors))


def _known_errors(errors: Sequence[Case]) -> Iterator[Cause]:
    """Groups errors by their recorded origin, without asking the model."""

    def kind(case: Case) -> tuple[str, str]:
        # An error about a real conversation may quote it.
        return case.error_origin, "" if case.conversation_id else str(case.error)

    for (origin, text), group in groupby(sorted(errors, key=kind), kind):
        cases = list(group)
        label = ERROR_ORIGIN_LABELS[ErrorOrigin(origin or ErrorOrigin.EVALSITE)]
        cause = (
            cases[0].error
            if text and cases[0].error
            else stored("operator.known_error", "The case says what went wrong.")
        )
        yield Cause(
            blame="test"
            if origin in (ErrorOrigin.SIMULATION, ErrorOrigin.CONNECTION, ErrorOrigin.TRACES)
            else "outage",
            cases=[case.position for case in cases],
            why=stored("operator.error_origin", "%(origin)s: %(cause)s", origin=label, cause=cause),
            is_from_code=True,
        )


def flow_behind(
    turn: OperatorTurn, config: FlowConfig, shown: Sequence[CaseSummary], budget: int
) -> list[tuple[FlowPart, Json]]:
    topic = as_text([summary.row(budget) for summary in shown])
    used = {label for summary in shown for label in summary.used + summary.named}
    said = ([it.text for it in visible_messages(summary.transcript) if it.role == "customer"] for summary in shown)
    return outline(config, topic, turn.search(*map(" ".join, said)), budget, used)


def _ask(turn: OperatorTurn, config: FlowConfig, shown: Sequence[CaseSummary]) -> list[Cause]:
    offered: dict[str, FlowPart] = {}

    def build(budget: int) -> ChatRequest:
        flow_parts = flow_behind(turn, config, shown, budget)
        offered.update({flow_part.label: flow_part for flow_part, _row in flow_parts})
        parts = EnumChoices([*offered, "missing", "test"]).schema
        cause = {"cases": list_of({"type": "integer"}), "why": TEXT, "part": parts, "quote": TEXT, "advice": TEXT}
        data = {
            "flow": [row for _part, row in flow_parts],
            "failures": [summary.row(budget) for summary in shown],
            "request": [turn.request],
        }
        task = f"Explain cases {', '.join(str(summary.position) for summary in shown)}."
        return prompts.structured(prompts.EXPLAIN, data, task, {"causes": list_of(strict_object(cause))})

    def read(written: Json) -> list[Cause]:
        unplaced = {summary.position: summary for summary in shown}
        if causes := [cause for row in items_in(written, "causes") if (cause := _checked(row, offered, unplaced))]:
            return causes
        raise UserError(stored("operator.no_usable_cause", "No cause named one of these cases and a part of the flow."))

    return turn.ask_for(build, read)


def _checked(row: Json, offered: dict[str, FlowPart], unplaced: dict[int, CaseSummary]) -> Cause | None:
    label, why = EnumChoices([*offered, "missing", "test"]).name_for(row.get("part")), text_in(row, "why")
    positions = sorted(unplaced.keys() & items_in(row, "cases", int))
    if not (label and why and positions):
        return None
    cases = [unplaced.pop(position) for position in positions]
    said = {"cases": positions, "why": verbatim(one_line(why, LONGEST))}
    said["advice"] = one_line(text_in(row, "advice"), LONGEST)
    if (flow_part := offered.get(label)) is None:
        return Cause.model_validate(said | {"blame": label})
    quote = text_in(row, "quote")
    # The agent always has its instructions and guidance, and real conversations record no procedures or articles.
    is_recorded = flow_part.reference.section not in ("instructions", "guidance") and "title" in cases[0].facts
    return Cause.model_validate(
        said
        | {
            "blame": "part",
            "part": flow_part.reference,
            "quote": one_line(quote, LONGEST) if flow_part.holds(quote) else "",
        }
        | {"used_in": sum(label in case.used for case in cases) if is_recorded else None}
    )


def _merged(causes: Sequence[Cause]) -> list[Cause]:
    """Merges causes from different batches that quote the same words of the same flow part."""
    merged: dict[object, Cause] = {}
    for cause in causes:
        key = (cause.part, cause.quote) if cause.quote else (cause.blame, cause.part, str(cause.why))
        if first := merged.get(key):
            used_in = None if first.used_in is None else first.used_in + (cause.used_in or 0)
            cause = first.changed(cases=first.cases + cause.cases, used_in=used_in)
        merged[key] = cause
    return list(merged.values())


NEW_RULE, NEW_ARTICLE = "new guidance", "new article"


def write_fix(turn: OperatorTurn, run: Run, only: Collection[int]) -> Fix:
    """Proposes one edit for the run's failures, or for `only` those at these positions."""
    failures = [
        case.position for case in failures_in(run) if case.error_origin in ("", ErrorOrigin.AGENT) or case.failure
    ]
    shown = summarize_cases(turn, run, ([it for it in failures if it in only] or failures)[:BATCH])
    if not shown:
        raise UserError(
            stored("fix.no_failures", "The agent failed no case in this run, so there is nothing in the flow to fix.")
        )
    return write_edit(turn, context_of(run), shown)


def write_edit(turn: OperatorTurn, place: PageContext, shown: Sequence[CaseSummary]) -> Fix:
    """Proposes one edit for these failures. For a topic's tests, a new article is written from teammates' answers."""
    positions, problem = {it.position for it in shown}, turn.problem
    if problem and place.evaluation_id != topic_evaluation_id(turn, problem):
        problem = None
    answered = answered_conversations(turn, problem) if problem else []
    about_this = [message for message in turn.earlier if getattr(message.content, "place", None) == place]
    explained = [message.content.causes for message in about_this if isinstance(message.content, Explanation)]
    diagnosis = [
        {"cases": cause.cases, "why": str(cause.why), "quote": cause.quote, "advice": cause.advice}
        for cause in (explained[-1] if explained else [])
        if positions.intersection(cause.cases)
    ]
    tried = [card_summary(message) for message in about_this if isinstance(message.content, Fix)]
    offered: dict[str, FlowPart] = {}

    def build(budget: int) -> ChatRequest:
        flow_parts = flow_behind(turn, turn.config, shown, budget)
        offered.update({flow_part.label: flow_part for flow_part, _row in flow_parts})
        data = {
            "flow": [row for _part, row in flow_parts],
            "failures": [summary.row(budget) for summary in shown],
            "diagnosis": diagnosis,
            "answers": answer_rows(answered, budget // 2),
            "tried": tried,
            "request": [turn.request],
        }
        fields = {"why": TEXT, "part": EnumChoices([*offered, NEW_RULE, NEW_ARTICLE]).schema, "old": TEXT, "new": TEXT}
        return prompts.structured(prompts.FIX, data, "Write the edit.", fields)

    def read(written: Json) -> Fix:
        change = _change(written, offered)
        if has_private_detail(text_in(written, "new"), answered):
            raise UserError(PERSONAL)
        try:
            change.applied_to(turn.config)
        except ValidationError:
            raise UserError(
                stored("fix.bad_length", "The edit would leave the part empty, or make it too long.")
            ) from None
        return Fix(place=place, cases=sorted(positions), change=change, why=one_line(text_in(written, "why"), LONGEST))

    fix = turn.ask_for(build, read).changed(topic_id=problem and problem.topic_id)
    if problem and answered and fix.change.part.section == "articles" and not fix.change.based_on:
        return article_fix(take_open_article(turn) or write_article(turn, problem, answered), place).changed(
            cases=fix.cases
        )
    return fix


def _change(written: Json, offered: dict[str, FlowPart]) -> FlowEdit:
    label = EnumChoices([*offered, NEW_RULE, NEW_ARTICLE]).name_for(written.get("part"))
    old, new = text_in(written, "old"), text_in(written, "new")
    if label in offered:
        return FlowEdit.to(offered[label], old, new)
    if label == NEW_RULE and new:
        return FlowEdit(part=PartReference(section="guidance", name=new), new=new)
    if label == NEW_ARTICLE and old and new:
        return FlowEdit(part=PartReference(section="articles", name=one_line(old)), new=new)
    raise UserError(
        stored("fix.incomplete", "The edit needs a part of the flow and new text, and a new article needs a title.")
    )
