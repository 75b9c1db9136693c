from typing import Any

from django.contrib import admin

from api.models import IdempotencyKey, Token
from api.tokens import revoke_token
from workspaces.admin_base import ReadOnlyAdmin, UneditableAdmin


@admin.register(Token)
class TokenAdmin(UneditableAdmin):
    list_display = ["name", "user", "expires_at", "last_used_at"]

    def delete_model(self, request: Any, obj: Token) -> None:
        revoke_token(request.user, obj)


@admin.register(IdempotencyKey)
class IdempotencyKeyAdmin(ReadOnlyAdmin):
    list_display = ["__str__", "user", "run_ids", "created_at"]
