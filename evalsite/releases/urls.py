from django.urls import path

from evalsite.releases import views

urlpatterns = [
    path("runs/<int:pk>/compare/", views.choose_run, name="compare_with"),
    path("runs/<int:pk>/compare/<int:old_pk>/", views.comparison, name="comparison"),
    path("runs/<int:pk>/compare/<int:old_pk>/confirm/", views.confirm_changes, name="confirm_changes"),
    path("runs/<int:pk>/compare/<int:old_pk>/<uuid:key>/", views.compared_simulation, name="compared_simulation"),
    path("flows/<int:pk>/release/", views.release, name="release"),
    path("flows/<int:pk>/release/rule/", views.set_publishing_rule, name="release_rule"),
    path("flows/<int:pk>/release/budgets/", views.budgets, name="budgets"),
    path("release-checks/<int:pk>/", views.check, name="release_check"),
    path("release-checks/<int:pk>/confirm/", views.confirm_all, name="confirm_release"),
    path("release-checks/<int:pk>/cancel/", views.cancel, name="cancel_release"),
    path("release-checks/<int:pk>/summary.md", views.check_summary, name="release_summary"),
    path("flows/<int:pk>/publish/", views.publish_draft, name="publish_draft"),
    path("snapshots/<int:pk>/publish/", views.publish_snapshot, name="publish_snapshot"),
    path("snapshots/<int:pk>/undo/<int:old_pk>/<slug:edit_id>/", views.undo, name="undo_edit"),
    path("evaluations/<int:pk>/schedule/", views.schedule, name="schedule"),
]
