"""The template context of each kind of message. Figures and links come from the database, never from the model."""

from typing import Any

from django.urls import reverse

from evalsite.assistant.actions import approval_token
from evalsite.assistant.case_summaries import FAILING, failures_in
from evalsite.assistant.contents import ArticleDraft, Cause, Explanation, Fix, RunOffer, SimulationProposal
from evalsite.assistant.flow_parts import PartReference, find_flow_part
from evalsite.assistant.forms import ArticleDraftForm, ProposalForm
from evalsite.assistant.models import ThreadMessage
from evalsite.assistant.verification import VerificationPlan
from evalsite.assistant.verification_results import verification_of
from evalsite.core.errors import UserError
from evalsite.flows.forms.settings import real_effects_warning
from evalsite.flows.models import Flow
from evalsite.knowledge.articles import article_id
from evalsite.releases.significance import MOST_CASES_PER_SIMULATION
from evalsite.workspaces.access import Level, has_access
from evaluations.actions.start_run import cases_in_a_run
from evaluations.models import Case, Grade, Run
from evaluations.report import summary
from evaluations.results import counts_of
from simulations.check_validation import warnings_for
from simulations.checks.kinds import all_labels

MOST_ROWS = 50
Context = dict[str, Any]


def message_context(message: ThreadMessage) -> Context:
    card = message.content
    context = {"message": message, "card": card, "template": f"assistant/cards/{card.kind}.html"}
    match card:
        case SimulationProposal():
            context |= _proposal(message, card)
        case ArticleDraft():
            context |= _article(message, card)
        case RunOffer():
            context |= _run(message, card)
        case Explanation():
            context |= _explanation(message, card)
        case Fix():
            context |= _fix(message, card)
        case _:
            return context
    return context | {"is_card": True, "token": approval_token(message) if message.is_open else ""}


def card_form(data: Any, message: ThreadMessage) -> ProposalForm | ArticleDraftForm | None:
    card, prefix = message.content, f"draft{message.pk}"
    if isinstance(card, SimulationProposal):
        return ProposalForm(data, message.thread.flow, card, prefix)
    return ArticleDraftForm(data, card, prefix) if isinstance(card, ArticleDraft) else None


def _article(message: ThreadMessage, article: ArticleDraft) -> Context:
    flow = message.thread.flow
    link = "" if message.is_open else link_to(flow, article.addition.part)
    return {"form": card_form(None, message), "is_external": bool(flow.draft.config.external), "link": link}


def _proposal(message: ThreadMessage, proposal: SimulationProposal) -> Context:
    if not message.is_open:
        return {"evaluation": message.thread.evaluation_at(proposal.place)}
    config = message.thread.flow.draft.config
    rows = [
        (scenario, all_labels(scenario), warnings_for(scenario, config), proposal.trials.get(number))
        for number, scenario in enumerate(proposal.scenarios, 1)
    ]
    return {"form": card_form(None, message), "rows": rows}


def _run(message: ThreadMessage, offer: RunOffer) -> Context:
    evaluation, run = message.thread.evaluation_at(offer.place), message.thread.run_with(offer.place.run_id)
    if evaluation is None:
        return {}
    if run is None:
        warning = "" if evaluation.sampling else real_effects_warning(message.thread.flow.draft.config)
        return {"evaluation": evaluation, "cases": cases_in_a_run(evaluation), "warning": warning}
    cases = list(run.cases.defer(*Case.BULKY, "tokens"))
    if not run.is_evaluating:
        cases.sort(key=lambda case: case.display_status not in FAILING)
    listed = run.cases.filter(pk__in=[case.pk for case in cases[:MOST_ROWS]]).defer(*Case.BULKY)
    checks = {case.pk: case.finished_grades(Grade.Kind.CHECK) for case in listed.prefetch_related("grades")}
    return _result(run) | {
        "evaluation": evaluation,
        "rows": [(case, checks[case.pk]) for case in cases[:MOST_ROWS]],
        "unlisted": len(cases[MOST_ROWS:]),
        "is_live": run.is_evaluating,
        "has_failures": not run.is_evaluating and bool(failures_in(run)),
    }


def _result(run: Run) -> Context:
    counts = counts_of(run)
    return {"run": run, "counts": counts, "summary": summary(run.status, counts, run.pass_mark)}


def _explanation(message: ThreadMessage, explanation: Explanation) -> Context:
    thread = message.thread
    if (run := thread.run_with(explanation.place.run_id)) is None:
        return {}
    cases = {case.position: case for case in run.cases.defer(*Case.BULKY)}
    simulations = {item.key: item for item in run.evaluation.simulations.defer("scenario")}

    def row(cause: Cause) -> Context:
        members = [cases[position] for position in cause.cases]
        link = cause.part and (link_to(thread.flow, cause.part) or run.snapshot.get_absolute_url())
        return {"cause": cause, "link": link, "cases": [(it, simulations.get(it.simulation_key)) for it in members]}

    can_edit = has_access(thread.user, Level.EDIT, thread.flow)
    can_fix = can_edit and not (run.settings.is_live or thread.flow.draft.config.external)
    return _result(run) | {"rows": list(map(row, explanation.causes)), "can_edit": can_edit, "can_fix": can_fix}


def _fix(message: ThreadMessage, fix: Fix) -> Context:
    flow = message.thread.flow
    evaluation, verification, config = (
        message.thread.evaluation_at(fix.place),
        verification_of(message.thread, fix),
        flow.draft.config,
    )
    context: Context = {"evaluation": evaluation, "verification": verification, "link": link_to(flow, fix.change.part)}
    if verification and verification.is_running:
        runs = [
            run
            for pair in verification.pairs
            for run in [*[pair.before] * pair.before.is_evaluating, pair.after, *pair.comparison.confirmation_runs]
        ]
        playing = [counts_of(run) for run in runs]
        context |= {"is_live": True, "done": sum(it.done for it in playing), "total": sum(it.total for it in playing)}
    if not (message.is_open and evaluation):
        return context
    try:
        fix.change.applied_to(config)
    except UserError as refusal:
        return context | {"obstacle": refusal.reason}
    plan = VerificationPlan(evaluation, config)
    outdated = plan.change_since(verification, fix) if verification and not verification.is_running else None
    left_out = ", ".join(it.name for it in plan.left_out)
    return context | {
        "plan": plan,
        "left_out": left_out,
        "outdated": outdated,
        "most_cases_each": MOST_CASES_PER_SIMULATION,
    }


def link_to(flow: Flow, part: PartReference) -> str:
    """The URL of the flow part, or an empty string if the draft no longer has it."""
    if part.section == "articles":
        part = part.changed(part_id=article_id(part.name))
    if find_flow_part(flow.draft.config, part) is None:
        return ""
    if part.section == "instructions":
        return reverse("flow_section", args=[flow.pk, part.section])
    return reverse("part", args=[flow.pk, part.section, part.part_id])
