"""A test's result, for its page, its notification and the API."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from evalsite.core.stored_messages import StoredMessage, stored
from evalsite.llm.calls.models import CallTotal
from evalsite.mutation_tests.caught_or_missed import Outcome
from evalsite.mutation_tests.models import BrokenVariant, MutationTest
from evalsite.mutation_tests.plan import MOST_PARTS, LeftOut
from evaluations.models import Case
from evaluations.models.case_queries import WORST_FIRST
from usage.costs import Cost
from usage.spending import priced_sums, prices_of

SECTION_LABELS = {
    "procedures": gettext_lazy("Procedures"),
    "guidance": gettext_lazy("Guidance"),
    "articles": gettext_lazy("Articles"),
}


@dataclass(frozen=True)
class Result:
    test: MutationTest

    @cached_property
    def variants(self) -> list[BrokenVariant]:
        bulky = [f"case__{name}" for name in Case.BULKY]
        return list(self.test.variants.select_related("case", "suggestion").defer("simulation_keys", *bulky))

    @property
    def caught(self) -> list[BrokenVariant]:
        return [it for it in self.variants if it.outcome == Outcome.CAUGHT]

    @property
    def missed(self) -> list[BrokenVariant]:
        return [it for it in self.variants if it.is_missed]

    @property
    def without_result(self) -> list[BrokenVariant]:
        """Neither caught nor missed. Once the test has ended, that includes those that it did not get to."""
        outcomes = (Outcome.ERROR, Outcome.ALREADY_FAILING, *([] if self.test.is_running else [""]))
        return [it for it in self.variants if it.outcome in outcomes]

    @property
    def decided(self) -> int:
        return sum(bool(it.outcome) for it in self.variants)

    @property
    def headline(self) -> StoredMessage:
        values = {"caught": len(self.caught), "total": len(self.caught) + len(self.missed)}
        if self.test.is_running and self.test.left_out is None:
            return stored("mutation.unbroken", "Playing the simulations on the unbroken agent.")
        if self.test.is_running:
            progress = {"done": self.decided, "total": len(self.variants)}
            return stored("mutation.running", "Playing the broken agents: %(done)s of %(total)s done.", **progress)
        if not values["total"]:
            return stored("mutation.no_result", "There is no result.")
        if self.test.status != MutationTest.Status.COMPLETED:
            return stored("mutation.stopped", "Stopped early. Your tests had caught %(caught)s of %(total)s.", **values)
        return stored("mutation.caught", "Your tests caught %(caught)s of %(total)s.", **values)

    @cached_property
    def not_passing(self) -> list[Case]:
        """The first case of each simulation that did not pass on the unbroken agent, and so can catch nothing."""
        unbroken = Case.objects.finished().filter(run__in=self.test.played.filter(variant=None).values("run"))
        first: dict[object, Case] = {}
        for case in unbroken.defer(*Case.BULKY).order_by("pk"):
            if case.simulation_key not in first or first[case.simulation_key].display_status in ("error", "undecided"):
                first[case.simulation_key] = case
        return [it for it in first.values() if it.display_status in WORST_FIRST]

    @cached_property
    def cases(self) -> int:
        return Case.objects.finished().filter(run__in=self.test.played.values("run")).count()

    @cached_property
    def cost(self) -> Cost:
        totals = CallTotal.objects.filter(run_id__in=self.test.played.values("run"))
        return Cost.total(it.cost for it in priced_sums(totals, prices_of(self.test.flow.workspace_id)))

    @property
    def left_out(self) -> list[str]:
        return list(left_out_sentences(self.test.left_out or []))


def left_out_sentences(sections: Iterable[LeftOut]) -> Iterator[str]:
    for it in sections:
        values = {"section": SECTION_LABELS[it.section], "most": MOST_PARTS, "used": it.used, "unused": it.unused}
        if it.used:
            yield (
                _("%(section)s: a test breaks %(most)s that simulations use. Left out for the next tests: %(used)s.")
                % values
            )
        if it.unused:
            yield (
                _("%(section)s: %(most)s that no simulation uses are misses. Left out, and unused too: %(unused)s.")
                % values
            )


def explanation(variant: BrokenVariant) -> str:
    """Why the variant has its outcome, in a sentence."""
    case = variant.case
    sentences = {
        Outcome.CAUGHT: _("“%(simulation)s” caught it. %(why)s"),
        Outcome.MISSED: _("The simulations that use this part still pass, such as “%(simulation)s”."),
        Outcome.UNUSED: _("No simulation uses this part."),
        Outcome.FLAKY: _("“%(simulation)s” failed, but playing it again on both agents showed that it is flaky."),
        Outcome.ALREADY_FAILING: _("The simulations that use this part fail without the mistake too. %(why)s"),
        Outcome.ERROR: _("“%(simulation)s” might catch it, but ended in errors. %(why)s"),
    }
    if variant.test.evaluation_names:
        sentences[Outcome.UNUSED] = _("No simulation in the chosen evaluations uses this part.")
    if variant.mutation.section == "guidance":
        # Every simulation is given the rule, so one of them is no example of its use.
        sentences[Outcome.MISSED] = _("Every simulation that was played still passes.")
    if not variant.outcome:
        return _("The test stopped before this was decided.")
    return (sentences[Outcome(variant.outcome)] % {"simulation": case or "", "why": case.why if case else ""}).strip()
