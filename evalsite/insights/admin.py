"""Django admin for topics. They are edited on their own pages."""

from django.contrib import admin

from evalsite.insights.models import Topic, TopicGroup, TopicSet
from evalsite.workspaces.admin_base import ReadOnlyAdmin


@admin.register(TopicSet)
class TopicSetAdmin(ReadOnlyAdmin):
    list_display = ["flow", "embedding_model", "updated_at", "error"]
    fields = ["flow", "embedding_model", "updated_at", "error"]


@admin.register(TopicGroup)
class TopicGroupAdmin(ReadOnlyAdmin):
    list_display = ["name", "flow"]
    fields = ["name", "flow"]


@admin.register(Topic)
class TopicAdmin(ReadOnlyAdmin):
    list_display = ["name", "group", "flow"]
    fields = ["name", "description", "group", "flow"]
    list_select_related = ["group", "flow"]
    search_fields = ["name"]
