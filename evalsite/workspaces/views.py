"""A workspace's settings, audit log, members and groups; the Share dialog; and in-app notifications."""

from typing import Any

from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.core.paginator import Paginator
from django.db import transaction
from django.db.models import Count
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST
from django_htmx.http import HttpResponseClientRedirect

from evalsite.accounts.forms import InvitationForm
from evalsite.accounts.invitations import invite, pending, send_invitation
from evalsite.accounts.mail import absolute_link
from evalsite.core.errors import UserError
from evalsite.core.forms.edit_forms import locks
from evalsite.core.forms.pydantic_forms import posted
from evalsite.inbox.ingest import retention_cutoff
from evalsite.inbox.models import Conversation
from evalsite.workspaces import actions, sharing
from evalsite.workspaces.access import Level, get_or_404, has_access
from evalsite.workspaces.forms import GroupForm, WorkspaceSettingsForm
from evalsite.workspaces.models import AuditEntry, MemberGroup, Membership, User, Workspace
from evalsite.workspaces.notification_links import dead_links
from evalsite.workspaces.view_helpers import WebRequest, action_done, page_or_partial, whole_number
from evaluations.models import Run
from usage.forms import NewWorkspaceForm
from usage.monthly_reports import close_past_months

MEMBERS_TAB = {"nav": "members"}


def switch_workspace(request: WebRequest, pk: int) -> HttpResponse:
    """Switches to a workspace. The middleware remembers the workspace of any page that is opened."""
    get_or_404(Workspace, request.user, pk)
    return redirect("home")


def new_workspace(request: WebRequest) -> HttpResponse:
    if not request.user.is_superuser:
        raise PermissionDenied
    form = NewWorkspaceForm(posted(request))
    if form.is_valid():
        with form.reporting(), transaction.atomic():
            return action_done(request, _("The workspace is created."), form.create_workspace(request.user))
    return render(request, "workspaces/new.html", {"form": form})


@locks(Workspace)
def workspace_settings(request: WebRequest, pk: int) -> HttpResponse:
    workspace = get_or_404(Workspace, request.user, pk, Level.EDIT)
    form = WorkspaceSettingsForm(posted(request), instance=workspace)
    if form.is_valid() and _is_erasure_confirmed(request, form):
        close_past_months(Workspace.objects.get(pk=pk))
        actions.save_settings(request.user, form.instance)
        return action_done(request, _("The settings are saved."), request.path)
    return render(request, "workspaces/settings.html", {"form": form, "nav": "workspace_settings"})


def _is_erasure_confirmed(request: WebRequest, form: WorkspaceSettingsForm) -> bool:
    days = form.cleaned_data["retention_days"]
    if days is None or "retention_days" not in form.changed_data or request.POST.get("erase") == str(days):
        return True
    held = Conversation.objects.filter(flow__workspace=form.instance, erased_at=None)
    form.would_erase = held.filter(last_at__lt=retention_cutoff(days)).count()
    return not form.would_erase


def audit_log(request: WebRequest, pk: int) -> HttpResponse:
    entries, kind = get_or_404(Workspace, request.user, pk, Level.EDIT).audit_log.all(), request.GET.get("kind")
    page = Paginator(entries.filter(kind=kind) if kind else entries, 100).get_page(request.GET.get("page"))
    context = {"page": page, "kind": kind, "kinds": AuditEntry.Kind.choices}
    return render(request, "workspaces/audit_log.html", context | {"nav": "audit_log"})


def members(request: WebRequest, pk: int) -> HttpResponse:
    workspace = get_or_404(Workspace, request.user, pk, Level.EDIT)
    form = InvitationForm(posted(request))
    if form.is_valid():
        with form.reporting():
            invitation, token = invite(request.user, workspace, **form.result)
            link = absolute_link(request, reverse("invitation", args=[token]))
            # Only the token's hash is stored, so this is the one time that the link can be shown.
            shown = {"link": link, "email": invitation.email, "was_sent": send_invitation(invitation, link)}
            request.session["new_invitation"] = shown
            # Only a warning, since a member may have entered someone else's address.
            if invitation.email and workspace.memberships.filter(user__email__iexact=invitation.email).exists():
                messages.warning(request, _("A member already has this address."))
            return action_done(request, _("The invitation is ready."), request.path)
    context = {
        "form": form,
        "new_invitation": request.session.pop("new_invitation", None),
        "memberships": workspace.memberships.select_related("user").order_by("-is_admin", "user__username"),
        "invitations": pending().filter(workspace=workspace).select_related("invited_by"),
        "groups": workspace.groups.annotate(size=Count("user")).order_by("title"),
    }
    return render(request, "workspaces/members.html", context | MEMBERS_TAB)


@require_POST
def change_role(request: WebRequest, pk: int) -> HttpResponse:
    membership = get_or_404(Membership, request.user, pk)
    is_admin = request.POST.get("then") == "admin"
    actions.set_member(request.user, membership.workspace, membership.user, is_admin=is_admin)
    return action_done(request, _("The role is changed."), _members_page(request, membership.workspace))


@require_POST
def change_operator_use(request: WebRequest, pk: int) -> HttpResponse:
    membership = get_or_404(Membership, request.user, pk)
    is_allowed = request.POST.get("then") == "allow"
    actions.allow_operator(request.user, membership, is_allowed=is_allowed)
    notice = _("%(name)s may use the Operator.") if is_allowed else _("%(name)s may no longer use the Operator.")
    return action_done(request, notice % {"name": membership.user}, _members_page(request, membership.workspace))


