"""Finds simulations' latest finished cases, without reading their whole history."""

from collections import defaultdict
from collections.abc import Mapping
from uuid import UUID

from django.db.models import QuerySet

from evaluations.models import Case, Run


def latest_case_ages(runs: QuerySet[Run], evaluation_of: Mapping[UUID, int], most: int) -> dict[int, int]:
    """By case id, how many later results its simulation has among `runs`, if that is fewer than `most`.

    `evaluation_of` has each simulation's key and its evaluation's id. A retry or a regrade is as old as its original.
    """
    known: dict[int, tuple[int, int]] = {}
    recent, with_older_runs = [], set()
    whole: defaultdict[int, set[int]] = defaultdict(set)
    columns = ("pk", "evaluation", "root_number", "purpose", "status")
    for pk, evaluation, root, purpose, status in runs.order_by("-root_number").values_list(*columns):
        known[pk] = evaluation, root
        if len(whole[evaluation]) < most or root in whole[evaluation]:
            recent.append(pk)
            if (purpose, status) == (Run.Purpose.FULL, Run.Status.COMPLETED):
                whole[evaluation].add(root)
        else:
            with_older_runs.add(evaluation)
    # By simulation key and root number.
    found: defaultdict[UUID, defaultdict[int, set[int]]] = defaultdict(lambda: defaultdict(set))

    def add(cases: QuerySet[Case]) -> None:
        for pk, run, key in cases.order_by().values_list("pk", "run", "simulation_key"):
            if run in known and known[run][0] == evaluation_of.get(key):
                found[key][known[run][1]].add(pk)

    # The last full runs hold nearly every simulation. Older runs are searched only for the rest.
    add(Case.objects.finished().filter(run__in=recent))
    lacking = [key for key, it in evaluation_of.items() if it in with_older_runs and len(found[key]) < most]
    add(Case.objects.finished().filter(simulation_key__in=lacking))
    return {
        pk: age
        for by_root in found.values()
        for age, root in enumerate(sorted(by_root, reverse=True)[:most])
        for pk in by_root[root]
    }
