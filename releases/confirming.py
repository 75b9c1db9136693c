"""Playing a change again, to tell it from chance."""

from django.db import transaction

from evaluations.editing import lock
from evaluations.freezing import can_be_played, settings_for
from evaluations.models import Run
from evaluations.start import planned_in, start_planned
from records.phrases import Phrase, Refusal
from records.phrases import phrase as _
from releases.changes import CONFIRMING_TRIALS
from releases.checking import require_room
from releases.comparison import Comparison, compare_runs
from releases.findings import Findings
from releases.models import Confirmation, ReleaseCheck
from workspaces.access import Actor, Level, require


def cases_to_confirm(comparison: Comparison) -> int:
    return 2 * CONFIRMING_TRIALS * len(comparison.unconfirmed)


def obstacle_to_confirming(comparison: Comparison) -> Phrase | None:
    runs = (comparison.old, comparison.new)
    if any(run.is_evaluating for run in runs) or comparison.is_confirming:
        return _("Wait until the runs have ended.")
    if not comparison.unconfirmed:
        return _("No change is unconfirmed.")
    if any(run.settings.is_live for run in runs):
        return _("Real conversations cannot be played again.")
    if any(run.settings.is_external or not can_be_played(run.snapshot) for run in runs):
        return _("The agent cannot be played again as it was then. Run with repeats to tell a change from chance.")
    return None


@transaction.atomic
def confirm(actor: Actor, old: Run, new: Run) -> Confirmation:
    """Each side keeps its own agent. The customer, the judge and the criteria are the same for both."""
    require(actor, Level.READ, old)
    require(actor, Level.EDIT, new)
    evaluation = lock(new.evaluation)
    comparison = compare_runs(old, new)
    if obstacle := obstacle_to_confirming(comparison):
        raise Refusal(obstacle)
    require_room(evaluation.flow, cases_to_confirm(comparison))
    keys = {row.key for row in comparison.unconfirmed}
    planned = [simulation for simulation in planned_in(new) if simulation.key in keys]
    again = []
    for run in (old, new):
        today = settings_for(run.snapshot, [it.scenario for it in planned], new.standard)
        today = today.canned() if Run.Purpose.TRIAL in (old.purpose, new.purpose) else today
        providers = today.providers.copy()
        if not run.is_regrade:
            providers.pop("agent", None)
            providers |= {role: pk for role, pk in run.settings.providers.items() if role == "agent"}
        again.append(
            start_planned(
                actor,
                evaluation,
                run.snapshot,
                planned,
                new.standard,
                repeats=CONFIRMING_TRIALS,
                purpose=Run.Purpose.CONFIRM,
                settings=today.changed(agent_model=run.settings.agent_model, providers=providers),
            )
        )
    return Confirmation.objects.create(old=old, new=new, old_again=again[0], new_again=again[1])


@transaction.atomic
def confirm_check(actor: Actor, check: ReleaseCheck) -> None:
    require(actor, Level.EDIT, check)
    if not (open_ones := [comparison for comparison in Findings.of(check).comparisons if comparison.unconfirmed]):
        raise Refusal(_("No change is unconfirmed."))
    require_room(check.flow, sum(map(cases_to_confirm, open_ones)))
    for comparison in open_ones:
        confirm(actor, comparison.old, comparison.new)
