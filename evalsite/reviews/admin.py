"""Django admin for reviews. All of it is read-only."""

from typing import Any

from django.contrib import admin

from evalsite.reviews.models import Answer, CaseAssignment, CaseNote, JudgeTest, OffScript
from evalsite.workspaces.admin_base import ReadOnlyAdmin
from evaluations.models import Case


class CaseAttachmentAdmin(ReadOnlyAdmin):
    show_full_result_count = False

    def get_list_select_related(self, request: Any) -> list[str]:
        """Django's default would also load each case's run and snapshot."""
        return [field.name for field in self.opts.fields if field.is_relation]

    def get_queryset(self, request: Any) -> Any:
        return super().get_queryset(request).defer(*(f"case__{name}" for name in Case.BULKY))


@admin.register(Answer)
class AnswerAdmin(CaseAttachmentAdmin):
    list_display = ["case", "choice", "author", "at", "is_blind"]


@admin.register(CaseNote)
class CaseNoteAdmin(CaseAttachmentAdmin):
    list_display = ["case", "author", "at"]


@admin.register(CaseAssignment)
class CaseAssignmentAdmin(CaseAttachmentAdmin):
    list_display = ["case", "assignee", "at"]


@admin.register(OffScript)
class OffScriptAdmin(CaseAttachmentAdmin):
    list_display = ["case", "marked_by"]


@admin.register(JudgeTest)
class JudgeTestAdmin(ReadOnlyAdmin):
    list_display = ["__str__", "flow", "status", "started_at"]
    fields = ["flow", "status", "message", "started_by", "started_at"]
