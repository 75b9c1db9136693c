from django.urls import path

from authoring.views import coverage

urlpatterns = [
    path("flows/<int:pk>/coverage/", coverage.coverage_map, name="coverage"),
    path("flows/<int:pk>/coverage/<slug:section>/<slug:part_id>/", coverage.fill_gap, name="fill_gap"),
]
