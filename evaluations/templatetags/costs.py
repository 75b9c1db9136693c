"""The cost and reply time of a run and of a case, for their pages."""

from django import template

from evaluations import costs
from evaluations.models import Case

register = template.Library()
register.simple_tag(costs.run_cost)


@register.simple_tag
def case_figures(case: Case) -> costs.AgentFigures:
    return costs.agent_figures(case.run, Case.objects.filter(pk=case.pk))
