from django.contrib.auth import views as auth
from django.urls import path

from workspaces import views

urlpatterns = [
    path("sign-in/", auth.LoginView.as_view(template_name="workspaces/sign_in.html"), name="login"),
    path("sign-out/", auth.LogoutView.as_view(), name="logout"),
    path("notifications/", views.notifications, name="notifications"),
    path("notifications/bell/", views.bell, name="bell"),
]
