from functools import partial

from django.apps import AppConfig
from django.conf import settings
from django.utils.formats import date_format, number_format
from django.utils.translation import gettext

from evalsite.core import translation
from evalsite.core.http import proxy


class EvalsiteApp(AppConfig):
    name = "evalsite"

    def ready(self) -> None:
        proxy.configured = getattr(settings, "OUTBOUND_PROXY", None)
        translation.translate = gettext
        translation.format_number = partial(number_format, force_grouping=True)
        translation.format_day = partial(date_format, format="DATE_FORMAT")
        translation.format_month = partial(date_format, format="YEAR_MONTH_FORMAT")
