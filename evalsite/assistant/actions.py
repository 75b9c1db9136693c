"""What a user does with threads and cards. Only these functions save, run or apply, and no tool can call them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.db.models import Min, QuerySet
from django.db.models.functions import Now
from django.dispatch import Signal
from django.http import Http404
from django.utils.translation import get_language
from django.utils.translation import gettext as _

from evalsite.assistant.contents import (
    ArticleDraft,
    Card,
    Fix,
    Notice,
    OperatorQuestion,
    OperatorToolCall,
    PageContext,
    RunOffer,
    SimulationProposal,
    explain_question,
    problem_question,
)
from evalsite.assistant.flow_parts import FlowEdit
from evalsite.assistant.models import Thread, ThreadMessage, flows_with_operator
from evalsite.assistant.titles import with_distinct_titles
from evalsite.assistant.verification import VerificationPlan, require_current, start_verification
from evalsite.assistant.verification_results import verification_of
from evalsite.core.errors import UserError
from evalsite.core.frozen_models import fingerprint
from evalsite.core.stored_messages import StoredMessage, stored
from evalsite.core.text import one_line
from evalsite.flows.actions import edit_draft
from evalsite.flows.models import Flow
from evalsite.jobs.models import NO_LEASE
from evalsite.workspaces.access import Level, require_access
from evalsite.workspaces.models import User
from evaluations.actions.edit_evaluation import EvaluationSettings, add_simulations, create_evaluation, lock_evaluation
from evaluations.actions.start_run import cases_in_a_run, start_run
from evaluations.models import Evaluation
from usage.spending_cap import require_under_cap

C = TypeVar("C", bound=Card)
ProposalChange = Callable[[SimulationProposal], SimulationProposal]
ArticleChange = Callable[[ArticleDraft], ArticleDraft]
# Both are sent inside the approval's transaction, with the `flow`, the `topic_id`, and the `simulations` or `change`.
topic_tests_saved, topic_fix_applied = Signal(), Signal()
ERASED = stored(
    "operator.thread_erased",
    "The Operator read a conversation here that has since been erased, so what followed is erased too.",
)


def require_operator(user: User, flow: Flow) -> None:
    require_access(user, Level.READ, flow)
    if not flows_with_operator(user).filter(pk=flow.pk).exists():
        raise PermissionDenied


def require_own(user: User, thread: Thread) -> None:
    """Raises Http404 for anyone else's thread, even to a superuser: its tools act with its owner's rights."""
    if thread.user_id != user.pk:
        raise Http404
    require_access(user, Level.READ, thread)


@transaction.atomic
def start_thread(user: User, flow: Flow, question: OperatorQuestion) -> Thread:
    require_operator(user, flow)
    thread = flow.threads.create(user=user, title=one_line(str(question.text), 120))
    ask(user, thread, question)
    return thread


@transaction.atomic
def ask(user: User, thread: Thread, question: OperatorQuestion) -> None:
    require_own(user, thread)
    require_under_cap(thread.flow.workspace, "operator")
    idle = Thread.objects.filter(pk=thread.pk, is_answering=False)
    if not idle.update(is_answering=True, language=get_language(), asked_at=Now(), **NO_LEASE):
        raise UserError(_("The Operator is still working. Wait for it, or stop it."))
    thread.messages.create(content=question)
    thread.enqueue()


def stop(user: User, thread: Thread) -> None:
    require_own(user, thread)
    end_turn(thread, Thread.objects.filter(pk=thread.pk), Notice(text=stored("operator.stopped", "Stopped.")))


@transaction.atomic
def end_turn(thread: Thread, row: QuerySet[Thread], notice: Notice | None) -> None:
    """Ends the answer in progress and revokes its worker's lease, if `row` still selects the thread."""
    if row.filter(is_answering=True).update(is_answering=False, activity=None, **NO_LEASE) and notice:
        thread.messages.create(content=notice)


def problem(text: StoredMessage) -> Notice:
    return Notice(text=text, is_problem=True)


