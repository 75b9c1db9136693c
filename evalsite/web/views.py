"""The home page, the page for a refused CSRF token, and the health page with its /healthz endpoints."""

from django.contrib.auth.decorators import login_not_required
from django.core.exceptions import PermissionDenied
from django.db import Error as DatabaseError
from django.db import connection
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django_q.models import OrmQ

from evalsite.flows.models import Flow
from evalsite.jobs.models import UNATTENDED_AFTER
from evalsite.processes.heartbeat import recent_clusters
from evalsite.web import unsaved_forms
from evalsite.web.agent_rows import agent_rows
from evalsite.web.middleware import needs_sign_in
from evalsite.workspaces.access import accessible
from evalsite.workspaces.models import Workspace
from evalsite.workspaces.view_helpers import WebRequest
from evaluations.models import Evaluation, Run
from evaluations.results import counts_by_run

RECENT_RUNS = 8


def home(request: WebRequest) -> HttpResponse:
    user = request.user
    flows = accessible(Flow, user).filter(workspace=request.workspace)
    evaluations = accessible(Evaluation, user).filter(flow__workspace=request.workspace)
    full_runs = Run.objects.filter(evaluation__in=evaluations, purpose=Run.Purpose.FULL)
    runs = list(full_runs.select_related("evaluation__flow")[:RECENT_RUNS])
    counts = counts_by_run([run.pk for run in runs])
    context = {
        "nav": "home",
        "agents": agent_rows(user, flows),
        "readable_flows": set(flows.values_list("pk", flat=True)),
        "shared_alone": evaluations.exclude(flow__in=flows).order_by("name"),
        "runs": [(run, counts[run.pk]) for run in runs],
    }
    return render(request, "home.html", context)


def expired_form(request: WebRequest, reason: str = "") -> HttpResponse:
    """Answers a POST whose CSRF token is refused, as it is after any new sign-in."""
    if not request.user.is_authenticated:
        if needs_sign_in(request) and (request.htmx or unsaved_forms.UnsavedForm.posted_in(request)):
            # PageMiddleware takes it from here, as it does for any other request that is signed out.
            return redirect("login")
    elif shown := unsaved_forms.show_again(request, "expired", 403):
        return shown
    response = render(request, "errors/expired_form.html", status=403)
    if request.htmx and request.user.is_authenticated:
        if token := unsaved_forms.new_token_for(request):
            response["X-New-Form-Token"] = token
        elif unsaved_forms.is_from_another_user(request):
            response["X-Other-User"] = "1"
    return response


class Health:
    def __init__(self) -> None:
        self.clusters = list(recent_clusters())
        self.has_workers = any(getattr(cluster, "is_running", False) for cluster in self.clusters)
        self.oldest_waiting = Run.claimable().select_related("evaluation").order_by("lease_until").first()
        self.is_waiting_too_long = Run.claimable(UNATTENDED_AFTER).exists()


def health_page(request: WebRequest) -> HttpResponse:
    if not request.user.is_superuser:
        raise PermissionDenied
    context = {
        "nav": "health",
        "health": Health(),
        "database": f"{connection.display_name} {'.'.join(map(str, connection.get_database_version()))}",
        "running": Run.objects.filter(status=Run.Status.EVALUATING).exclude(pk__in=Run.claimable()).count(),
        "queued": OrmQ.objects.filter(lock__lte=timezone.now()).count(),
    }
    return render(request, "health.html", context)


@login_not_required
def healthz(request: HttpRequest, *, with_workers: bool = False) -> HttpResponse:
    try:
        Workspace.objects.exists()
        health = Health() if with_workers else None
    except DatabaseError:
        return _unavailable("database unavailable")
    if health and not health.has_workers:
        return _unavailable("no worker is running")
    if health and health.is_waiting_too_long:
        return _unavailable("a run is waiting for a worker")
    return HttpResponse("ok\n", content_type="text/plain")


def _unavailable(cause: str) -> HttpResponse:
    return HttpResponse(f"{cause}\n", content_type="text/plain", status=503)
