from django.urls import path

from evalsite.insights.views import editing, pages

urlpatterns = [
    path("flows/<int:pk>/topics/", pages.topics, name="topics"),
    path("flows/<int:pk>/topics/update/", editing.update, name="update_topics"),
    path("flows/<int:pk>/topics/new/", editing.add, name="new_topic"),
    path("topics/<int:pk>/", pages.topic, name="topic"),
    path("topics/<int:pk>/edit/", editing.edit, name="edit_topic"),
    path("topics/<int:pk>/merge/", editing.merge, name="merge_topics"),
    path("topics/<int:pk>/split/", editing.split, name="split_topic"),
    path("flows/<int:pk>/topics/move/", editing.move, name="move_conversations"),
    path("topic-groups/<int:pk>/edit/", editing.edit_group, name="edit_topic_group"),
]
