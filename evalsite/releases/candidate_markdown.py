"""What the Markdown summary of a candidate adds: why each simulation failed, and how the agent's cost changed."""

from collections.abc import Collection, Iterator, Sequence
from uuid import UUID

from django.utils.translation import gettext as _

from evalsite.core.text import one_line
from evalsite.jobs.deleted_rows import not_deleted
from evalsite.releases.markdown import code_span, limited_list
from evaluations.costs import AgentFigures, agent_figures
from evaluations.models import Case, Run, Simulation
from evaluations.models.case_queries import WORST_FIRST

LONGEST_REASON = 400


def failure_lines(run_ids: Sequence[int], first: Collection[UUID] = ()) -> Iterator[str]:
    """A section with the reason of each simulation's worst trial, if it did not pass. Those in `first` lead."""
    worst = Case.objects.filter(run__in=run_ids).worst_trials().defer(*Case.BULKY).order_by("run", "position")
    lines = [
        f"- {code_span(str(case))}: {code_span(one_line(case.why, LONGEST_REASON))}"
        for case in sorted(worst, key=lambda case: case.simulation_key not in first)
        if case.display_status in WORST_FIRST
    ]
    if lines:
        heading = _("Why they did not pass")
        yield from ["", f"**{heading}**", "", *limited_list(lines)]


def cost_line(pairs: Sequence[tuple[Run | None, Run]]) -> str:
    """The agent's cost per conversation, and its change. Each pair is an earlier run, if any, and the candidate's."""
    cost = AgentFigures.total(agent_figures(new) for _old, new in pairs).cost_per_conversation
    sentences = [_("The agent's cost per conversation: %(cost)s.") % {"cost": cost}]
    shared = [figures for old, new in pairs if old and (figures := _figures_on_the_same_simulations(old, new))]
    before, now = (AgentFigures.total(pair[side] for pair in shared).cost_per_conversation for side in (0, 1))
    if (ratio := now.ratio_to(before)) is not None:
        change = _("Before and now, on the same simulations: %(before)s → %(now)s (%(change)s).")
        sentences.append(change % {"before": before, "now": now, "change": f"{round((ratio - 1) * 100):+d}%"})
    elif before.amount is not None and now.amount is not None:
        change = _("Before and now, on the same simulations: %(before)s → %(now)s.")
        sentences.append(change % {"before": before, "now": now})
    elif not shared:
        sentences.append(_("There is no earlier run of these simulations to compare with."))
    return " ".join([*sentences, code_span(cost.note)] if cost.note else sentences)


def latest_stored_run(candidate: Run) -> Run | None:
    """The latest full run of the stored evaluation that has the candidate's simulations."""
    stored = Simulation.objects.filter(not_deleted(Simulation), key__in=candidate.cases.values("simulation_key"))
    full = Run.objects.filter(purpose=Run.Purpose.FULL, status=Run.Status.COMPLETED)
    return full.filter(evaluation__in=stored.values("evaluation")).first()


def _figures_on_the_same_simulations(old: Run, new: Run) -> tuple[AgentFigures, AgentFigures] | None:
    played = [run.cases.exclude(ending__in=Case.CUT_SHORT) for run in (old, new)]
    before, now = (played[side].filter(scenario_hash__in=played[1 - side].values("scenario_hash")) for side in (0, 1))
    return (agent_figures(old, before), agent_figures(new, now)) if now.exists() else None
