"""The API's routes for experiments."""

from typing import Any

from django.db import transaction
from ninja import Query, Router, Status

from evalsite.api.errors import with_errors
from evalsite.api.idempotency import claim_key
from evalsite.api.parameters import KEY, ApiRequest, ListPage, Paging, Scope
from evalsite.experiments.actions import end
from evalsite.experiments.models import Experiment
from evalsite.operations.experiment_schemas import ExperimentReport, ExperimentRequest, ExperimentState
from evalsite.operations.experiments import LocalExperiments, experiment_report, experiment_state
from evalsite.workspaces.access import get_or_404

experiments_api = Router(tags=["Experiments"])
REPORT = with_errors({200: ExperimentReport})


@experiments_api.post("/experiments", response=with_errors({201: ExperimentReport, 200: ExperimentReport}))
def start_experiment(request: ApiRequest, wanted: ExperimentRequest, scope: Query[Scope], key: str | None = KEY) -> Any:
    """Plays each variant on the same simulations, and returns at once. Poll until `is_running` is false."""
    backend = LocalExperiments(request.auth, scope.workspace)
    if not key:
        return Status(201, backend.start_experiment(wanted))
    with transaction.atomic():
        kept, is_new = claim_key(request.auth, key, [backend.find.workspace().pk, wanted.brief()])
        if not is_new:
            earlier = Experiment.objects.filter(variants__run__in=kept.run_ids).first()
            return Status(200, backend.experiment(earlier.pk if earlier else 0))
        report = backend.start_experiment(wanted)
        kept.run_ids = [variant.run for variant in report.variants]
        kept.save()
    return Status(201, report)


@experiments_api.get("/experiments", response=with_errors({200: ListPage[ExperimentState]}))
def list_experiments(request: ApiRequest, scope: Query[Scope], paging: Query[Paging], flow: str | None = None) -> Any:
    find = scope.backend(request).find
    rows = Experiment.objects.filter(flow__in=find.flows() if flow is None else [find.flow(flow)])
    rows = rows.select_related("flow", "evaluation").prefetch_related("variants")
    return paging.page(rows, lambda found: list(map(experiment_state, found)))


@experiments_api.get("/experiments/{experiment}", response=REPORT)
def read_experiment(request: ApiRequest, experiment: int, scope: Query[Scope]) -> ExperimentReport:
    """Each variant's figures so far and, once it has ended, the answer. It is what `evalsite experiment` prints."""
    return experiment_report(get_or_404(Experiment, request.auth, experiment))


@experiments_api.post("/experiments/{experiment}/cancel", response=REPORT)
def cancel_experiment(request: ApiRequest, experiment: int, scope: Query[Scope]) -> ExperimentReport:
    """Cancels every variant. The cases that had finished are kept and compared."""
    end.cancel_experiment(request.auth, found := get_or_404(Experiment, request.auth, experiment))
    return experiment_report(found)
