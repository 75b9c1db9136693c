from typing import Any

from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.forms import PasswordChangeForm
from django.contrib.auth.password_validation import password_validators_help_texts
from django.contrib.auth.views import LoginView
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _
from django_htmx.http import HttpResponseClientRedirect

from evaluations.models import Run
from records.forms import posted
from records.phrases import Refusal, verbatim
from workspaces.access import Level, fetch, may
from workspaces.models import MemberGroup, User
from workspaces.requests import Request, done, page_or_part, whole_number
from workspaces.sharing import ROLE_NAMES, Holder, grants_on, holders_in, share


class SignIn(LoginView):
    template_name = "workspaces/sign_in.html"

    def get_form_kwargs(self) -> dict[str, Any]:
        return super().get_form_kwargs() | {"label_suffix": ""}


def change_password(request: Request) -> HttpResponse:
    form = PasswordChangeForm(request.user, posted(request), label_suffix="")
    form.fields["new_password1"].help_text = " ".join(password_validators_help_texts())
    if form.is_valid():
        update_session_auth_hash(request, form.save())
        return done(request, _("Your password is changed."), "home")
    return render(request, "workspaces/password.html", {"form": form, "nav": "password"})


def share_dialog(request: Request, pk: int, model: Any) -> HttpResponse:
    target = fetch(model, request.user, pk, Level.EDIT)
    holders = {_token(holder): holder for holder in holders_in(target.workspace)}
    levels = {level.name.lower(): level for level in Level.on_offer(model)}
    if request.method == "POST":
        holder, level = holders.get(request.POST.get("holder", "")), request.POST.get("level", "")
        if holder is None or level not in (*levels, "none"):
            raise Refusal(verbatim(_("Choose a member or a group of this workspace.")))
        share(request.user, target, holder, levels.get(level))
        if may(request.user, Level.EDIT, target):
            return redirect(request.path)
        messages.info(request, _("You are no longer an editor of “%(name)s”.") % {"name": target.name})
        return HttpResponseClientRedirect("/") if request.htmx else redirect("home")
    grants = grants_on(target)
    context = {
        "target": target,
        "kind": model._meta.model_name,
        "link": request.build_absolute_uri(target.get_absolute_url()),
        "grants": [_row(holder) | {"role": level.name.lower()} for holder, level in grants.items()],
        "roles": [(name, ROLE_NAMES[level]) for name, level in levels.items()],
        "others": [_row(holder) for holder in holders.values() if holder not in grants],
    }
    return page_or_part(request, "workspaces/share.html", "dialog", context)


def _token(holder: Holder) -> str:
    return f"{holder._meta.model_name}-{holder.pk}"


def _row(holder: Holder) -> dict[str, Any]:
    return {"token": _token(holder), "name": str(holder), "is_group": isinstance(holder, MemberGroup)}


def notifications(request: Request) -> HttpResponse:
    page = Paginator(request.user.notifications.all(), 50).get_page(request.GET.get("page"))
    shown = list(page)
    request.user.notifications.filter(pk__in=[item.pk for item in shown]).update(is_read=True)
    return render(request, "workspaces/notifications.html", {"page": page, "shown": shown, "nav": "notifications"})


def bell(request: Request) -> HttpResponse:
    """The unread count, with a toast for each notice and for each notification that this page has not seen."""
    state = bell_state(request.user)
    unseen = request.user.notifications.filter(pk__gt=whole_number(request.GET.get("after")), pk__lte=state["latest"])
    return render(request, "components/bell.html", {"bell": state, "arrived": unseen[:3], "is_update": True})


def bell_state(user: User) -> dict[str, Any]:
    # Asked first: a run that ends between these queries then costs one more poll, and not its notification.
    is_waiting = Run.objects.filter(started_by=user, status=Run.Status.EVALUATING).exists()
    return {
        "is_waiting": is_waiting,
        "unread": user.notifications.filter(is_read=False).count(),
        "latest": user.notifications.values_list("pk", flat=True).first() or 0,
    }
