"""Keeping a real reply as a simulation. It is kept for good, so it is masked whatever the workspace's setting."""

from collections.abc import Sequence
from dataclasses import dataclass

from evaluations.editing import add_simulation
from evaluations.models import Evaluation, Simulation
from inbox.masking import Masker
from inbox.models import Conversation, Inbox
from records.phrases import Refusal
from records.phrases import phrase as _
from simulations.replay import replay_of, replayable
from simulations.scenario import Scenario
from workspaces.access import Actor, Level, require


@dataclass(frozen=True)
class Replay:
    scenario: Scenario
    # Each personal detail, with its stand-in.
    replaced: dict[str, str]


def prepare_replay(conversation: Conversation, place: int, should: str = "", also_hide: Sequence[str] = ()) -> Replay:
    """`place` is the reply's index in the conversation's transcript."""
    if conversation.recorded is None:
        raise Refusal(_("This conversation has been erased."))
    transcript, customer = conversation.transcript(Inbox.of(conversation.flow).rules()), conversation.recorded.customer
    # A name that is given later is masked where it comes up earlier.
    masker = Masker(transcript, customer, conversation.flow.draft.config, also_hide)
    turn = replayable(transcript).get(place, range(0))
    kept = [entry if entry.role != "note" else entry.changed(text="") for entry in transcript[: turn.stop]]
    scenario = replay_of(masker.transcript(kept), place, masker.value(customer.attributes), masker.text(should))
    return Replay(scenario, masker.replaced)


def save_replay(
    actor: Actor,
    conversation: Conversation,
    place: int,
    evaluation: Evaluation,
    should: str = "",
    also_hide: Sequence[str] = (),
) -> Simulation:
    require(actor, Level.EDIT, conversation)
    if evaluation.flow_id != conversation.flow_id:
        raise Refusal(_("That evaluation belongs to another flow."))
    if (external := conversation.flow.draft.config.external) and external.obstacle_to_replays:
        raise Refusal(external.obstacle_to_replays)
    return add_simulation(actor, evaluation, prepare_replay(conversation, place, should, also_hide).scenario)
