from functools import partial

from django.apps import AppConfig
from django.utils.formats import date_format, number_format
from django.utils.translation import gettext

from records import phrases


class EvalsiteApp(AppConfig):
    name = "evalsite"

    def ready(self) -> None:
        phrases.translate = gettext
        phrases.write_number = partial(number_format, force_grouping=True)
        phrases.write_day = partial(date_format, format="SHORT_DATE_FORMAT")
