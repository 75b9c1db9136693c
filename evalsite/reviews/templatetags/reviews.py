"""Template tags that show reviews on the pages of cases, runs, evaluations and scorecards."""

from typing import Any

from django import template
from django.db.models import Q

from evalsite.flows.models import Flow
from evalsite.reviews.answers import RunReview
from evalsite.reviews.cases import on_runs_related_to
from evalsite.reviews.display import OffScriptRate, review_context
from evalsite.reviews.models import CaseAssignment
from evalsite.workspaces.access import Level, accessible, has_access
from evaluations.models import Case, Evaluation, Run
from scorecards.models import Scorecard

register = template.Library()


@register.simple_tag(takes_context=True)
def case_review(context: template.Context, case: Case) -> dict[str, Any]:
    return review_context(context["user"], case)


@register.inclusion_tag("reviews/run_summary.html", takes_context=True)
def run_reviews(context: template.Context, run: Run) -> dict[str, Any]:
    if run.is_evaluating:
        return {}
    flow = context.get("flow")
    return {
        "run": run,
        "flow": flow,
        "review": RunReview.of(run),
        "off_script": OffScriptRate.among(run.cases.all(), on_runs_related_to(run)),
        "assigned": CaseAssignment.objects.filter(case__run=run).count(),
        "can_draw": flow and run.settings.judge_model and has_access(context["user"], Level.REVIEW, flow),
    }


@register.inclusion_tag("reviews/off_script_rate.html")
def off_script_rate(evaluation: Evaluation) -> dict[str, Any]:
    return {"rate": OffScriptRate.among(Case.objects.all(), Q(case__run__evaluation=evaluation))}


@register.inclusion_tag("reviews/scorecard_links.html", takes_context=True)
def agreement_links(context: template.Context, scorecard: Scorecard) -> dict[str, Any]:
    flows = accessible(Flow, context["user"]).filter(evaluations__scorecard=scorecard).distinct()
    return {"scorecard": scorecard, "flows": flows}
