"""The URLs of destinations and deliveries."""

from django.urls import path

from evalsite.notifications import views

urlpatterns = [
    path("workspaces/<int:pk>/destinations/", views.index, name="destinations"),
    path("workspaces/<int:pk>/destinations/new/", views.new, name="new_destination"),
    path("workspaces/<int:pk>/digest/", views.workspace_digest, name="workspace_digest"),
    path("destinations/<int:pk>/", views.detail, name="destination"),
    path("destinations/<int:pk>/settings/", views.change, name="destination_settings"),
    path("destinations/<int:pk>/test/", views.test, name="test_destination"),
    path("destinations/<int:pk>/digest/", views.destination_digest, name="destination_digest"),
    path("destinations/<int:pk>/digest/send/", views.send_digest, name="send_digest"),
    path("destinations/<int:pk>/secret/", views.replace_secret, name="replace_secret"),
    path("destinations/<int:pk>/delete/", views.delete, name="delete_destination"),
    path("deliveries/<int:pk>/again/", views.send_again, name="send_again"),
]
