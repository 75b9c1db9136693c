from django.contrib import admin
from django.urls import include, path

from evalsite.web import unsaved_forms, views

urlpatterns = [
    path("", views.home, name="home"),
    path("unsaved/<slug:key>/", unsaved_forms.show_kept, name="unsaved_form"),
    path("health/", views.health_page, name="health"),
    path("healthz", views.healthz, name="healthz"),
    path("healthz/workers", views.healthz, {"with_workers": True}, name="healthz_workers"),
    path("", include("evalsite.workspaces.urls")),
    path("", include("evalsite.accounts.urls")),
    path("", include("evalsite.llm.providers.urls")),
    path("", include("usage.urls")),
    # Before the flows' URLs, whose pattern for any tab would also match this one.
    path("", include("evalsite.traces.urls")),
    path("", include("evalsite.exports.urls")),
    path("", include("evalsite.flows.urls")),
    path("", include("evalsite.flows.indexing.urls")),
    path("", include("evaluations.urls")),
    path("", include("scorecards.urls")),
    path("", include("evalsite.inbox.urls")),
    path("", include("evalsite.monitors.urls")),
    path("", include("evalsite.insights.urls")),
    path("", include("evalsite.assistant.urls")),
    path("", include("evalsite.topic_fixes.urls")),
    path("", include("evalsite.authoring.urls")),
    path("", include("evalsite.releases.urls")),
    path("", include("evalsite.reviews.urls")),
    path("", include("evalsite.notifications.urls")),
    path("", include("evalsite.inbox.helpdesks.urls")),
    path("", include("evalsite.article_sources.urls")),
    path("", include("evalsite.search_tests.urls")),
    path("", include("evalsite.mutation_tests.urls")),
    path("", include("evalsite.experiments.urls")),
    path("", include("evalsite.article_health.urls")),
    path("", include("evalsite.api.urls")),
    path("admin/", admin.site.urls),
]
