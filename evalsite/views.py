from django.db.models import Count, Max, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from evaluations.models import Evaluation, Run
from evaluations.results import counts_by_run
from flows.models import Flow
from workspaces.access import accessible
from workspaces.requests import Request

RECENT_RUNS = 8


def home(request: Request) -> HttpResponse:
    user = request.user
    flows = accessible(Flow, user).filter(workspace=request.workspace)
    evaluations = accessible(Evaluation, user).filter(flow__workspace=request.workspace)
    full_runs = Run.objects.filter(evaluation__in=evaluations, purpose=Run.Purpose.FULL)
    runs = list(full_runs.select_related("evaluation")[:RECENT_RUNS])
    counts = counts_by_run([run.pk for run in runs])
    context = {
        "nav": "home",
        "flows": flows.annotate(
            evaluation_count=Count("evaluations", filter=~Q(evaluations__source=Evaluation.Source.MONITOR)),
            published_number=Max("published__number"),
        ).order_by("name"),
        "shared_alone": evaluations.exclude(flow__in=flows).order_by("name"),
        "runs": [(run, counts[run.pk]) for run in runs],
    }
    return render(request, "home.html", context)


def expired_form(request: HttpRequest, reason: str = "") -> HttpResponse:
    return render(request, "errors/expired_form.html", status=403)
