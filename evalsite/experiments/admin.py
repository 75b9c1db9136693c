"""Django admin for experiments. They are started, cancelled and deleted on their own pages."""

from django.contrib import admin

from evalsite.experiments.models import Experiment, Variant
from evalsite.workspaces.admin_base import ReadOnlyAdmin, ReadOnlyInline


class VariantInline(ReadOnlyInline):
    model = Variant
    fields = ["position", "name", "run"]


@admin.register(Experiment)
class ExperimentAdmin(ReadOnlyAdmin):
    list_display = ["__str__", "flow", "evaluation", "started_at"]
    fields = ["flow", "evaluation", "repeats", "answer", "started_by", "started_at"]
    inlines = [VariantInline]
