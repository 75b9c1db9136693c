"""Marking that the simulated customer went off script, and how often that happens. It changes no verdict."""

from dataclasses import dataclass

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet

from evaluations.models import Case, Grade
from evaluations.report import percent
from records.phrases import Refusal
from records.phrases import phrase as _
from reviews.cases import conversation_key, has_script, lock_for_review
from reviews.models import OffScript
from workspaces.models import User


@transaction.atomic
def mark_off_script(reviewer: User, case: Case, is_off_script: bool) -> None:
    case = lock_for_review(reviewer, case)
    if not has_script(case):
        raise Refusal(_("No model played the customer in this case."))
    if is_off_script:
        OffScript.objects.get_or_create(case=case, defaults={"marked_by": reviewer})
    else:
        OffScript.objects.filter(case=case).delete()


@dataclass(frozen=True)
class OffScriptRate:
    """Out of the conversations that a model played and a person has reviewed: nobody knows about the others."""

    marked: list[Case]
    reviewed: int

    @classmethod
    def among(cls, cases: QuerySet[Case]) -> "OffScriptRate":
        answered = Exists(Grade.objects.filter(case=OuterRef("pk"), rated_by__isnull=False))
        seen = cases.filter(Q(answered) | Q(off_script__isnull=False), scenario__isnull=False)
        loaded = seen.defer("transcript").select_related("off_script").prefetch_related("run").order_by("pk")
        scripted = list(filter(has_script, loaded))
        marked = {conversation_key(case): case for case in scripted if hasattr(case, "off_script")}
        return cls(list(reversed(marked.values())), len(set(map(conversation_key, scripted))))

    @property
    def percent(self) -> int | None:
        return percent(len(self.marked), self.reviewed)
