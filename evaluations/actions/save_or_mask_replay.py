"""Saves a real reply as a simulation, and masks it further. It outlives retention, so it is always masked."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.db import transaction
from django.db.models import Q
from django.utils.translation import gettext as _

from evalsite.core.errors import UserError
from evalsite.core.stored_messages import StoredMessage, verbatim
from evalsite.core.text import words
from evalsite.core.validation_errors import UserErrorAt
from evalsite.flows.models import Flow
from evalsite.flows.transcript import Activity, ConnectorCall, Message, TranscriptEntry, visible_messages
from evalsite.inbox.importers.read_labels import without_ratings
from evalsite.inbox.masking import Masker
from evalsite.inbox.masking.online_ids import EMAIL
from evalsite.inbox.masking.stand_ins import STAND_IN_WORDS
from evalsite.inbox.models import Conversation, Inbox
from evalsite.inbox.recorded import without_notes
from evalsite.workspaces.access import Actor, Level, require_access
from evaluations.actions.edit_evaluation import add_simulation, lock_evaluation
from evaluations.models import Case, Evaluation, Grade, Simulation
from evaluations.replay_masking import mask_played, masked_scenario, masker_for
from simulations.from_conversation import replay_of, replayable
from simulations.scenario import Scenario

SHARED_WORDS = 0.8


@dataclass(frozen=True)
class ReplayPreview:
    scenario: Scenario
    # Each personal detail, with its stand-in.
    replaced: dict[str, str]
    # The texts that the user asked to hide and that were not found.
    unmatched: list[str]

    def require_matches(self) -> None:
        if self.unmatched:
            reason = _("No match was found for “%(text)s”.") % {"text": "”, “".join(self.unmatched)}
            raise UserErrorAt(["also_hide"], reason)


def prepare_replay(
    conversation: Conversation, place: int, should: str = "", also_hide: Sequence[str] = ()
) -> ReplayPreview:
    """Build the masked scenario for the reply at index `place` of the conversation's transcript."""
    if conversation.recorded is None:
        raise UserError(_("This conversation has been erased."))
    transcript, customer = conversation.transcript(Inbox.of(conversation.flow).rules()), conversation.recorded.customer
    # The masker reads the whole transcript, since a name given late may also appear earlier.
    masker = Masker(transcript, customer, config := conversation.flow.draft.config, also_hide)
    turn = replayable(transcript).get(place, range(0))
    kept = [_what_a_replay_keeps(entry) for entry in transcript[: turn.stop]]
    attributes = without_ratings(without_notes(customer.attributes))
    scenario = replay_of(masker.transcript(kept), place, masker.value(attributes), config, masker.check(should))
    return ReplayPreview(scenario, masker.replaced, masker.unmatched)


def _what_a_replay_keeps(entry: TranscriptEntry) -> TranscriptEntry:
    """Replace an entry that a replay omits with an empty one, so that indexes stay and its details are not listed."""
    if isinstance(entry, Message) and entry.role != "note":
        return entry.changed(author="")
    return entry if isinstance(entry, ConnectorCall) else Activity(text="")


@transaction.atomic
def save_replay(
    actor: Actor,
    conversation: Conversation,
    place: int,
    evaluation: Evaluation,
    should: str = "",
    also_hide: Sequence[str] = (),
) -> Simulation:
    require_access(actor, Level.EDIT, conversation)
    if evaluation.flow_id != conversation.flow_id:
        raise UserError(_("That evaluation belongs to another flow."))
    if (external := conversation.flow.draft.config.external) and external.replay_problem:
        raise UserError(external.replay_problem)
    replay = prepare_replay(conversation, place, should, also_hide)
    replay.require_matches()
    simulation = add_simulation(actor, evaluation, replay.scenario)
    simulation.conversation = conversation
    simulation.save(update_fields=["conversation"])
    return simulation


@transaction.atomic
def save_replays(
    actor: Actor, conversations: Sequence[Conversation], evaluation: Evaluation, reply: str, should: str = ""
) -> list[Simulation]:
    """Save the "first" or "last" reply of each conversation that has one, unless the evaluation has that replay."""
    lock_evaluation(evaluation)
    rules, saved = Inbox.of(evaluation.flow).rules(), []
    earlier = evaluation.simulations.filter(conversation__in=conversations)
    known = {(item.conversation_id, len(item.scenario.history)) for item in earlier}
    for conversation in conversations:
        if places := replayable(conversation.transcript(rules)):
            place = min(places) if reply == "first" else max(places)
            if not known or (conversation.pk, len(prepare_replay(conversation, place).scenario.history)) not in known:
                saved.append(save_replay(actor, conversation, place, evaluation, should))
    if not saved:
        raise UserError(_("None of these has a reply of the AI agent that this evaluation does not replay already."))
    return saved


