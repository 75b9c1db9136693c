from django.urls import path

from usage import views

urlpatterns = [
    path("workspaces/<int:pk>/usage/", views.report_page, name="usage"),
    path("workspaces/<int:pk>/usage.csv", views.export, {"kind": "csv"}, name="usage_csv"),
    path("workspaces/<int:pk>/usage.xlsx", views.export, {"kind": "xlsx"}, name="usage_xlsx"),
    path("workspaces/<int:pk>/usage/grant/", views.grant, name="grant_cases"),
    path("workspaces/<int:pk>/usage/prices/", views.prices, name="prices"),
    path("workspaces/<int:pk>/usage/cap/", views.spending_cap, name="spending_cap"),
]
