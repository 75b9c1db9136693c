"""The Operator's tools for a topic of real conversations: tests, an article and a fix."""

from collections.abc import Sequence

from evalsite.assistant import prompts
from evalsite.assistant.case_summaries import CaseSummary
from evalsite.assistant.check_trials import Trial, try_checks
from evalsite.assistant.contents import ArticleDraft, Card, Notice, PageContext, Problem, SimulationProposal
from evalsite.assistant.diagnosis import write_edit
from evalsite.assistant.flow_parts import labels_used
from evalsite.assistant.masked_conversations import MaskedConversation
from evalsite.assistant.real_conversations import conversation_row, read_conversations
from evalsite.assistant.simulation_proposals import SimulationSchema, already_tested, free_name, write_simulations
from evalsite.assistant.topic_material import (
    answered_conversations,
    article_fix,
    take_open_article,
    topic_evaluation_id,
    write_article,
)
from evalsite.assistant.turn import OperatorTurn
from evalsite.assistant.verification import require_built_in
from evalsite.core.errors import CallFailed, ConfigurationError, UserError
from evalsite.core.stored_messages import stored
from evalsite.llm.providers.model_roles import model_roles_of
from scorecards.preview import open_judge
from simulations.scenario import Scenario


def propose_topic_tests(turn: OperatorTurn, problem: Problem) -> SimulationProposal:
    """Drafts a simulation from each example. One whose checks pass on the agent's real replies starts unticked."""
    turn.show_activity(stored("operator.drafting", "Drafting simulations…"))
    examples = dict(enumerate(_examples(turn, problem), 1))
    rows = [
        {"conversation": number, **conversation_row(it), "teammate_answered": it.teammate_answer}
        for number, it in examples.items()
    ]
    schema, task = SimulationSchema(turn.config, is_for_topic=True), prompts.TOPIC_TESTS.format(count=len(rows))
    _name, written = write_simulations(turn, schema, task, problem.name, {"conversations": rows} | already_tested(turn))
    drafted = [
        (scenario, examples.get(number) if type(number := row.get("conversation")) is int else None)
        for scenario, row in written[: len(rows)]
    ]
    trials = dict(enumerate(_trials(turn, drafted), 1))
    return SimulationProposal(
        name=free_name(turn.flow, problem.name),
        place=PageContext(evaluation_id=topic_evaluation_id(turn, problem)),
        scenarios=[scenario for scenario, _source in drafted],
        left_out=[number for number, trial in trials.items() if trial == Trial.PASSES_AGENT],
        basis=stored(
            "basis.topic", "From conversations about “%(name)s”: %(count)s", name=problem.name, count=len(rows)
        ),
        topic_id=problem.topic_id,
        trials=trials,
    )


def _trials(turn: OperatorTurn, drafted: Sequence[tuple[Scenario, MaskedConversation | None]]) -> list[Trial]:
    turn.show_activity(stored("operator.trying_checks", "Trying the checks on the real conversations…"))
    roles, language = model_roles_of(turn.flow.workspace_id), turn.flow.workspace.language
    providers = roles.providers("judge")

    async def try_all() -> list[Trial]:
        async with open_judge(providers, roles.models["judge"], language) as judge:
            return [await try_checks(judge, it, source) if source else Trial.UNKNOWN for it, source in drafted]

    try:
        return turn.wait_for(try_all)
    except (CallFailed, ConfigurationError) as failure:
        text = stored("operator.no_trial", "The checks could not be tried. %(cause)s", cause=failure.reason)
        turn.add_message(Notice(text=text, is_problem=True))
        return [Trial.UNKNOWN] * len(drafted)


def draft_article(turn: OperatorTurn, problem: Problem) -> ArticleDraft:
    if not (answered := answered_conversations(turn, problem)):
        raise UserError(
            stored(
                "operator.no_teammate_answer",
                "No teammate answered a customer in this topic, so there is nothing to write an article from.",
            )
        )
    return write_article(turn, problem, answered)


def fix_topic(turn: OperatorTurn, problem: Problem) -> Card:
    """Proposes an edit to verify on the topic's tests. If it has none, they are proposed first."""
    require_built_in(turn.config)
    if (evaluation_id := topic_evaluation_id(turn, problem)) is None:
        if any(
            isinstance(it.content, SimulationProposal) and it.content.topic_id and it.is_open for it in turn.earlier
        ):
            raise UserError(stored("operator.save_tests_first", "Save the tests above, and the fix will follow."))
        text = stored("operator.tests_first", "A fix is proved by tests. Save these, and the fix will follow.")
        turn.add_message(Notice(text=text))
        return propose_topic_tests(turn, problem)
    place = PageContext(evaluation_id=evaluation_id)
    if article := take_open_article(turn):
        return article_fix(article, place)
    turn.show_activity(stored("operator.fixing", "Writing a fix…"))
    failures = [
        CaseSummary(
            number, {"ending": it.ending, "failed": list(it.faults)}, it.transcript, labels_used(it.transcript), []
        )
        for number, it in enumerate(_examples(turn, problem), 1)
    ]
    return write_edit(turn, place, failures).changed(cases=[])


def _examples(turn: OperatorTurn, problem: Problem) -> list[MaskedConversation]:
    if conversations := read_conversations(turn, problem.examples):
        return conversations
    raise UserError(stored("operator.no_examples", "This topic has no conversation to learn from."))