@require_POST
def delete_membership(request: WebRequest, pk: int) -> HttpResponse:
    membership = get_or_404(Membership, request.user, pk)
    actions.remove_member(request.user, membership)
    notice = _("%(name)s is no longer a member.") % {"name": membership.user}
    return action_done(request, notice, _members_page(request, membership.workspace))


def new_group(request: WebRequest, pk: int) -> HttpResponse:
    return _group(request, MemberGroup(workspace=get_or_404(Workspace, request.user, pk, Level.EDIT)))


@locks(MemberGroup)
def change_group(request: WebRequest, pk: int) -> HttpResponse:
    return _group(request, get_or_404(MemberGroup, request.user, pk, Level.EDIT))


def _group(request: WebRequest, group: MemberGroup) -> HttpResponse:
    form, title = GroupForm(posted(request), group), group.title
    if form.is_valid():
        with form.reporting():
            group.title = form.result["title"]
            actions.save_group(request.user, group, form.result["members"])
            return action_done(request, _("The group is saved."), _members_page(request, group.workspace))
    return render(request, "workspaces/group.html", {"form": form, "group": group, "title": title} | MEMBERS_TAB)


@require_POST
def remove_group(request: WebRequest, pk: int) -> HttpResponse:
    group = get_or_404(MemberGroup, request.user, pk)
    actions.delete_group(request.user, group)
    return action_done(request, _("The group is deleted."), _members_page(request, group.workspace))


def _members_page(request: WebRequest, workspace: Workspace) -> str:
    return reverse("members", args=[workspace.pk]) if has_access(request.user, Level.EDIT, workspace) else "home"


def share_dialog(request: WebRequest, pk: int, model: Any) -> HttpResponse:
    target = get_or_404(model, request.user, pk, Level.EDIT)
    holders = {_token(holder): holder for holder in sharing.possible_grantees(target.workspace)}
    levels = {level.name.lower(): level for level in Level.available_for(model)}
    if request.method == "POST":
        holder, level = holders.get(request.POST.get("holder", "")), request.POST.get("level", "")
        if holder is None or level not in (*levels, "none"):
            raise UserError(_("Choose a member or a group of this workspace."))
        sharing.share(request.user, target, holder, levels.get(level))
        if has_access(request.user, Level.EDIT, target):
            return redirect(request.path)
        messages.info(request, _("You are no longer an editor of “%(name)s”.") % {"name": target.name})
        return HttpResponseClientRedirect("/") if request.htmx else redirect("home")
    listed = sharing.access_list(request.user, target)
    shared_directly = {access.holder for access in listed if access.direct_level}
    superusers = sharing.superusers_outside(target)
    context = {
        "target": target,
        "kind": model._meta.model_name,
        "link": request.build_absolute_uri(target.get_absolute_url()),
        "listed": [_row(access.holder) | _roles(access) for access in listed],
        # After a role is saved, the focus stays on its button, if the row still has one.
        "keeps_focus": request.htmx.trigger in {f"role-{_token(holder)}" for holder in shared_directly},
        "has_superusers": bool(superusers),
        # Only superusers may see the names of people outside the workspace.
        "superusers": superusers if request.user.is_superuser else [],
        "roles": [(name, sharing.ROLE_NAMES[level]) for name, level in levels.items()],
        "others": [_row(holder) for holder in holders.values() if holder not in shared_directly],
    }
    return page_or_partial(request, "workspaces/share.html", "dialog", context)


def _token(holder: sharing.Grantee) -> str:
    return f"{holder._meta.model_name}-{holder.pk}"


def _row(holder: sharing.Grantee) -> dict[str, Any]:
    return {"token": _token(holder), "name": str(holder), "is_group": isinstance(holder, MemberGroup)}


def _roles(access: sharing.AccessEntry) -> dict[str, Any]:
    return {
        "role": sharing.ROLE_NAMES[access.level],
        "direct_role": access.direct_level and access.direct_level.name.lower(),
        "reasons": [reason.text for reason in access.reasons],
    }


def notifications(request: WebRequest) -> HttpResponse:
    page = Paginator(request.user.notifications.all(), 50).get_page(request.GET.get("page"))
    shown = list(page)
    request.user.notifications.filter(pk__in=[item.pk for item in shown]).update(is_read=True)
    context = {"page": page, "shown": shown, "dead_links": dead_links(shown), "nav": "notifications"}
    return render(request, "workspaces/notifications.html", context)


def bell(request: WebRequest) -> HttpResponse:
    """The unread count, with a toast for each notice and for each notification that this page has not seen."""
    state = bell_state(request.user)
    unseen = request.user.notifications.filter(pk__gt=whole_number(request.GET.get("after")), pk__lte=state["latest"])
    return render(request, "components/bell.html", {"bell": state, "arrived": unseen[:3], "is_update": True})


def bell_state(user: User) -> dict[str, Any]:
    # Query runs first. If one ends between the queries, the page polls once more and still gets its notification.
    # Given the user too, SQLite would read every run that they ever started.
    is_waiting = user.pk in Run.objects.filter(Run.pending()).order_by().values_list("started_by", flat=True)
    return {
        "is_waiting": is_waiting,
        "unread": user.notifications.filter(is_read=False).count(),
        "latest": user.notifications.values_list("pk", flat=True).first() or 0,
    }
