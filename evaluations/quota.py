"""Reserves a run's quota when it starts, and settles it when it ends."""

from collections.abc import Iterator

from django.db.models import Q

from evalsite.core.stored_messages import StoredMessage, stored, verbatim
from evalsite.flows.turns import ErrorOrigin
from evalsite.llm.calls.models import CallTotal
from evaluations.models import Case, Evaluation, Run
from evaluations.results import tokens_of
from usage.charges import NOBODY
from usage.ledger import reserve, settle
from usage.monthly_reports import close_past_months
from usage.report import BreakdownLabel, Labels, ModelUsage
from usage.spending import priced_sums
from usage.spending_cap import notify_of_spending
from usage.tokens import TokenUse

SOURCES: dict[str, StoredMessage] = {
    Evaluation.Source.STORED: stored("usage.stored", "Simulations"),
    Evaluation.Source.GENERATED: stored("usage.generated", "AI-generated"),
    Evaluation.Source.LIVE: stored("usage.live", "Live"),
    Evaluation.Source.MONITOR: stored("usage.monitor", "Monitor"),
}


def reserve_quota(run: Run, cases_to_play: int) -> None:
    evaluation, starter = run.evaluation, run.started_by
    flow = evaluation.flow
    person = verbatim(starter.display_name) if starter else NOBODY
    labels: Labels = {
        "flow": BreakdownLabel(key=str(flow.pk), name=verbatim(flow.name)),
        "evaluation": BreakdownLabel(key=str(evaluation.pk), name=verbatim(f"{flow.name} · {evaluation.name}")),
        "source": BreakdownLabel(key=evaluation.source, name=SOURCES[evaluation.source]),
        "person": BreakdownLabel(key=str(run.started_by_id or ""), name=person),
    }
    reserve(flow.workspace, run.pk, cases_to_play, labels)


def settle_quota(run: Run) -> None:
    """Charge an ended run and release the rest. A case is free if it never started, or an outage cut it short."""
    started = run.cases.filter(attempts__gt=0, is_carried_over=False, scenario__isnull=False)
    # An error that stops the whole run, such as a bad key, cancels the cases in flight.
    stopped = Q(status=Case.Status.CANCELLED) if run.status == Run.Status.ERROR else Q()
    # A fully played case counts even if the judge failed, since judging it later is free.
    cut_short = Q(ending__in=Case.CUT_SHORT)
    outage = Q(error_origin__in=[ErrorOrigin.PROVIDER, ErrorOrigin.SANDBOX])
    counted = started.exclude(cut_short & (outage | stopped)).count()
    workspace = settle(run.pk, counted, list(_unrecorded_usage(run))).workspace
    close_past_months(workspace)
    notify_of_spending(workspace)


def _unrecorded_usage(run: Run) -> Iterator[ModelUsage]:
    """The tokens that a run had used before an upgrade brought the table of model calls."""
    # Calls are saved before the cases that count them, so reading in this order misses none.
    counted = tokens_of(run)
    recorded = list(priced_sums(CallTotal.objects.filter(run_id=run.pk), {}, "role"))
    for role, use in counted.items():
        known = TokenUse.total([it.use for it in recorded if it.key == (role,)])
        if use.calls > known.calls and not (role == "agent" and run.settings.is_external):
            rest = {name: max(count - getattr(known, name), 0) for name, count in use}
            yield ModelUsage(role=role, model=run.settings.model_for(role), use=TokenUse(**rest))
