"""What the routes share: authentication, the workspace parameter, paging and file bodies."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

from django.db.models import Model, QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext as _
from ninja import Header, Schema
from ninja.security import HttpBearer
from pydantic import BaseModel, Field

from evalsite.api.actions import owner_of
from evalsite.core.errors import UserError
from evalsite.operations.local import LocalBackend
from evalsite.workspaces.models import User

T = TypeVar("T")
M = TypeVar("M", bound=Model)

KEY = Header(
    None,
    alias="Idempotency-Key",
    min_length=1,
    max_length=255,
    description="For 24 hours, the same request with the same key starts nothing more, and answers 200.",
)


class ApiRequest(HttpRequest):
    auth: User


class PersonalToken(HttpBearer):
    """Bearer-token authentication. Session cookies are not accepted, so the routes need no CSRF protection."""

    def authenticate(self, request: HttpRequest, token: str) -> User:
        return owner_of(token.strip())


class Scope(BaseModel):
    workspace: str | None = Field(None, description="Its name. Needed only where the token's owner has several.")

    def backend(self, request: ApiRequest) -> LocalBackend:
        return LocalBackend(request.auth, self.workspace)


class ListPage(Schema, Generic[T]):
    items: list[T]
    next: int | None = Field(description="Give it as `cursor` for the next page. Null on the last.")


class Paging(BaseModel):
    limit: int = Field(50, ge=1, le=200)
    cursor: int | None = Field(None, ge=0, le=10**18, description="The previous page's `next`.")

    def page(self, rows: QuerySet[M], shown: Callable[[list[M]], list[Any]] = list) -> dict[str, Any]:
        """Return one page, newest first. The cursor is an id, so rows added meanwhile cause no repeat or gap."""
        rows = rows if self.cursor is None else rows.filter(pk__lt=self.cursor)
        found = list(rows.order_by("-pk")[: self.limit + 1])
        is_last, found = len(found) <= self.limit, found[: self.limit]
        return {"items": shown(found), "next": None if is_last else found[-1].pk}


def body_file(request: ApiRequest) -> bytes:
    if request.content_type == "multipart/form-data":
        raise UserError(_("Send the file itself as the body, as with curl's --data-binary, and not as a form."))
    return request.body


def file_body_schema(*media_types: str) -> dict[str, Any]:
    content = {media_type: {"schema": {"type": "string"}} for media_type in media_types}
    return {"requestBody": {"required": True, "content": content}}
