"""The parts that models play."""

from typing import Literal

from records.phrases import Phrase
from records.phrases import phrase as _

Role = Literal["agent", "customer", "judge", "writer"]
ROLE_LABELS: dict[Role, Phrase] = {
    "agent": _("Agent"),
    "customer": _("Simulated customer"),
    "judge": _("Judge"),
    "writer": _("Scenario writer"),
}
