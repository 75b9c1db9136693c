from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class ReviewsApp(AppConfig):
    name = "reviews"
    verbose_name = _("Reviews")

    def ready(self) -> None:
        from evaluations.erasure import erasing
        from reviews.erasure import forget_texts

        erasing.connect(forget_texts)
