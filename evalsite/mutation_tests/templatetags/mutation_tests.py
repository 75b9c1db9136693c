"""The banner that leads from a run's page to the test of the tests that it belongs to."""

from typing import Any

from django import template

from evalsite.mutation_tests.models import PlayedRun, Suggestion
from evaluations.models import Run

register = template.Library()


@register.inclusion_tag("mutation_tests/run_banner.html")
def mutation_test_of(run: Run) -> dict[str, Any]:
    if played := PlayedRun.objects.filter(run=run).first():
        return {"variant": played.variant, "source": played.variant or played.test}
    if suggestion := Suggestion.objects.filter(broken_run=run).first():
        return {"variant": suggestion.variant, "source": suggestion.variant}
    suggestion = Suggestion.objects.filter(unbroken_run=run).first()
    return {"source": suggestion and suggestion.variant}
