"""Starts an experiment: one run for each variant, all of them or none."""

import uuid
from collections.abc import Sequence
from typing import Any

from django.db import transaction
from django.db.models import Max

from evalsite.experiments.models import Experiment
from evalsite.experiments.plan import ExperimentPlan, PlannedVariant
from evalsite.experiments.spec import VariantSpec
from evalsite.flows.models import Draft
from evalsite.releases.check_plan import require_quota
from evalsite.workspaces.access import Actor, Level, require_access, user_of
from evaluations.actions.edit_evaluation import lock_evaluation
from evaluations.actions.start_run import create_run, start_planned
from evaluations.actions.start_variant import freeze_variant
from evaluations.models import Evaluation, Run


@transaction.atomic
def start_experiment(
    actor: Actor, evaluation: Evaluation, specs: Sequence[VariantSpec], repeats: int = 1
) -> Experiment:
    """The first variant is the one that the others are compared with. The draft is not changed."""
    flow = evaluation.flow
    require_access(actor, Level.EDIT, flow)
    draft = Draft.objects.select_for_update().get(flow=flow).config
    plan = ExperimentPlan(lock_evaluation(evaluation), draft, specs, repeats)
    require_quota(flow, plan.cases)
    experiment = flow.experiments.create(
        evaluation=plan.evaluation,
        number=(flow.experiments.aggregate(last=Max("number"))["last"] or 0) + 1,
        draft=freeze_variant(actor, flow, draft),
        repeats=repeats,
        started_by=user_of(actor),
    )
    group = uuid.uuid4()
    for position, variant in enumerate(plan.variants):
        run = _start_run(actor, plan, variant, group)
        experiment.variants.create(position=position, name=variant.name, spec=variant.spec, run=run)
    return experiment


def _start_run(actor: Actor, plan: ExperimentPlan, variant: PlannedVariant, group: uuid.UUID) -> Run:
    evaluation = plan.evaluation
    fields: dict[str, Any] = {
        "snapshot": variant.snapshot or freeze_variant(actor, evaluation.flow, variant.config),
        "settings": variant.settings.changed(concurrency=min(it.settings.concurrency for it in plan.variants)),
        "scorecard_snapshot": plan.criteria,
        "generation": evaluation.generation,
        "repeats": plan.repeats,
        "purpose": Run.Purpose.EXPERIMENT,
        "group": group,
    }
    if plan.simulations:
        return start_planned(actor, evaluation, planned=plan.simulations, endpoint=variant.spec.endpoint, **fields)
    return create_run(actor, evaluation, cases_to_play=plan.size * plan.repeats, scenarios_written=0, **fields)
