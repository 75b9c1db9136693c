"""What the Markdown summary of a candidate adds: why each simulation failed, and how the agent's cost changed."""

from collections.abc import Collection, Iterator, Sequence
from uuid import UUID

from django.utils.translation import gettext as _

from evalsite.core.text import one_line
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
        yield from ["", f"**{_('Why they did not pass')}**", "", *limited_list(lines)]


def cost_lines(runs: Sequence[Run]) -> Iterator[str]:
    """The agent's cost per conversation, and its change on the simulations that an evaluation's latest run shares."""
    cost = AgentFigures.total(map(agent_figures, runs)).cost_per_conversation
    line = _("The agent's cost per conversation: %(cost)s.") % {"cost": cost}
    pairs = [pair for run in runs if (pair := _figures_before_and_now(run))]
    before, now = (AgentFigures.total(pair[side] for pair in pairs).cost_per_conversation for side in (0, 1))
    if ratio := now.ratio_to(before):
        change = _("On the simulations that the latest runs share: %(before)s → %(now)s (%(change)s).")
        line += " " + change % {"before": before, "now": now, "change": f"{round((ratio - 1) * 100):+d}%"}
    elif not pairs:
        line += " " + _("There is no earlier run of these simulations to compare with.")
    yield from ["", line + (f" {code_span(cost.note)}" if cost.note else "")]


def _figures_before_and_now(run: Run) -> tuple[AgentFigures, AgentFigures] | None:
    stored = Simulation.objects.filter(key__in=run.cases.values("simulation_key"))
    full = Run.objects.filter(purpose=Run.Purpose.FULL, status=Run.Status.COMPLETED)
    if not (latest := full.filter(evaluation__in=stored.values("evaluation")).first()):
        return None
    played = [it.cases.exclude(ending__in=Case.CUT_SHORT) for it in (latest, run)]
    old, new = (played[side].filter(scenario_hash__in=played[1 - side].values("scenario_hash")) for side in (0, 1))
    return (agent_figures(latest, old), agent_figures(run, new)) if new.exists() else None
