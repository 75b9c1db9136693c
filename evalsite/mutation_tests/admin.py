"""Django admin for tests of the tests. They are started on their own page."""

from django.contrib import admin

from evalsite.mutation_tests.models import MutationTest
from evalsite.workspaces.admin_base import ReadOnlyAdmin


@admin.register(MutationTest)
class MutationTestAdmin(ReadOnlyAdmin):
    list_display = ["flow", "status", "started_at"]
    fields = ["flow", "snapshot", "status", "problem", "started_by", "started_at"]
