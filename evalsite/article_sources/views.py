"""The pages that add articles, list their sources, and show what a sync or upload changed."""

from typing import Any

from django.core.paginator import Paginator
from django.db.models.functions import Left
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from evalsite.article_sources import actions
from evalsite.article_sources.dispatch import run_or_enqueue
from evalsite.article_sources.forms import HelpCentreForm, ScheduleForm, SiteForm
from evalsite.article_sources.items import EXCERPT
from evalsite.article_sources.models import Outcome, Source, Sync
from evalsite.article_sources.saving import entries_of
from evalsite.core.errors import UserError
from evalsite.core.forms.edit_forms import locks
from evalsite.core.forms.pydantic_forms import posted
from evalsite.flows.models import Flow
from evalsite.inbox.helpdesks.models import Helpdesk
from evalsite.knowledge.sources.files import READABLE
from evalsite.knowledge.sources.found import MAX_ARTICLES, MAX_BYTES, MAX_MEGABYTES, TOO_LARGE
from evalsite.processes.heartbeat import lacks_worker
from evalsite.workspaces.access import Level, get_or_404, has_access
from evalsite.workspaces.view_helpers import WebRequest, action_done, page_or_partial, whole_number

PREVIEW_ROWS, PAGE_SIZE, RECENT = 300, 25, 10


def add_articles(request: WebRequest, pk: int) -> HttpResponse:
    flow = get_or_404(Flow, request.user, pk, Level.EDIT)
    way, problem = request.POST.get("way"), ""
    site = SiteForm(request.POST if way == "site" else None, prefix="site")
    centre = HelpCentreForm(request.POST if way == "helpdesk" else None, prefix="helpdesk")
    if site.is_valid():
        with site.reporting():
            values = [site.cleaned_data[name] for name in ("address", "prefix_path", "minutes")]
            return redirect(actions.add_site(request.user, flow, *values))
    elif centre.is_valid():
        with centre.reporting():
            return redirect(actions.add_help_centre(request.user, flow, centre.cleaned_data["minutes"]))
    elif request.method == "POST" and not way:
        try:
            return redirect(_upload(request, flow))
        except UserError as refusal:
            problem = str(refusal)
    context = {
        "site": site,
        "centre": centre,
        "problem": problem,
        "helpdesk": Helpdesk.objects.filter(flow=flow).first(),
        "synced_centre": flow.article_sources.filter(helpdesk__isnull=False).defer("synced").last(),
        "limit": {"bytes": str(MAX_BYTES), "megabytes": MAX_MEGABYTES, "articles": MAX_ARTICLES, "message": TOO_LARGE},
        "kinds": ",".join([*READABLE, ".zip"]),
    }
    return render(request, "article_sources/add.html", _context(flow) | context)


def _upload(request: WebRequest, flow: Flow) -> Sync:
    files = request.FILES.getlist("files")
    if sum(file.size or 0 for file in files) > MAX_BYTES:
        raise UserError(TOO_LARGE)
    sync = actions.upload_files(request.user, flow, [(it.name or "", it.read()) for it in files], has_preview=True)
    run_or_enqueue(sync)
    return sync


def source_list(request: WebRequest, pk: int) -> HttpResponse:
    flow = get_or_404(Flow, request.user, pk)
    can_edit, draft = has_access(request.user, Level.EDIT, flow), flow.draft.config.articles
    rows = [(it, it.syncs.first(), len(entries_of(it, draft))) for it in flow.article_sources.defer("synced")]
    context = {
        "can_edit": can_edit,
        "rows": rows,
        "recent": flow.article_syncs.select_related("started_by")[:RECENT] if can_edit else [],
        "is_busy": flow.article_syncs.filter(status__in=Sync.UNDER_WAY).exists(),
    }
    return page_or_partial(request, "article_sources/list.html", "sources", _context(flow) | context)


