from django.apps import AppConfig
from django.db.models.signals import post_delete
from django.utils.translation import gettext_lazy as _


class ApiApp(AppConfig):
    name = "api"
    verbose_name = _("API")

    def ready(self) -> None:
        from api.tokens import drop_tokens_of_leaver

        post_delete.connect(drop_tokens_of_leaver, "workspaces.Membership")
