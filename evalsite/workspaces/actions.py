"""Actions that create a workspace, and change its settings, members and groups."""

from collections.abc import Collection

from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.utils.translation import gettext as _

from evalsite.core.errors import UserError
from evalsite.core.stored_messages import StoredMessage, stored
from evalsite.core.text import name_key
from evalsite.core.translation import LANGUAGES
from evalsite.core.validation_errors import UserErrorAt
from evalsite.workspaces.access import Actor, Level, require_access, user_of
from evalsite.workspaces.audit import Kind, audit, audit_deletion, stored_label
from evalsite.workspaces.models import MemberGroup, Membership, User, Workspace
from evalsite.workspaces.sharing import notify_joining_members

ROLES = {False: stored("role.member", "Member"), True: stored("role.admin", "Admin")}
SETTINGS = ["name", "time_zone", "language", "simulation_limit", "retention_days", "masks_real_text"]


@transaction.atomic
def set_member(actor: Actor, workspace: Workspace, user: User, *, is_admin: bool) -> Membership:
    """Adds the user to the workspace, or changes their role."""
    require_access(actor, Level.EDIT, workspace)
    if not is_admin and user_of(actor):
        _refuse_if_last_admin(workspace, user)
    membership, _is_new = workspace.memberships.update_or_create(user=user, defaults={"is_admin": is_admin})
    text = stored("audit.role_given", "Gave %(person)s the role: %(role)s.", person=str(user), role=ROLES[is_admin])
    audit(actor, workspace, Kind.MEMBERS, text)
    return membership


@transaction.atomic
def allow_operator(actor: Actor, membership: Membership, *, is_allowed: bool) -> None:
    require_access(actor, Level.EDIT, membership)
    if Membership.objects.filter(pk=membership.pk).exclude(uses_operator=is_allowed).update(uses_operator=is_allowed):
        name = membership.user.display_name
        allowed = stored("audit.operator_allowed", "Let %(person)s use the Operator.", person=name)
        withdrawn = stored("audit.operator_withdrawn", "Took the Operator away from %(person)s.", person=name)
        audit(actor, membership.workspace, Kind.MEMBERS, allowed if is_allowed else withdrawn)


@transaction.atomic
def remove_member(actor: Actor, membership: Membership) -> None:
    require_access(actor, Level.EDIT, membership)
    # A superuser must be able to delete any account, and can always name another admin.
    if (who := user_of(actor)) and not who.is_superuser:
        _refuse_if_last_admin(membership.workspace, membership.user)
    text = stored("audit.member_removed", "Removed %(person)s.", person=membership.user.display_name)
    audit(actor, membership.workspace, Kind.MEMBERS, text)
    membership.delete()


def _refuse_if_last_admin(workspace: Workspace, leaving: User) -> None:
    """Locks the admins' memberships, so that two admins cannot remove each other at once."""
    admins = workspace.memberships.filter(is_admin=True, user__is_active=True).select_for_update(of=["self"])
    if [row.user_id for row in admins.order_by("pk")] == [leaving.pk]:
        raise UserError(_("A workspace needs an admin. Make someone else one first."))


@transaction.atomic
def save_group(actor: Actor, group: MemberGroup, members: Collection[User]) -> None:
    workspace = group.workspace
    require_access(actor, Level.EDIT, workspace)
    if workspace.memberships.filter(user__in=members).count() != len(members):
        raise UserError(_("Only the workspace's members can be in its groups."))
    if name_key(group.title) in (name_key(other.title) for other in workspace.groups.exclude(pk=group.pk or 0)):
        raise UserErrorAt(["title"], _("The workspace already has a group with this name."))
    group.save()
    notify_joining_members(actor, group, members)
    group.user_set.set(members)
    names = ", ".join(member.display_name for member in members) or "–"
    text = stored("audit.group_saved", "The group “%(name)s” is now: %(names)s.", name=group.title, names=names)
    audit(actor, workspace, Kind.MEMBERS, text)


@transaction.atomic
def delete_group(actor: Actor, group: MemberGroup) -> None:
    require_access(actor, Level.EDIT, group)
    audit_deletion(actor, group.workspace, group)
    group.delete()


@transaction.atomic
def create_workspace(actor: Actor, workspace: Workspace) -> None:
    """Saves a new workspace with its creator as admin. Superusers only, since each workspace gets a quota."""
    creator = user_of(actor)
    if creator and not creator.is_superuser:
        raise PermissionDenied
    workspace.save()
    if creator:
        set_member(actor, workspace, creator, is_admin=True)


@transaction.atomic
def save_settings(actor: Actor, workspace: Workspace) -> None:
    require_access(actor, Level.EDIT, workspace)
    old = Workspace.objects.get(pk=workspace.pk)
    workspace.save(update_fields=[*SETTINGS, "name_hash"])
    for name in (name for name in SETTINGS if getattr(old, name) != getattr(workspace, name)):
        label = stored_label(f"setting.{name}", getattr(Workspace, name).field.verbose_name)
        before, after = (_describe_setting(row, name) for row in (old, workspace))
        values = {"setting": label, "old": before, "new": after}
        text = stored("audit.setting_changed", "Changed “%(setting)s” from %(old)s to %(new)s.", **values)
        audit(actor, workspace, Kind.SETTINGS, text)


def _describe_setting(workspace: Workspace, name: str) -> str | StoredMessage:
    value = getattr(workspace, name)
    if isinstance(value, bool | None):
        return stored("audit.on", "on") if value else stored("audit.off", "off")
    return LANGUAGES[value] if name == "language" else str(value)
