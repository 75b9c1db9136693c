from django.urls import path

from evalsite.mutation_tests import views

urlpatterns = [
    path("flows/<int:pk>/test-the-tests/", views.mutation_tests, name="mutation_tests"),
    path("mutation-tests/<int:pk>/", views.mutation_test, name="mutation_test"),
    path("mutation-tests/<int:pk>/cancel/", views.cancel, name="cancel_mutation_test"),
    path("broken-variants/<int:pk>/", views.broken_variant, name="broken_variant"),
    path("broken-variants/<int:pk>/suggest/", views.suggest, name="suggest_for_variant"),
]
