from django.urls import path

from evalsite.exports import views
from evalsite.workspaces.view_helpers import SPREADSHEETS

urlpatterns = [
    path(f"{address}.{kind}", view, {"kind": kind}, name=f"{name}_{kind}")
    for name, address, view in (
        ("conversations", "flows/<int:pk>/conversations", views.conversations),
        ("topics", "flows/<int:pk>/topics", views.topics),
        ("scores", "monitors/<int:pk>/scores", views.scores),
    )
    for kind in SPREADSHEETS
]