def delete_thread(user: User, thread: Thread) -> None:
    require_own(user, thread)
    thread.delete()


def forget_conversations(ids: Sequence[int], **_signal: Any) -> None:
    """Deletes the message that read an erased conversation and all later ones, since they may repeat its text."""
    readings = ThreadMessage.objects.filter(conversations__in=ids).order_by().values_list("thread").annotate(Min("pk"))
    for thread_id, first in readings:
        later = ThreadMessage.objects.filter(thread=thread_id, pk__gte=first)
        # An approval locks its card before the thread, so the other order could deadlock.
        list(later.select_for_update().values_list("pk"))
        Thread.objects.filter(pk=thread_id).update(is_answering=False, activity=None, **NO_LEASE)
        later.delete()
        ThreadMessage.objects.create(thread_id=thread_id, content=Notice(text=ERASED))


class OutdatedCard(UserError):
    """The card has changed since the user's page showed it."""


def approval_token(message: ThreadMessage) -> str:
    """A hash of the card's content and cost. An approval sends it back, and is refused if either has changed."""
    card, terms = message.content, []
    if isinstance(card, RunOffer | Fix) and (evaluation := message.thread.evaluation_at(card.place)):
        config = message.thread.flow.draft.config
        cases = VerificationPlan(evaluation, config).cases if isinstance(card, Fix) else cases_in_a_run(evaluation)
        terms = [cases, bool(config.external), list(config.real_endpoints)]
    return fingerprint([message.pk, card.brief(), terms])


@contextmanager
def _locked_card(
    user: User, message: ThreadMessage, kind: type[C], token: str | None, state: str = ThreadMessage.State.OPEN
) -> Iterator[C]:
    """Locks and rereads the card, and saves it after the block. A double click or a second tab acts only once."""
    require_own(user, message.thread)
    with transaction.atomic():
        current = ThreadMessage.objects.select_for_update().filter(pk=message.pk, state=state).first()
        if current is None or not isinstance(current.content, kind):
            raise OutdatedCard(_("This card has been dealt with already."))
        if token is not None and token != approval_token(current):
            raise OutdatedCard(_("This card has changed since you saw it, so nothing was done. Look at it again."))
        message.content = current.content
        yield current.content
        message.save(update_fields=["content", "state"])


def change_proposal(user: User, message: ThreadMessage, token: str, change: ProposalChange) -> None:
    with _locked_card(user, message, SimulationProposal, token) as proposal:
        message.content = change(proposal)


def save_proposal(user: User, message: ThreadMessage, token: str, change: ProposalChange) -> None:
    """Saves the ticked simulations in an evaluation. `change` applies the choices made on the card."""
    with _locked_card(user, message, SimulationProposal, token) as current:
        proposal = change(current)
        if not proposal.kept:
            raise UserError(_("Tick at least one simulation."))
        if proposal.place.evaluation_id is None:
            evaluation = create_evaluation(user, message.thread.flow, EvaluationSettings(proposal.name))
        else:
            evaluation = lock_evaluation(_evaluation_at(message.thread, proposal.place))
        existing = [simulation.scenario for simulation in evaluation.simulations.all()]
        saved = add_simulations(user, evaluation, with_distinct_titles(proposal.kept, existing))
        message.content = proposal.changed(place=PageContext(evaluation_id=evaluation.pk))
        message.state = ThreadMessage.State.APPROVED
        if proposal.topic_id:
            topic_tests_saved.send(Thread, flow=evaluation.flow, topic_id=proposal.topic_id, simulations=saved)
        pressed = _latest_topic_question(message.thread) if proposal.topic_id else None
        if pressed and pressed.button and pressed.button.tool == "fix_topic":
            # The tests are saved even if the Operator is busy, or at the spending cap.
            with suppress(UserError):
                return ask(user, message.thread, pressed)
        _offer_a_run(message.thread, evaluation)
    return None


