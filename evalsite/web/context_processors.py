"""The template context that every page gets, and the renderer of forms."""

from functools import cache, partial
from typing import Any

from django.conf import settings
from django.forms.renderers import TemplatesSetting
from django.http import HttpRequest
from django.utils.functional import SimpleLazyObject

from evalsite.llm.config import NO_PROVIDER, PRACTICE_MODEL
from evalsite.llm.providers.model_roles import model_roles_of
from evalsite.web.first_steps import first_steps
from evalsite.workspaces.access import Level, accessible, has_access
from evalsite.workspaces.models import Workspace
from evalsite.workspaces.views import bell_state
from usage.ledger import allowance_of
from usage.spending_cap import capped_spending


class FormRenderer(TemplatesSetting):
    form_template_name = "forms/form.html"
    field_template_name = "forms/field.html"


def base_context(request: HttpRequest) -> dict[str, Any]:
    """Returns the sidebar's and header's values. Most are lazy, so an htmx partial runs no query for them."""
    user: Any = getattr(request, "user", None)
    workspace: Workspace | None = getattr(request, "workspace", None)
    roles = cache(lambda: model_roles_of(workspace.pk if workspace else None))
    return {
        "workspace": workspace,
        "other_workspaces": accessible(Workspace, user).exclude(pk=workspace.pk) if workspace else [],
        "is_workspace_admin": cache(lambda: workspace is not None and has_access(user, Level.EDIT, workspace)),
        "allowance": cache(lambda: workspace and allowance_of(workspace)),
        "capped_spending": cache(lambda: workspace and capped_spending(workspace)),
        "is_practice": lambda: PRACTICE_MODEL in roles().models.values(),
        "missing_model": lambda: None if roles().is_complete else NO_PROVIDER,
        "first_steps": cache(lambda: first_steps(user, workspace)),
        "sign_on_name": settings.OIDC and settings.OIDC["name"],
        "bell": SimpleLazyObject(partial(bell_state, user)),
    }
