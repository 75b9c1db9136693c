"""Shares a flow, an evaluation or a scorecard, and lists who has access to it and why."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import product
from typing import Any, NamedTuple, TypeAlias

from django.contrib.auth.models import Group
from django.db import transaction
from django.utils.translation import gettext as _
from guardian.shortcuts import assign_perm, get_groups_with_perms, get_users_with_perms, remove_perm

from evalsite.core.errors import UserError
from evalsite.core.stored_messages import DisplayText, stored
from evalsite.workspaces.access import Actor, Level, has_access, require_access, user_of
from evalsite.workspaces.audit import Kind, audit, describe_row
from evalsite.workspaces.grants import GroupGrant
from evalsite.workspaces.models import MemberGroup, User, Workspace

Grantee: TypeAlias = User | MemberGroup
ROLE_NAMES = {
    Level.READ: stored("role.reader", "Reader"),
    Level.REVIEW: stored("role.reviewer", "Reviewer"),
    Level.EDIT: stored("role.editor", "Editor"),
}


def possible_grantees(workspace: Workspace) -> list[Grantee]:
    members = User.objects.filter(memberships__workspace=workspace, is_active=True)
    return [*workspace.groups.all(), *sorted(members, key=lambda member: str(member).casefold())]


def grants_on(target: Any) -> dict[Grantee, Level]:
    """The level at which each member and group has a direct share of the target."""
    users: Any = get_users_with_perms(target, attach_perms=True, with_group_users=False)
    groups: Any = get_groups_with_perms(target, attach_perms=True)
    return {
        holder: next(level for level in reversed(Level) if _permission(target, level) in names)
        for holder in possible_grantees(target.workspace)
        if (names := (users if isinstance(holder, User) else groups).get(_for_guardian(holder)))
    }


@transaction.atomic
def share(actor: Actor, target: Any, holder: Grantee, level: Level | None) -> None:
    """Sets the holder's level on the target. None removes their direct share."""
    require_access(actor, Level.EDIT, target)
    if level and holder not in possible_grantees(target.workspace):
        raise UserError(_("%(name)s is not in this workspace.") % {"name": str(holder)})
    if level and level not in Level.available_for(type(target)):
        raise UserError(_("Only flows have reviewers."))
    if level and (sharer := user_of(actor)):
        _notify_new_readers(sharer, target, holder)
    for old in Level.available_for(type(target)):
        remove_perm(_permission(target, old), _for_guardian(holder), target)
    if level:
        assign_perm(_permission(target, level), _for_guardian(holder), target)
    names: dict[str, Any] = {"thing": describe_row(target), "holder": str(holder)}
    text = stored("audit.unshared", "Took %(thing)s away from %(holder)s.", **names)
    if level:
        text = stored("audit.shared", "Shared %(thing)s with %(holder)s as: %(role)s.", role=ROLE_NAMES[level], **names)
    audit(actor, target.workspace, Kind.SHARING, text)


def editors_of(target: Any) -> list[User]:
    members = User.objects.filter(memberships__workspace=target.workspace)
    return [member for member in members if has_access(member, Level.EDIT, target)]


def grant_to_creator(actor: Actor, target: Any) -> None:
    if creator := user_of(actor):
        assign_perm(_permission(target, Level.EDIT), creator, target)


def notify_joining_members(actor: Actor, group: MemberGroup, members: Collection[User]) -> None:
    """Tells each what the group lets them open that they could not before. Call it before they are added."""
    kinds: list[Any] = GroupGrant.__subclasses__()
    targets = dict.fromkeys(grant.content_object for kind in kinds for grant in kind.objects.filter(group=group.pk))
    for member, target in product(set(members) - {user_of(actor), *group.user_set.all()}, targets):
        if not has_access(member, Level.READ, target):
            text = stored(
                "notify.shared_by_group",
                "You can now open “%(name)s”, as a member of “%(group)s”.",
                name=target.name,
                group=group.title,
            )
            member.notifications.create(text=text, link=target.get_absolute_url())


def _notify_new_readers(sharer: User, target: Any, holder: Grantee) -> None:
    text = stored("notify.shared", "%(person)s shared “%(name)s” with you.", person=str(sharer), name=target.name)
    for member in [holder] if isinstance(holder, User) else holder.user_set.all():
        if not has_access(member, Level.READ, target):
            member.notifications.create(text=text, link=target.get_absolute_url())


def _permission(target: Any, level: Level) -> str:
    return f"{level.value}_{target._meta.model_name}"


def _for_guardian(holder: Grantee) -> User | Group:
    return holder if isinstance(holder, User) else Group(pk=holder.pk, name=holder.name)


class AccessReason(NamedTuple):
    level: Level
    text: DisplayText


class AccessEntry(NamedTuple):
    holder: Grantee
    # The role shared directly on the target. The Share dialog can change only this one.
    direct_level: Level | None
    reasons: list[AccessReason]

    @property
    def level(self) -> Level:
        return max((reason.level for reason in self.reasons), key=list(Level).index)


def access_list(viewer: User, target: Any) -> list[AccessEntry]:
    """The groups that the target is shared with, then every active member who can open it, by name."""
    grants = grants_on(target)
    reasons: dict[Grantee, list[AccessReason]] = defaultdict(list)
    for holder, reason in (*_admins(target), *_shared_here(grants), *_shared_through_flow(viewer, target)):
        if reason not in reasons[holder]:
            reasons[holder].append(reason)
    listed = [holder for holder in possible_grantees(target.workspace) if holder in reasons]
    return [AccessEntry(holder, grants.get(holder), reasons[holder]) for holder in listed]


def superusers_outside(target: Any) -> list[User]:
    """The active superusers who are not members of the target's workspace."""
    superusers = User.objects.filter(is_superuser=True, is_active=True).order_by("username")
    return list(superusers.exclude(memberships__workspace=target.workspace))


def _admins(target: Any) -> Iterator[tuple[Grantee, AccessReason]]:
    for membership in target.workspace.memberships.select_related("user"):
        if membership.is_admin:
            yield membership.user, AccessReason(Level.EDIT, _("Editor, as a workspace admin"))
        elif membership.user.is_superuser:
            yield membership.user, AccessReason(Level.EDIT, _("Editor, as an admin of this server"))


def _shared_here(grants: dict[Grantee, Level]) -> Iterator[tuple[Grantee, AccessReason]]:
    for holder, level in grants.items():
        role = ROLE_NAMES[level]
        yield holder, AccessReason(level, _("%(role)s, shared directly") % {"role": role})
        if isinstance(holder, MemberGroup):
            text = _("%(role)s, through the group “%(group)s”") % {"role": role, "group": holder.title}
            yield from ((member, AccessReason(level, text)) for member in holder.user_set.all())


def _shared_through_flow(viewer: User, target: Any) -> Iterator[tuple[Grantee, AccessReason]]:
    """Access to an evaluation through its flow. Group names are shown only to the flow's editors."""
    if (flow := getattr(target, "flow", None)) is None:
        return
    names_groups = has_access(viewer, Level.EDIT, flow)
    for holder, level in grants_on(flow).items():
        role = ROLE_NAMES[level]
        text = _("%(role)s, through the flow") % {"role": role}
        if isinstance(holder, User):
            yield holder, AccessReason(level, text)
            continue
        if names_groups:
            text = _("%(role)s, through the flow and the group “%(group)s”") % {"role": role, "group": holder.title}
        yield from ((member, AccessReason(level, text)) for member in holder.user_set.all())
