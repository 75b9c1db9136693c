from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class ReviewsApp(AppConfig):
    name = "reviews"
    verbose_name = _("Reviews")
