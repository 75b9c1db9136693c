"""Finding each simulation's latest cases."""

import sqlite3

import pytest
from django.db import connection

from evalsite.authoring.latest_runs import latest_runs
from evaluations.history import recent_results
from evaluations.models import Case
from tests.support.factories import EvaluationFactory
from tests.support.running import run_now


@pytest.mark.sqlite
@pytest.mark.skipif(connection.vendor != "sqlite", reason="Only SQLite has this limit")
def test_there_may_be_more_cases_than_a_query_takes_parameters(transactional_db, model, flow):
    evaluation = EvaluationFactory(flow=flow)
    case, simulation = run_now(evaluation).cases.get(), evaluation.simulations.get()
    same = {name: getattr(case, name) for name in ("run", "simulation_key", "status", "verdict", "ending")}
    Case.objects.bulk_create(Case(position=number, repeat=number, **same) for number in range(2, 1101))

    # It is 32,766 in many builds, which ten runs of 1,000 simulations with four repeats exceed.
    usual = connection.connection.setlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER, 1050)
    try:
        assert [len(result.trials) for result in recent_results(evaluation)[simulation.key]] == [1100]
        assert list(latest_runs(flow, [simulation])) == [simulation.pk]
    finally:
        connection.connection.setlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER, usual)
