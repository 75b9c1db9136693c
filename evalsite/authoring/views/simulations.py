"""The pages that import, export, copy, move and delete simulations in bulk."""

import base64
from contextlib import suppress
from typing import Any

from django.contrib import messages
from django.db import transaction
from django.http import Http404, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils.text import slugify
from django.utils.translation import get_language, ngettext
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from evalsite.authoring.actions import copy_simulations, delete_folder, delete_simulations, move_simulations
from evalsite.authoring.forms import FolderForm, TargetForm
from evalsite.authoring.packs import LANGUAGES, add_packs, packs_for
from evalsite.authoring.simulation_import import ImportPlan
from evalsite.authoring.spreadsheets.preview import SheetPreview
from evalsite.authoring.spreadsheets.reader import MAX_BYTES, MAX_MEGABYTES, TOO_LARGE, open_sheet
from evalsite.authoring.spreadsheets.rows import fits_a_workbook, table_of
from evalsite.core.errors import UserError
from evalsite.core.forms.pydantic_forms import posted
from evalsite.core.frozen_models import MAX_NAME
from evalsite.core.text import one_line, storable
from evalsite.flows.models import Flow
from evalsite.workspaces.access import Level, get_or_404
from evalsite.workspaces.view_helpers import (
    WebRequest,
    action_done,
    page_or_partial,
    spreadsheet_response,
    whole_number,
)
from evaluations.actions.edit_evaluation import rename_folder
from evaluations.models import Evaluation
from evaluations.views.context import evaluation_context
from simulations.checks.kinds import all_labels


def export(request: WebRequest, pk: int, kind: str) -> HttpResponse:
    evaluation = get_or_404(Evaluation, request.user, pk)
    if not evaluation.is_stored:
        raise Http404
    rows = list(table_of([simulation.scenario for simulation in evaluation.simulations.all()]))
    if kind == "xlsx" and not all(map(fits_a_workbook, rows)):
        notice = _("A simulation is too long for a workbook's cell. Export them as CSV instead.")
        return action_done(request, notice, evaluation, messages.ERROR)
    return spreadsheet_response(request, rows, f"{slugify(evaluation.name)[:80] or 'evaluation'}-simulations", kind)


def import_table(request: WebRequest, pk: int) -> HttpResponse:
    flow = get_or_404(Flow, request.user, pk, Level.EDIT)
    limit = {"bytes": str(MAX_BYTES), "megabytes": MAX_MEGABYTES, "message": TOO_LARGE}
    context: dict[str, Any] = {"flow": flow, "nav": "evaluations", "limit": limit}
    if request.method == "POST":
        try:
            return _preview(request, flow, _file_in(request))
        except UserError as refusal:
            context["problem"] = str(refusal)
    return render(request, "authoring/import.html", context)


def _file_in(request: WebRequest) -> bytes:
    if file := request.FILES.get("file"):
        return bytes(file.read(MAX_BYTES + 1))
    with suppress(ValueError):
        if data := base64.urlsafe_b64decode(request.POST.get("content", "")):
            return data
    raise UserError(_("Choose a file."))


def _preview(request: WebRequest, flow: Flow, data: bytes) -> HttpResponse:
    """Shows how the file is read, and imports it once the user confirms. Until then the file stays in the form."""
    sheet, file = open_sheet(data, flow.workspace.language), request.FILES.get("file")
    file_name = one_line(storable((file.name or "") if file else request.POST.get("file_name", "")), MAX_NAME)
    evaluation, name = whole_number(request.GET.get("to")) or None, file_name.rpartition(".")[0]
    form = TargetForm(None if file else request.POST, request.user, flow, evaluation=evaluation, name=name)
    preview = SheetPreview(flow, sheet, form.name_so_far(), request.POST)
    if request.POST.get("then") == "add" and form.is_valid() and (plan := preview.save(request.user)):
        return _imported(request, flow, plan)
    context = {"flow": flow, "nav": "evaluations", "form": form, "preview": preview, "file_name": file_name}
    context["content"] = base64.urlsafe_b64encode(data).decode()
    return page_or_partial(request, "authoring/preview.html", "preview", context)


