"""Bases for django-guardian's direct foreign-key grants. A generic grant would outlive its object."""

from typing import Any

from django.db.models import Model, Q
from guardian.models import GroupObjectPermissionBase, UserObjectPermissionBase

from workspaces.access import Level, accessible, granted
from workspaces.models import User, Workspace


def shared_in_workspace(model: type[Model], user: User, level: Level) -> Q:
    """Admins reach everything in their workspace. A grant counts only while its holder is a member."""
    shared = Q(workspace__in=accessible(Workspace, user)) & granted(model, user, level)
    return Q(workspace__in=accessible(Workspace, user, Level.EDIT)) | shared


class _SeenByEditors:
    _meta: Any

    @classmethod
    def reach(cls, user: User, level: Level) -> Q:
        shared = cls._meta.get_field("content_object").related_model
        return Q(content_object__in=accessible(shared, user, Level.EDIT))


class UserGrant(_SeenByEditors, UserObjectPermissionBase):
    class Meta(UserObjectPermissionBase.Meta):
        abstract = True


class GroupGrant(_SeenByEditors, GroupObjectPermissionBase):
    class Meta(GroupObjectPermissionBase.Meta):
        abstract = True


def revoke_all(user: User, workspace: Workspace) -> None:
    user.groups.remove(*workspace.groups.values_list("pk", flat=True))
    kinds: list[Any] = UserGrant.__subclasses__()
    for grant in (grant for kind in kinds for grant in kind.objects.filter(user=user)):
        if grant.content_object.workspace == workspace:
            grant.delete()
