"""Plays simulations on an agent that is not the draft: an experiment's variant, a candidate, or a broken variant."""

from collections.abc import Sequence
from typing import Any

from django.db import transaction

from evalsite.flows.actions import freeze
from evalsite.flows.config import FlowConfig
from evalsite.flows.models import Draft, Flow, Snapshot
from evalsite.workspaces.access import Actor, Level, require_access
from evaluations.actions.edit_evaluation import lock_evaluation
from evaluations.actions.start_run import check_repeats, start_planned
from evaluations.models import Evaluation, Run
from evaluations.models.frozen import PlannedSimulation


@transaction.atomic
def freeze_variant(actor: Actor, flow: Flow, config: FlowConfig) -> Snapshot:
    """Returns the snapshot with this content. A new one stays out of the flow's list, and the draft is not changed."""
    require_access(actor, Level.EDIT, flow)
    list(Draft.objects.select_for_update().filter(flow=flow).values_list("pk"))
    return freeze(actor, flow, config, is_listed=False)


@transaction.atomic
def start_variant(
    actor: Actor,
    evaluation: Evaluation,
    config: FlowConfig,
    planned: Sequence[PlannedSimulation],
    purpose: Run.Purpose,
    *,
    repeats: int = 1,
    **fields: Any,
) -> Run:
    """Plays `planned` on `config`, in a run that is never a latest result or a baseline, and notifies nobody.

    `fields` go to `start_planned`. They may replace the evaluation's `scorecard_snapshot`, or today's `settings`.
    """
    assert purpose in Run.VARIANTS
    require_access(actor, Level.EDIT, evaluation)
    check_repeats(repeats)
    snapshot = freeze_variant(actor, evaluation.flow, config)
    evaluation = lock_evaluation(evaluation)
    fields = {"scorecard_snapshot": evaluation.scorecard_snapshot(), "generation": evaluation.generation} | fields
    return start_planned(actor, evaluation, snapshot, planned, repeats=repeats, purpose=purpose, **fields)
