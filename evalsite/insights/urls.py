from django.urls import path

from evalsite.insights.views import pages

urlpatterns = [
    path("flows/<int:pk>/topics/", pages.topics, name="topics"),
    path("topics/<int:pk>/", pages.topic, name="topic"),
]