@locks(Source)
def source_settings(request: WebRequest, pk: int) -> HttpResponse:
    source = get_or_404(Source, request.user, pk, Level.EDIT)
    form = ScheduleForm(posted(request), source)
    if form.is_valid():
        actions.set_schedule(request.user, source, form.cleaned_data["minutes"])
        return action_done(request, _("Saved."), source)
    context = {"source": source, "form": form, "count": len(entries_of(source, source.flow.draft.config.articles))}
    return render(request, "article_sources/settings.html", _context(source.flow) | context)


@require_POST
def sync_source(request: WebRequest, pk: int) -> HttpResponse:
    return redirect(actions.sync_now(request.user, get_or_404(Source, request.user, pk, Level.EDIT)))


@require_POST
def remove_source(request: WebRequest, pk: int) -> HttpResponse:
    source = get_or_404(Source, request.user, pk, Level.EDIT)
    with_articles = request.POST.get("then") == "with_articles"
    actions.remove_source(request.user, source, with_articles=with_articles)
    notice = (
        _("The source and its articles are removed.")
        if with_articles
        else _("The source is removed. Its articles stay.")
    )
    return action_done(request, notice, source)


def sync_detail(request: WebRequest, pk: int) -> HttpResponse:
    sync = get_or_404(Sync, request.user, pk)
    if "item" in request.GET:
        item = get_object_or_404(sync.items, pk=whole_number(request.GET["item"]))
        return render(request, "article_sources/preview.html#whole_text", {"item": item})
    context = _context(sync.flow) | {"sync": sync}
    if sync.is_under_way:
        context |= {"is_unattended": lacks_worker(sync), "read": sync.items.count()}
    elif sync.status == Sync.Status.PREVIEW:
        ready = sync.items.exclude(outcome=Outcome.LEFT_OUT)
        rows = list(ready.defer("body", "old_body").annotate(excerpt=Left("body", EXCERPT))[:PREVIEW_ROWS])
        left_out = sync.items.filter(outcome=Outcome.LEFT_OUT)[:PAGE_SIZE]
        context |= {"rows": rows, "ready": (count := ready.count()), "more": count - len(rows), "left_out": left_out}
    else:
        context |= _result(request, sync)
    return page_or_partial(request, "article_sources/sync.html", "sync", context)


def _result(request: WebRequest, sync: Sync) -> dict[str, Any]:
    tabs = [(it, sync.counts[it]) for it in Outcome if sync.counts.get(it) and it != Outcome.UNCHANGED]
    outcomes = [outcome for outcome, _count in tabs]
    shown = next((it for it in outcomes if it == request.GET.get("show")), outcomes[0] if outcomes else "")
    page = Paginator(sync.items.filter(outcome=shown), PAGE_SIZE).get_page(request.GET.get("page"))
    return {"tabs": tabs, "shown": shown, "page": page, "address": sync.get_absolute_url()}


@require_POST
def accept(request: WebRequest, pk: int) -> HttpResponse:
    sync = get_or_404(Sync, request.user, pk)
    unticked = set(request.POST.getlist("listed")) - set(request.POST.getlist("article"))
    actions.accept_upload(request.user, sync, [whole_number(id) for id in unticked])
    run_or_enqueue(sync)
    return redirect(sync)


@require_POST
def cancel(request: WebRequest, pk: int) -> HttpResponse:
    sync = get_or_404(Sync, request.user, pk)
    actions.cancel_sync(request.user, sync)
    return action_done(
        request, _("Cancelled. The draft is as it was."), reverse("article_sources", args=[sync.flow_id])
    )


@require_POST
def use_source_text(request: WebRequest, pk: int) -> HttpResponse:
    sync, item = get_or_404(Sync, request.user, pk), request.POST.get("item")
    outcome = Outcome.DELETED if request.POST.get("outcome") == Outcome.DELETED else Outcome.EDITED
    actions.use_source_text(request.user, sync, outcome, None if item == "all" else whole_number(item))
    return action_done(request, _("The draft has the source’s text now."), sync)


def _context(flow: Flow) -> dict[str, Any]:
    return {"flow": flow, "nav": "flow"}
