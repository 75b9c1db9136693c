from django.urls import path

from authoring.views import coverage, folders, selection

urlpatterns = [
    path("flows/<int:pk>/coverage/", coverage.coverage_map, name="coverage"),
    path("flows/<int:pk>/coverage/<slug:section>/<slug:part_id>/", coverage.fill_gap, name="fill_gap"),
    path("flows/<int:pk>/evaluations/folder/", folders.rename, name="rename_folder"),
    path("evaluations/<int:pk>/simulations/selected/", selection.selected, name="selected_simulations"),
]
