"""The Operator's tools. Each either reads or returns a card; none changes anything.

They take names, which are looked up in the thread's flow, so nothing outside it can be named.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

from evalsite.assistant.case_summaries import failures_in, summarize_cases
from evalsite.assistant.contents import (
    Card,
    Explanation,
    Notice,
    PageContext,
    Problem,
    RunOffer,
    SimulationProposal,
    context_of,
)
from evalsite.assistant.diagnosis import causes_of, write_fix
from evalsite.assistant.flow_parts import outline
from evalsite.assistant.history import focus_of, result_of
from evalsite.assistant.prompts import DRAFT_TASKS, items_in, text_in
from evalsite.assistant.simulation_proposals import (
    MOST,
    USUAL_COUNT,
    SimulationSchema,
    free_name,
    proposal_source,
    write_simulations,
)
from evalsite.assistant.topic_tools import draft_article, fix_topic, propose_topic_tests
from evalsite.assistant.turn import PROMPT_BUDGETS, OperatorTurn
from evalsite.assistant.verification import require_verifiable
from evalsite.core.errors import UserError
from evalsite.core.json_values import as_text
from evalsite.core.stored_messages import stored
from evalsite.core.text import one_line
from evalsite.flows.models import Flow
from evalsite.flows.records.sample import sample_of
from evalsite.llm.chat import EnumChoices, Json
from evalsite.workspaces.access import Level, has_access
from evaluations.models import Case, Evaluation, Run
from evaluations.replay_masking import mask_in_memory
from simulations.proposed_records import TEXT

MOST_CASES_LISTED = 30
WHOLE: Json = {"type": "integer"}


@dataclass(frozen=True)
class Tool:
    description: str
    parameters: Json
    # Rows go back to the model, as data. A card goes to the user, and ends the turn.
    use: Callable[[OperatorTurn, Json], Card | list[Json]]


def draft_simulations(turn: OperatorTurn, arguments: Json) -> SimulationProposal:
    _require_editor(turn, turn.flow)
    turn.show_activity(stored("operator.drafting", "Drafting simulations…"))
    about, asked = one_line(text_in(arguments, "about"), 500), _number(arguments.get("count"))
    count = min(asked or USUAL_COUNT, MOST)
    material = proposal_source(turn, text_in(arguments, "source"), about, count)
    count = material.count or count
    task = DRAFT_TASKS[material.source].format(count=f"exactly {count} simulation{'s' * (count > 1)}")
    name, written = write_simulations(turn, SimulationSchema(turn.config), task, about, material.fences)
    scenarios, topic_id = [scenario for scenario, _row in written[:count]], None
    if asked > len(scenarios) and not material.earlier:
        text = stored(
            "operator.short_draft",
            "The proposal has %(count)s of the %(asked)s simulations asked for.",
            count=len(scenarios),
            asked=asked,
        )
        turn.add_message(Notice(text=text))
    # A button on an evaluation's page drafts for that evaluation.
    into = turn.thread.evaluation_at(turn.question.place) if turn.question.button else None
    into = _named(turn, text_in(arguments, "add_to")) or into
    place = PageContext(evaluation_id=into.pk if into and into.is_stored else None)
    if material.earlier and isinstance(earlier := material.earlier.content, SimulationProposal):
        name, place, topic_id = earlier.name, place if place.evaluation_id else earlier.place, earlier.topic_id
        # A proposal that the user has edited stays open, since the model's schema cannot hold every edit.
        if not earlier.is_edited:
            turn.dismiss(material.earlier)
    return SimulationProposal(
        name=free_name(turn.flow, name), place=place, scenarios=scenarios, basis=material.basis, topic_id=topic_id
    )


def run_evaluation(turn: OperatorTurn, arguments: Json) -> RunOffer:
    evaluation = _evaluation(turn, arguments)
    _require_editor(turn, evaluation)
    return RunOffer(place=PageContext(evaluation_id=evaluation.pk))


def explain_run(turn: OperatorTurn, arguments: Json) -> Explanation:
    run = _ended(_run(turn, arguments))
    turn.show_activity(stored("operator.explaining", "Reading the failures…"))
    return Explanation(place=context_of(run), causes=causes_of(turn, run))


def propose_fix(turn: OperatorTurn, arguments: Json) -> Card:
    _require_editor(turn, turn.flow)
    run = _ended(_run(turn, arguments))
    require_verifiable(run.evaluation, turn.config)
    turn.show_activity(stored("operator.fixing", "Writing a fix…"))
    return write_fix(turn, run, items_in(arguments, "cases", int))


def read_results(turn: OperatorTurn, arguments: Json) -> list[Json]:
    run = _run(turn, arguments)
    turn.add_message(
        Notice(
            text=stored(
                "operator.read_run", "Read run %(number)s of “%(name)s”.", number=run.number, name=run.evaluation.name
            )
        )
    )
    if position := _number(arguments.get("case")):
        return [summary.row(PROMPT_BUDGETS[0]) for summary in summarize_cases(turn, run, [position])] or [
            {"error": "No such case."}
        ]
    failures = failures_in(run)
    cases = [*failures, *(case for case in run.cases.defer(*Case.BULKY) if case not in failures)]
    rows = [
        # The title of a real conversation is its customer's words.
        {"case": case.position, "result": case.display_status}
        | ({} if run.settings.is_live else _title_and_reason(case))
        for case in cases[:MOST_CASES_LISTED]
    ]
    return [{"evaluation": run.evaluation.name, "result": result_of(run)}, *rows]


def _title_and_reason(case: Case) -> Json:
    hide = mask_in_memory(case)
    return {"title": case.title, "why": one_line(hide(case.why), 200)}


def read_flow(turn: OperatorTurn, arguments: Json) -> list[Json]:
    turn.add_message(Notice(text=stored("operator.read_flow", "Read the flow.")))
    config, topic = turn.config, text_in(arguments, "about") or str(turn.question.text)
    rows = [row for _part, row in outline(config, topic, turn.search(topic), PROMPT_BUDGETS[1])]
    rows += sample_of(config.records, config.record_operations, topic, PROMPT_BUDGETS[1] // 2)
    return [*rows, {"teams": config.teams, "workflows": config.workflows}]


SOURCE = {
    "type": "string",
    "enum": list(DRAFT_TASKS),
    "description": "coverage_gaps for what is not covered yet, bad_conversations for the inbox",
}
ABOUT = TEXT | {"description": "In the user's own words and language"}
TOOLS = {
    "draft_simulations": Tool(
        "Write or suggest new tests (simulations, an evaluation), or revise the last draft.",
        {"about": ABOUT, "count": WHOLE, "source": SOURCE, "add_to": TEXT | {"description": "An existing evaluation"}},
        draft_simulations,
    ),
    "run_evaluation": Tool("Run an existing evaluation.", {"evaluation": TEXT}, run_evaluation),
    "explain_run": Tool("Explain why a run's cases failed.", {"evaluation": TEXT, "run": WHOLE}, explain_run),
    "propose_fix": Tool("Propose an edit to the agent that mends a run's failures.", {"evaluation": TEXT}, propose_fix),
    "read_results": Tool(
        "Read a run's results, or one case's transcript.",
        {"evaluation": TEXT, "run": WHOLE, "case": WHOLE},
        read_results,
    ),
    "read_flow": Tool("Read the agent's guidance, articles, procedures and test records.", {"about": TEXT}, read_flow),
}


def _for_a_topic(use: Callable[[OperatorTurn, Problem], Card]) -> Callable[[OperatorTurn, Json], Card]:
    def checked(turn: OperatorTurn, _arguments: Json) -> Card:
        _require_editor(turn, turn.flow)
        if turn.problem is None:
            raise UserError(stored("operator.no_topic", "Start this from a topic's page."))
        return use(turn, turn.problem)

    return checked


# Only for a thread that was started from a topic.
TOPIC_TOOLS = {
    "test_topic": Tool("Write tests from the topic's real conversations.", {}, _for_a_topic(propose_topic_tests)),
    "draft_article": Tool("Write or rewrite a help article for the topic.", {}, _for_a_topic(draft_article)),
    "fix_topic": Tool("Propose an edit to the agent that mends the topic.", {}, _for_a_topic(fix_topic)),
}
TOOLS |= TOPIC_TOOLS


def available_tools(turn: OperatorTurn, withdrawn: Collection[str]) -> list[Json]:
    """The tool definitions to send. Tools that cannot work yet are left out, since a small model would pick them."""
    has_evaluation = turn.flow.evaluations.exists() or turn.thread.evaluation_at(focus_of(turn.earlier))
    return [
        {
            "type": "function",
            "function": {
                "name": name,
                "description": it.description,
                "parameters": {"type": "object", "properties": it.parameters},
            },
        }
        for name, it in TOOLS.items()
        if name not in withdrawn and (has_evaluation or "evaluation" not in it.parameters)
        if turn.problem or name not in TOPIC_TOOLS
    ]


def _require_editor(turn: OperatorTurn, target: Flow | Evaluation) -> None:
    """Refuses early, so that a reader gets no card that they cannot approve. The approval checks again."""
    if not has_access(turn.user, Level.EDIT, target):
        raise UserError(
            stored(
                "operator.not_editor",
                "You can read “%(name)s”, but only its editors can change or run it.",
                name=target.name,
            )
        )


def _number(value: Any) -> int:
    text = as_text(value)
    return int(text) if text.isdecimal() and len(text) < 10 else 0


def _named(turn: OperatorTurn, name: str) -> Evaluation | None:
    evaluations = {evaluation.name: evaluation for evaluation in turn.flow.evaluations.all()} if name else {}
    return evaluations.get(EnumChoices(evaluations).name_for(name) or "")


def _evaluation(turn: OperatorTurn, arguments: Json) -> Evaluation:
    if name := one_line(as_text(arguments.get("evaluation") or "")):
        if evaluation := _named(turn, name):
            return evaluation
        raise UserError(
            stored(
                "operator.no_evaluation",
                "This flow has no evaluation “%(name)s”. Proposed simulations must be saved first.",
                name=name[:100],
            )
        )
    if evaluation := turn.thread.evaluation_at(focus_of(turn.earlier)):
        return evaluation
    raise UserError(stored("operator.which_evaluation", "Say which evaluation you mean."))


def _run(turn: OperatorTurn, arguments: Json) -> Run:
    evaluation, number = _evaluation(turn, arguments), _number(arguments.get("run"))
    runs = evaluation.runs.all()
    in_focus = runs.filter(pk=focus_of(turn.earlier).run_id or 0)
    latest = runs.filter(purpose__in=[Run.Purpose.FULL, Run.Purpose.PARTIAL, Run.Purpose.REGRADE])
    if run := runs.filter(number=number).first() if number else in_focus.first() or latest.first():
        return run
    if number:
        raise UserError(
            stored("operator.no_run", "“%(name)s” has no run %(number)s.", name=evaluation.name, number=number)
        )
    raise UserError(stored("operator.never_run", "“%(name)s” has not been run yet.", name=evaluation.name))


def _ended(run: Run) -> Run:
    if run.is_evaluating:
        raise UserError(stored("operator.run_not_ended", "That run is still going. Ask again when it has ended."))
    return run
