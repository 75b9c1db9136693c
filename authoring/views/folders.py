from django import forms
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from evaluations.editing import rename_folder
from flows.models import Flow
from records.forms import RecordForm, posted
from workspaces.access import Level, fetch
from workspaces.requests import Request, done


class FolderForm(RecordForm):
    folder = forms.CharField(
        label=_("Name"),
        required=False,
        help_text=_("Another folder's name merges the two. An empty name removes the folder and keeps what it holds."),
    )


def rename(request: Request, pk: int) -> HttpResponse:
    flow, old = fetch(Flow, request.user, pk, Level.EDIT), request.GET.get("folder", "")
    form = FolderForm(posted(request), initial={"folder": old})
    if form.is_valid():
        with form.reporting():
            new = rename_folder(request.user, flow, old, form.result["folder"])
            notice = gettext("The folder is renamed.") if new else gettext("The folder is removed.")
            return done(request, notice, reverse("evaluations", args=[pk], query={"folder": new} if new else None))
    return render(request, "authoring/rename_folder.html", {"flow": flow, "nav": "evaluations", "form": form})
