"""Bases for django-guardian's direct foreign-key grants. A generic grant would outlive its object."""

from typing import Any

from django.db.models import Q
from guardian.models import GroupObjectPermissionBase, UserObjectPermissionBase

from workspaces.access import Level, accessible
from workspaces.models import User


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
