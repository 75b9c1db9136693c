"""Who may read and edit what. Each model states its rule in `permission_filter`, and all checks use it."""

from enum import Enum
from functools import lru_cache
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar, cast

from django.contrib.auth import get_user_model
from django.core.exceptions import PermissionDenied
from django.db.models import Model, Q, QuerySet
from django.db.models.expressions import RawSQL
from django.http import Http404, HttpRequest

from evalsite.jobs.deleted_rows import not_deleted

if TYPE_CHECKING:
    from evalsite.workspaces.models import User

M = TypeVar("M", bound=Model)


class Level(Enum):
    """The values are the verbs of Django's permission names."""

    READ = "view"
    # Only flows have reviewers.
    REVIEW = "review"
    EDIT = "change"

    @classmethod
    def of(cls, request: HttpRequest) -> "Level":
        """The level that a request needs: EDIT for a POST, and READ otherwise."""
        return cls.EDIT if request.method == "POST" else cls.READ

    @classmethod
    def available_for(cls, model: type[Model]) -> list["Level"]:
        """The levels at which this model can be shared, from the lowest to the highest."""
        has_reviewers = f"review_{model._meta.model_name}" in dict(model._meta.permissions)
        return [level for level in cls if level is not cls.REVIEW or has_reviewers]


class SystemActor(Enum):
    """The actor for commands and scheduled tasks. It has every permission, as a shell on the server does."""

    SHELL = "shell"


SYSTEM_ACTOR = SystemActor.SHELL
Actor: TypeAlias = "User | SystemActor"


def user_of(actor: Actor) -> "User | None":
    return None if actor is SYSTEM_ACTOR else actor


def accessible(model: type[M], actor: Actor, level: Level = Level.READ) -> QuerySet[M]:
    if actor is SYSTEM_ACTOR or (actor.is_active and actor.is_superuser):
        return model._default_manager.filter(not_deleted(model))
    return _cached_queryset(model, actor.pk, level).all() if actor.is_active else model._default_manager.none()


@lru_cache(1000)
def _cached_queryset(model: Any, user_id: int, level: Level) -> QuerySet[Any]:
    """Caches the query, which is slow to build, but not its rows. So `permission_filter` must not read the database."""
    rule = model.permission_filter(get_user_model()(pk=user_id), level)
    return cast(QuerySet[Any], model._default_manager.filter(with_compiled_subqueries(rule)))


def with_compiled_subqueries(rule: Any) -> Any:
    """The same rule with its subqueries as SQL, which Django would otherwise write again for every query."""
    if isinstance(rule, Q):
        return Q.create(list(map(with_compiled_subqueries, rule.children)), rule.connector, rule.negated)
    if isinstance(rule, tuple) and isinstance(rows := rule[1], QuerySet):
        ids = rows if rows.query.has_select_fields else rows.values("pk")
        return rule[0], RawSQL(*ids.order_by().query.sql_with_params())
    return rule


def has_access(actor: Actor, level: Level, target: Model) -> bool:
    return accessible(type(target), actor, level).filter(pk=target.pk).exists()


def require_access(actor: Actor, level: Level, target: Model) -> None:
    """Raises Http404 if the actor cannot even read the target, and PermissionDenied if they only lack `level`."""
    if not has_access(actor, level, target):
        raise PermissionDenied if level is not Level.READ and has_access(actor, Level.READ, target) else Http404


def get_or_404(model: type[M], actor: Actor, pk: int, level: Level = Level.READ) -> M:
    target = accessible(model, actor).filter(pk=pk).first()
    if target is None:
        raise Http404
    if level is not Level.READ:
        require_access(actor, level, target)
    return target