def replays_of(conversation: Conversation) -> list[Simulation]:
    return replays_of_each(conversation.flow, [conversation])


def replays_of_each(flow: Flow, conversations: Sequence[Conversation]) -> list[Simulation]:
    """Find the conversations' replays. Copied, imported and older ones have no link, and are matched by their words."""
    rules = Inbox.of(flow).rules()
    said = [[message.wording for message in visible_messages(each.transcript(rules))] for each in conversations]
    in_flow = Simulation.objects.filter(evaluation__flow=flow)
    candidates = in_flow.filter(Q(conversation__in=conversations) | Q(conversation=None))
    found = candidates.select_related("evaluation").order_by("pk").iterator(chunk_size=100)
    replays = (item for item in found if item.conversation_id or item.scenario.original)
    return [item for item in replays if item.conversation_id or any(_retells(item.scenario, each) for each in said)]


def _retells(scenario: Scenario, said: list[str]) -> bool:
    """Whether nearly all the scenario's words, apart from stand-ins, are in the conversation's matching messages."""
    turns = [_without_stand_ins(turn.text) for turn in [*scenario.history, *scenario.original] if turn.role != "event"]
    real = [set(words(text)) for text in said if text.strip()]
    if not scenario.original or len(turns) > len(real):
        return False
    shared = sum(len(turn & message) for turn, message in zip(turns, real, strict=False))
    return shared > SHARED_WORDS * sum(map(len, turns))


def _without_stand_ins(text: str) -> set[str]:
    return {word for word in words(EMAIL.sub(" ", text)) if word.isalpha()} - STAND_IN_WORDS


def masked_further(simulation: Simulation, also_hide: Sequence[str]) -> ReplayPreview:
    """Preview the masking. Existing stand-ins are kept, and every other detail found or listed gets one."""
    masker = masker_for(simulation.scenario, simulation.evaluation.flow.draft.config, also_hide)
    return ReplayPreview(masked_scenario(simulation.scenario, masker), masker.replaced, masker.unmatched)


@transaction.atomic
def mask_replay(actor: Actor, simulation: Simulation, also_hide: Sequence[str]) -> None:
    """Mask the replay and its cases. It keeps its fingerprint, so its results can still be compared."""
    require_access(actor, Level.EDIT, simulation)
    lock_evaluation(simulation.evaluation)
    current = Simulation.objects.select_for_update().filter(pk=simulation.pk).first()
    if current is None:
        raise UserError(_("This replay has been deleted."))
    cases = Case.objects.filter(simulation_key=current.key)
    if cases.filter(status__in=Case.UNFINISHED).exists():
        raise UserError(_("This replay is being run. Let the run finish, then mask it."))
    masker = masker_for(current.scenario, current.evaluation.flow.draft.config, also_hide)
    replay = ReplayPreview(masked_scenario(current.scenario, masker), masker.replaced, masker.unmatched)
    replay.require_matches()
    current.scenario = replay.scenario
    current.save(update_fields=["scenario", "updated_at"])
    for case in cases.iterator(chunk_size=50):
        _mask_case(case, masker)


def _mask_case(case: Case, masker: Masker) -> None:
    def masked_reason(reason: StoredMessage) -> StoredMessage:
        return reason if (text := masker.check(str(reason))) == str(reason) else verbatim(text)

    if case.scenario:
        case.scenario = masked_scenario(case.scenario, masker)
        case.title = case.scenario.display_title
    mask_played(case, masker)
    case.failure, case.error = (reason and masked_reason(reason) for reason in (case.failure, case.error))
    case.save(update_fields=["scenario", "title", "title_key", "transcript", "final_records", "failure", "error"])
    for grade in Grade.objects.filter(case=case):
        grade.name, grade.reason = masked_reason(grade.name), masked_reason(grade.reason)
        grade.save(update_fields=["name", "reason"])
