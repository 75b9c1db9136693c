"""Leaves out the rows of a workspace that is being deleted. A row belongs to one through cascading foreign keys."""

from functools import cache
from typing import Any, TypeVar

from django.apps import apps
from django.db import models
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.db.models.expressions import RawSQL

M = TypeVar("M", bound=models.Model)


class NotDeleted(models.Manager[M]):
    """For a model that is looked up other than through its workspace or flow, as by a token or a timer."""

    def get_queryset(self) -> QuerySet[M]:
        model: Any = self.model
        return super().get_queryset().filter(not_deleted(model))


@cache
def not_deleted(model: Any) -> Q:
    """It adds no join, so it may go in a conditional UPDATE or a lock."""
    workspace: Any = apps.get_model("workspaces.Workspace")
    return Q(*(~_deleted_through(path) for path in paths_to(workspace, model)))


@cache
def paths_to(owner: type[models.Model], model: type[models.Model]) -> list[tuple[Any, ...]]:
    """Each chain of cascading foreign keys that leads from `model` to `owner`, the shortest first."""
    if issubclass(owner, model):
        return [()]
    keys: list[Any] = [field for field in model._meta.concrete_fields if field.is_relation]
    cascading = [key for key in keys if key.remote_field.on_delete is models.CASCADE]
    return sorted(((key, *rest) for key in cascading for rest in paths_to(owner, key.related_model)), key=len)


def lookup_of(path: tuple[Any, ...]) -> str:
    return "__".join(key.name for key in path) or "pk"


def _deleted_through(path: tuple[Any, ...]) -> Q:
    deleted = apps.get_model("jobs.Deletion")._base_manager.values("workspace")
    if len(path) > 1:
        deleted = path[0].related_model._base_manager.filter(**{f"{lookup_of(path[1:])}__in": deleted}).order_by()
        # Workspaces, flows and evaluations are few enough to list. Below them a list could hold a year of cases.
        if not hasattr(deleted.model, "name_hash"):
            return Q(Exists(deleted.filter(pk=OuterRef(path[0].attname))))
        deleted = deleted.values("pk")
    return Q(**{f"{lookup_of(path[:1])}__in": RawSQL(*deleted.query.sql_with_params())})
