"""What every page and form is rendered with."""

from functools import partial
from typing import Any

from django.conf import settings
from django.forms.renderers import TemplatesSetting
from django.http import HttpRequest
from django.utils.functional import SimpleLazyObject

from gateway.provider import NO_PROVIDER, PRACTICE_MODEL
from workspaces.views import bell_state


class FormRenderer(TemplatesSetting):
    form_template_name = "forms/form.html"
    field_template_name = "forms/field.html"


def frame(request: HttpRequest) -> dict[str, Any]:
    return {
        "is_practice": settings.AGENT_MODEL == PRACTICE_MODEL,
        "missing_model": None if settings.MODEL_PROVIDER else NO_PROVIDER,
        # Lazy, so that a partial does not pay for the frame.
        "bell": SimpleLazyObject(partial(bell_state, getattr(request, "user", None))),  # type: ignore[arg-type]
    }
