from django.contrib.auth import views as auth
from django.urls import path

from workspaces import views

urlpatterns = [
    path("sign-in/", views.SignIn.as_view(), name="login"),
    path("password/", views.change_password, name="change_password"),
    path("sign-out/", auth.LogoutView.as_view(), name="logout"),
    path("notifications/", views.notifications, name="notifications"),
    path("notifications/bell/", views.bell, name="bell"),
]
