from django.urls import path

from evalsite.experiments import views

urlpatterns = [
    path("flows/<int:pk>/experiments/", views.experiments, name="experiments"),
    path("flows/<int:pk>/experiments/new/", views.new, name="new_experiment"),
    path("flows/<int:pk>/experiments/forecast/", views.forecast, name="experiment_forecast"),
    path("experiments/<int:pk>/", views.experiment, name="experiment"),
    path("experiments/<int:pk>/simulations/<uuid:key>/", views.simulation, name="experiment_simulation"),
    path("experiments/<int:pk>/cancel/", views.cancel, name="cancel_experiment"),
    path("experiments/<int:pk>/delete/", views.delete, name="delete_experiment"),
    path("variants/<int:pk>/use/", views.use, name="use_variant"),
]