def _imported(request: WebRequest, flow: Flow, plan: ImportPlan) -> HttpResponse:
    first, *others = plan.evaluations
    table = reverse("evaluations", args=[flow.pk], query={"folder": first.folder} if first.folder else None)
    return action_done(request, str(plan.summary), table if others else first)


def choose_packs(request: WebRequest, pk: int) -> HttpResponse:
    flow = get_or_404(Flow, request.user, pk, Level.EDIT)
    asked = request.GET.get("language", "")
    # Pages in English say little about the customers, since that is the default.
    own = (flow.workspace.language if get_language() == "en" else get_language()).partition("-")[0]
    language = asked if asked in LANGUAGES else own
    into = flow.evaluations.filter(pk=whole_number(request.GET.get("to")), source=Evaluation.Source.STORED).first()
    packs = packs_for(flow.draft.config, language)
    ticked = packs.keys() & request.POST.getlist("pack")
    context: dict[str, Any] = {"flow": flow, "nav": "evaluations", "evaluation": into, "ticked": ticked}
    if ticked:
        try:
            return _imported(
                request, flow, add_packs(request.user, flow, language, ticked, into.name if into else None)
            )
        except UserError as refusal:
            context["problem"] = str(refusal)
    elif request.method == "POST":
        context["problem"] = _("Tick at least one pack.")
    shown = [(key, pack, [(it, all_labels(it)) for it in pack.simulations]) for key, pack in packs.items()]
    context |= {"written_in": language, "languages": {own: LANGUAGES[own]} | LANGUAGES, "packs": shown}
    return render(request, "authoring/packs.html", context)


@require_POST
def selected(request: WebRequest, pk: int) -> HttpResponse:
    """Shows the ticked simulations for confirmation. The same form is then posted again with `confirmed`."""
    source = get_or_404(Evaluation, request.user, pk, Level.EDIT)
    action, is_confirmed = request.POST.get("verb"), "confirmed" in request.POST
    ids = set(map(whole_number, request.POST.getlist("simulation")))
    simulations, count = source.simulations.filter(pk__in=ids), len(ids)
    if action not in ("copy", "move", "delete") or not simulations:
        return action_done(request, _("Tick the simulations first."), source, messages.INFO)
    if action == "delete" and is_confirmed:
        try:
            delete_simulations(request.user, source, ids)
        except UserError as refusal:
            return action_done(request, str(refusal), source, messages.ERROR)
        notice = ngettext("%(count)s simulation is deleted.", "%(count)s simulations are deleted.", count)
        return action_done(request, notice % {"count": count}, source)
    leaving_out = source.pk if action == "move" else 0
    form = TargetForm(request.POST if is_confirmed else None, request.user, source.flow, leaving_out)
    if form.is_valid():
        with form.reporting(), transaction.atomic():
            target = form.chosen(like=source)
            if action == "move":
                move_simulations(request.user, source, ids, target)
                notice = ngettext("%(count)s simulation is moved here.", "%(count)s simulations are moved here.", count)
            else:
                copy_simulations(request.user, source, ids, target)
                notice = ngettext("%(count)s copy is added here.", "%(count)s copies are added here.", count)
            return action_done(request, notice % {"count": count}, target)
    context = evaluation_context(request.user, source) | {"form": form, "verb": action, "simulations": simulations}
    return render(request, "authoring/selected.html", context)


def edit_folder(request: WebRequest, pk: int) -> HttpResponse:
    flow, old = get_or_404(Flow, request.user, pk, Level.EDIT), storable(request.GET.get("folder", ""))
    if request.POST.get("then") == "delete":
        delete_folder(request.user, flow, old)
        return action_done(request, _("The folder and its evaluations are deleted."), reverse("evaluations", args=[pk]))
    form = FolderForm(posted(request), initial={"folder": old})
    if form.is_valid():
        with form.reporting():
            new = rename_folder(request.user, flow, old, form.result["folder"])
            notice = _("The folder is renamed.") if new else _("The folder is removed.")
            table = reverse("evaluations", args=[pk], query={"folder": new} if new else None)
            return action_done(request, notice, table)
    count = flow.evaluations.filter(folder=old).count() if old else 0
    context = {"flow": flow, "nav": "evaluations", "form": form, "folder": old, "count": count}
    return render(request, "authoring/folder.html", context)
