"""The URLs of a topic's causes and fixes."""

from django.urls import path

from evalsite.topic_fixes import views

urlpatterns = [
    path("topics/<int:pk>/causes/", views.causes, name="topic_causes"),
    path("topics/<int:pk>/operator/", views.ask_operator, name="topic_operator"),
    path("topics/<int:pk>/before-after/", views.before_after, name="topic_before_after"),
    path("topic-fixes/<int:pk>/delete/", views.forget_fix, name="forget_topic_fix"),
]
