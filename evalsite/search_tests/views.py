"""The pages that start a search test, show its misses, and set up a flow's own retriever."""

from typing import Any

from django.core.paginator import Paginator
from django.db.models import Max
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from evalsite.core.errors import UserError
from evalsite.core.forms.edit_forms import locks
from evalsite.core.forms.pydantic_forms import posted
from evalsite.flows.models import Flow
from evalsite.processes.heartbeat import lacks_worker
from evalsite.search_tests import actions, sheets
from evalsite.search_tests.forms import RetrieverForm
from evalsite.search_tests.models import UNTESTED, Outcome, SearchTest
from evalsite.search_tests.summary import Summary
from evalsite.workspaces.access import Level, get_or_404, has_access
from evalsite.workspaces.view_helpers import WebRequest, action_done, page_or_partial
from evaluations.views.double_clicks import ignore_double_click

PAGE_SIZE, SHEETS_A_PAGE = 50, 20
LISTS = {"misses": [Outcome.MISS], "untested": UNTESTED, "found": [Outcome.FIRST, Outcome.NEAR]}


def search_tests(request: WebRequest, pk: int) -> HttpResponse:
    flow, problem = get_or_404(Flow, request.user, pk, Level.of(request)), ""
    retriever = actions.saved_retriever(flow)
    if request.method == "POST":
        try:
            if not (file := request.FILES.get("file")):
                raise UserError(_("Choose a file."))
            asked = retriever if request.POST.get("search") == "retriever" else None
            data = file.read(sheets.MAX_BYTES + 1)
            test = actions.start_search_test(request.user, flow, file.name or "", data, asked)
        except UserError as refusal:
            problem = str(refusal)
        else:
            test.enqueue()
            return redirect(test)
    newest = flow.search_tests.order_by().values("name").annotate(newest=Max("pk")).values("newest")
    latest = flow.search_tests.filter(pk__in=newest)
    page = Paginator(latest, SHEETS_A_PAGE).get_page(request.GET.get("page"))
    context = {
        "page": page,
        "summaries": list(map(Summary.of, page)),
        "problem": problem,
        "retriever": retriever,
        "has_articles": bool(flow.draft.config.articles),
        "limit": {"bytes": str(sheets.MAX_BYTES), "message": sheets.TOO_LARGE, "questions": sheets.MAX_QUESTIONS},
    }
    return render(request, "search_tests/list.html", _context(request, flow) | context)


def search_test(request: WebRequest, pk: int) -> HttpResponse:
    test = get_or_404(SearchTest, request.user, pk)
    summary = Summary.of(test)
    context = _context(request, test.flow) | {"test": test, "summary": summary}
    if test.is_running:
        context["is_unattended"] = lacks_worker(test)
    else:
        context |= _results(request, summary)
    return page_or_partial(request, "search_tests/test.html", "test", context)


def _results(request: WebRequest, summary: Summary) -> dict[str, Any]:
    test, articles = summary.test, summary.test.flow.draft.config.articles
    sizes = {name: sum(summary.counts.get(it, 0) for it in outcomes) for name, outcomes in LISTS.items()}
    if (shown := request.GET.get("show", "")) not in LISTS:
        shown = next((name for name, size in sizes.items() if size), "misses")
    page = Paginator(test.questions.filter(outcome__in=LISTS[shown]), PAGE_SIZE).get_page(request.GET.get("page"))

    def linked(names: list[str]) -> list[tuple[str, str]]:
        return [(name, entry.id if (entry := articles.entry_named(name)) else "") for name in names]

    labels = {"misses": _("Misses"), "untested": _("Not tested"), "found": _("Found")}
    earlier = test.flow.search_tests.filter(name=test.name, pk__lt=test.pk, is_running=False)
    return {
        "tabs": [(name, labels[name], size) for name, size in sizes.items() if size],
        "shown": shown,
        "page": page,
        "rows": [(item, linked(item.expected), linked(item.found)) for item in page],
        "is_outdated": test.articles_key not in ("", articles.key),
        "earlier": list(map(Summary.of, earlier)),
    }


@require_POST
@ignore_double_click
def repeat(request: WebRequest, pk: int) -> HttpResponse:
    test = actions.repeat_search_test(request.user, get_or_404(SearchTest, request.user, pk, Level.EDIT))
    test.enqueue()
    return redirect(test)


@require_POST
def delete(request: WebRequest, pk: int) -> HttpResponse:
    test = get_or_404(SearchTest, request.user, pk, Level.EDIT)
    actions.delete_search_test(request.user, test)
    return action_done(request, _("The test is deleted."), reverse("search_tests", args=[test.flow_id]))


@locks(Flow)
def retriever(request: WebRequest, pk: int) -> HttpResponse:
    flow = get_or_404(Flow, request.user, pk, Level.EDIT)
    form = RetrieverForm(posted(request), flow)
    if form.is_valid():
        actions.save_retriever(request.user, flow, form.result, form.new_key)
        return action_done(request, _("Saved."), reverse("search_tests", args=[pk]))
    return render(request, "search_tests/retriever.html", _context(request, flow) | {"form": form})


def _context(request: WebRequest, flow: Flow) -> dict[str, Any]:
    return {"flow": flow, "nav": "flow", "can_edit": has_access(request.user, Level.EDIT, flow)}
