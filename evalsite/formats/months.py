"""Lists the months for the catalogues. Django's own Portuguese gives them capitals, which a sentence must not have."""

from django.utils.translation import gettext_noop as _

MONTHS = [_("January"), _("February"), _("March"), _("April"), _("May"), _("June"), _("July"), _("August")]
MONTHS += [_("September"), _("October"), _("November"), _("December")]
