"""What the agent used in the latest run of each of a flow's stored simulations."""

import hashlib
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Literal

from cachetools import LRUCache, cached
from django.db.models import TextField
from django.db.models.functions import Cast

from evalsite.core.batches import in_batches
from evalsite.core.text import name_key
from evalsite.flows.models import Flow
from evalsite.flows.renames import Renames, renames_between
from evalsite.flows.transcript import ConnectorCall, Handoff, ProcedureStart, ProcedureSwitch, Retrieval, Transcript
from evalsite.knowledge.article_list import ArticleList
from evaluations.latest_cases import latest_case_ages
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
    scenario_hash: str
    # The parts that any trial used, by the name keys that they have in the draft.
    used: set[Key] = field(default_factory=set)


def stored_simulations(flow: Flow) -> list[Simulation]:
    stored = Simulation.objects.filter(evaluation__flow=flow).prefetch_related("evaluation")
    return list(stored.order_by("evaluation", "position", "pk"))


def latest_runs(
    flow: Flow, simulations: Sequence[Simulation], only: Callable[[ArticleList], bool] = lambda _articles: True
) -> dict[int, LatestRun]:
    """By simulation id. It leaves out those that never ran, and those whose snapshot's articles `only` refuses."""
    by_key = {item.key: item for item in simulations}
    runs = Run.objects.filter(evaluation__in={it.evaluation_id for it in simulations}, purpose__in=OWN_RUNS)
    latest = latest_case_ages(runs, {it.key: it.evaluation_id for it in simulations}, 1)
    snapshot_of = dict(_case_rows(latest, "pk", "run__snapshot"))
    snapshots = {
        # Only the articles are kept, since each snapshot may hold megabytes of records.
        pk: (config.articles, renames_between(config, flow.draft.config))
        for pk, config in flow.snapshots.filter(pk__in=set(snapshot_of.values()))
        .values_list("pk", "config")
        .iterator(1)
        if only(config.articles)
    }
    found: dict[int, LatestRun] = {}
    wanted = [pk for pk, snapshot in snapshot_of.items() if snapshot in snapshots]

    @cache
    def in_draft(snapshot: int, kind: Kind, name: str) -> Key:
        return kind, name_key(snapshots[snapshot][1].new_name(f"{kind}s", name))

    columns = ("simulation_key", "scenario_hash", "run__snapshot", Cast("transcript", TextField()))
    for key, content, snapshot, text in _case_rows(wanted, *columns):
        run = found.setdefault(by_key[key].pk, LatestRun(snapshot, *snapshots[snapshot], content))
        run.used.update(in_draft(snapshot, *part) for part in _used_in_stored(text or ""))
    return found


def _case_rows(ids: Iterable[int], *columns: Any) -> Iterator[Any]:
    for batch in in_batches(ids):
        yield from Case.objects.filter(pk__in=batch).order_by().values_list(*columns).iterator(200)


# Keyed by a hash, so that it holds no conversation. Parsing a thousand transcripts would take most of a page's time.
@cached(LRUCache(50_000), lambda text: hashlib.blake2b(text.encode()).digest(), threading.Lock())
def _used_in_stored(text: str) -> frozenset[Key]:
    return frozenset(used_in(Case._meta.get_field("transcript").to_python(text or None)))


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