def change_article(user: User, message: ThreadMessage, token: str, change: ArticleChange) -> None:
    with _locked_card(user, message, ArticleDraft, token) as article:
        message.content = change(article)


def add_article(user: User, message: ThreadMessage, token: str, change: ArticleChange) -> None:
    """Adds the article to the draft, without a verification. `change` applies the edits made on the card."""
    with _locked_card(user, message, ArticleDraft, token) as current:
        message.content = article = change(current)
        _change_draft(user, message, article.addition, article.topic_id)


def ask_to_fix_topic(user: User, thread: Thread) -> None:
    if not (latest := _latest_topic_question(thread)) or latest.problem is None:
        raise UserError(stored("operator.no_topic", "Start this from a topic's page."))
    ask(user, thread, problem_question("fix_topic", latest.problem))


def _latest_topic_question(thread: Thread) -> OperatorQuestion | None:
    contents = (message.content for message in thread.messages.reverse())
    return next((it for it in contents if isinstance(it, OperatorQuestion) and it.problem), None)


def _change_draft(user: User, message: ThreadMessage, change: FlowEdit, topic_id: int | None) -> None:
    edit_draft(user, message.thread.flow, change.applied_to)
    message.state = ThreadMessage.State.APPROVED
    if topic_id:
        topic_fix_applied.send(Thread, flow=message.thread.flow, topic_id=topic_id, change=change)


def start_offered_run(user: User, message: ThreadMessage, token: str) -> None:
    with _locked_card(user, message, RunOffer, token) as offer:
        run = start_run(user, _evaluation_at(message.thread, offer.place))
        message.content = offer.changed(place=offer.place.changed(run_id=run.pk))
        message.state = ThreadMessage.State.APPROVED


def explain_once(user: User, message: ThreadMessage) -> None:
    """Asks the Operator to explain the run that this card started, unless it has been asked already."""
    with _locked_card(user, message, RunOffer, None, ThreadMessage.State.APPROVED) as offer:
        if not offer.is_explained and (run := message.thread.run_with(offer.place.run_id)):
            ask(user, message.thread, explain_question(run))
            message.content = offer.changed(is_explained=True)


def verify_fix(user: User, message: ThreadMessage, token: str) -> None:
    with _locked_card(user, message, Fix, token) as fix:
        if (verification := verification_of(message.thread, fix)) and verification.is_running:
            raise UserError(_("The verification is still running."))
        message.content = start_verification(user, _evaluation_at(message.thread, fix.place), fix)


def apply_fix(user: User, message: ThreadMessage, token: str) -> None:
    with _locked_card(user, message, Fix, token) as fix:
        verification = verification_of(message.thread, fix)
        if not (verification and verification.is_conclusive):
            raise UserError(_("A fix can be applied only after a verification has shown what it does."))
        require_current(verification, fix)
        _change_draft(user, message, fix.change, fix.topic_id)
        _offer_a_run(message.thread, verification.after.evaluation)


def dismiss(user: User, message: ThreadMessage) -> None:
    _move(user, message, ThreadMessage.State.OPEN, ThreadMessage.State.DISMISSED)


def bring_back(user: User, message: ThreadMessage) -> None:
    _move(user, message, ThreadMessage.State.DISMISSED, ThreadMessage.State.OPEN)


def _move(user: User, message: ThreadMessage, old: str, new: str) -> None:
    require_own(user, message.thread)
    if not ThreadMessage.objects.filter(pk=message.pk, state=old).update(state=new):
        raise OutdatedCard(_("This card has been dealt with already."))


def _evaluation_at(thread: Thread, place: PageContext) -> Evaluation:
    if evaluation := thread.evaluation_at(place):
        return evaluation
    raise UserError(_("This evaluation has been deleted."))


def _offer_a_run(thread: Thread, evaluation: Evaluation) -> None:
    call = OperatorToolCall(tool="run_evaluation", arguments={"evaluation": evaluation.name})
    thread.messages.create(content=RunOffer(place=PageContext(evaluation_id=evaluation.pk)), call=call)
