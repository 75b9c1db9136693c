"""What the agent used in the latest run of each of a flow's stored simulations."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from django.db.models import F, Window
from django.db.models.functions import Rank

from evalsite.core.text import name_key
from evalsite.flows.models import Flow
from evalsite.flows.renames import Renames, renames_between
from evalsite.flows.transcript import ConnectorCall, Handoff, ProcedureStart, ProcedureSwitch, Retrieval, Transcript
from evalsite.knowledge.article_list import ArticleList
from evaluations.models import Case, Run, Simulation

Kind = Literal["procedure", "connector", "article", "team", "workflow"]
Key = tuple[Kind, str]
# Other runs play an older snapshot, or a change that is only proposed.
OWN_RUNS = (Run.Purpose.FULL, Run.Purpose.PARTIAL, Run.Purpose.REGRADE)


@dataclass(frozen=True)
class LatestRun:
    snapshot_id: int
    articles: ArticleList
    # From the snapshot to the draft.
    renames: Renames
    is_edited_since: bool
    # The parts that any trial used, by the name keys that they have in the draft.
    used: set[Key] = field(default_factory=set)


def stored_simulations(flow: Flow) -> list[Simulation]:
    stored = Simulation.objects.filter(evaluation__flow=flow).select_related("evaluation")
    return list(stored.order_by("evaluation", "position", "pk"))


def latest_runs(
    flow: Flow, simulations: Sequence[Simulation], only: Callable[[ArticleList], bool] = lambda _articles: True
) -> dict[int, LatestRun]:
    """By simulation id. It leaves out those that never ran, and those whose snapshot's articles `only` refuses."""
    by_key = {(item.evaluation_id, item.key): item for item in simulations}
    finished = Case.objects.filter(
        run__evaluation__flow=flow,
        run__purpose__in=OWN_RUNS,
        status=Case.Status.DONE,
        simulation_key__in=Simulation.objects.filter(evaluation__flow=flow).values("key"),
    )
    # A retry and a regrade share the root number of the run that they come from.
    rank = Window(Rank(), partition_by=[F("run__evaluation"), F("simulation_key")], order_by="-run__root_number")
    latest = Case.objects.filter(pk__in=finished.annotate(rank=rank).filter(rank=1).values("pk"))
    snapshots = {
        # Only the articles are kept, since each snapshot may hold megabytes of records.
        pk: (config.articles, renames_between(config, flow.draft.config))
        for pk, config in flow.snapshots.filter(pk__in=latest.values("run__snapshot"))
        .values_list("pk", "config")
        .iterator(1)
        if only(config.articles)
    }
    found: dict[int, LatestRun] = {}
    columns = ("run__evaluation", "simulation_key", "scenario_hash", "run__snapshot", "transcript")
    cases = latest.filter(run__snapshot__in=snapshots).values_list(*columns)
    for evaluation, key, content, snapshot, transcript in cases.iterator(200):
        if simulation := by_key.get((evaluation, key)):
            if simulation.pk not in found:
                is_edited = content != simulation.scenario.fingerprint()
                found[simulation.pk] = LatestRun(snapshot, *snapshots[snapshot], is_edited)
            run, names = found[simulation.pk], set(used_in(transcript))
            run.used.update((kind, name_key(run.renames.new_name(f"{kind}s", it))) for kind, it in names)
    return found


def used_in(transcript: Transcript | None) -> Iterator[Key]:
    """The kind and name of each part that a conversation used."""
    for entry in transcript or []:
        match entry:
            case ProcedureStart(frozen=False) | ProcedureSwitch(frozen=False):
                yield "procedure", entry.name
            case ConnectorCall(frozen=False):
                yield "connector", entry.name
            case Handoff(frozen=False):
                yield entry.to, entry.name
            case Retrieval(frozen=False):
                yield from (("article", found.name) for found in entry.articles)
