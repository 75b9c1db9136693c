"""The pages that upload a file of conversations, preview it and show how its import went."""

from typing import Any

from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from evalsite.core.errors import UserError
from evalsite.flows.models import Flow
from evalsite.flows.transcript import with_turn_numbers
from evalsite.inbox import forms
from evalsite.inbox.actions import TOO_LARGE, create_upload, discard_upload, start_import
from evalsite.inbox.importers import types
from evalsite.inbox.importers.read_labels import all_labels
from evalsite.inbox.importers.registry import JSON_FORMATS
from evalsite.inbox.models import Inbox, Upload
from evalsite.inbox.uploads import preview_upload
from evalsite.inbox.views.pages import flow_context
from evalsite.processes.heartbeat import lacks_worker
from evalsite.workspaces.access import Level, get_or_404
from evalsite.workspaces.view_helpers import WebRequest, action_done, page_or_partial

RECENT_UPLOADS = 10
SHOWN_CONVERSATIONS, SHOWN_ENTRIES = 3, 8


def choose_file(request: WebRequest, pk: int) -> HttpResponse:
    flow = get_or_404(Flow, request.user, pk, Level.EDIT)
    problem = _("Choose a file.") if request.method == "POST" else ""
    if file := request.FILES.get("file"):
        try:
            return redirect(create_upload(request.user, flow, file))
        except UserError as error:
            problem = str(error)
    context = {
        "problem": problem,
        "limit": {"bytes": str(types.MAX_BYTES), "megabytes": types.MAX_MEGABYTES, "message": TOO_LARGE},
        "uploads": flow.uploads.select_related("uploaded_by")[:RECENT_UPLOADS],
    }
    return render(request, "inbox/import.html", flow_context(request, flow) | context)


def upload_page(request: WebRequest, pk: int) -> HttpResponse:
    upload = get_or_404(Upload, request.user, pk)
    context = flow_context(request, upload.flow) | {"upload": upload}
    if upload.status == Upload.Status.PREVIEW:
        answers = forms.answers_in(request.POST) if request.method == "POST" else upload.answers
        preview = preview_upload(upload, answers)
        if preview and not preview.question and request.POST.get("then") == "import":
            start_import(request.user, upload, answers)
            return redirect(upload)
        upload.refresh_from_db()
        context |= _preview_context(upload, preview, answers) if preview else {}
    context["is_unattended"] = lacks_worker(upload)
    context["undecided_authors"] = upload.flow.authors.filter(is_ai=None).count()
    return page_or_partial(request, "inbox/upload.html", "state", context)


def _preview_context(upload: Upload, preview: types.ImportPreview, answers: types.ImportAnswers) -> dict[str, Any]:
    rules = Inbox.of(upload.flow).rules()
    samples = []
    for found in [found for found in preview.found if isinstance(found, types.ParsedConversation)][
        :SHOWN_CONVERSATIONS
    ]:
        entries = list(with_turn_numbers(rules.transcript(found.recorded)[:SHOWN_ENTRIES]))
        samples.append((found.id, entries, len(found.recorded.parts[SHOWN_ENTRIES:]), all_labels(found.recorded)))
    return {
        "preview": preview,
        "format": JSON_FORMATS[preview.source].name if preview.source in JSON_FORMATS else None,
        "mapping": forms.MappingForm(preview, answers) if preview.source == "table" else None,
        "speakers": forms.SPEAKERS,
        "visibilities": forms.VISIBILITIES,
        "scales": forms.SCALES,
        "rating_scale": answers.rating_scale,
        "found_scale": preview.rating_scale and forms.SCALES[preview.rating_scale],
        "replace": answers.replace,
        # The full import may have raised a question that the file's start does not.
        "question": preview.question.reason if preview.question else answers == upload.answers and upload.message,
        "samples": samples,
        "skips": [found for found in preview.found if isinstance(found, types.SkippedItem)],
    }


@require_POST
def discard(request: WebRequest, pk: int) -> HttpResponse:
    upload = get_or_404(Upload, request.user, pk)
    discard_upload(request.user, upload)
    was_importing = upload.status == Upload.Status.QUEUED
    notice = _("The import is stopped. What had arrived stays.") if was_importing else _("The file is discarded.")
    return action_done(request, notice, reverse("import", args=[upload.flow_id]))
