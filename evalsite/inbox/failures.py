"""When a customer counts as satisfied, and a real conversation as failed."""

from django.db.models import Q

# On a scale of 1 to 5, these are 4 and 5, and 1 and 2. On one of 0 to 10, they are 7 and over, and 4 and under.
SATISFIED_FROM, UNSATISFIED_UP_TO = 65, 40
SATISFIED = Q(rating__gte=SATISFIED_FROM)
NEUTRAL = Q(rating__gt=UNSATISFIED_UP_TO, rating__lt=SATISFIED_FROM)
UNSATISFIED = Q(rating__lte=UNSATISFIED_UP_TO)
BAD_ENDING = Q(ending__in=["handoff", "abandoned"])

# The customer rated the AI agent poorly, a monitor failed it, or it ended badly and no monitor passed it.
FAILED = (Q(agent_spoke=True) & UNSATISFIED) | Q(quality="failed") | (BAD_ENDING & ~Q(quality="passed"))
