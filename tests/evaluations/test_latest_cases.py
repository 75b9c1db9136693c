import random
from uuid import uuid4

from evalsite.workspaces.access import SYSTEM_ACTOR
from evaluations.actions.start_run import start_run
from evaluations.latest_cases import latest_case_ages
from evaluations.models import Case, Run
from tests.support.factories import EvaluationFactory


def test_it_finds_what_ranking_every_case_would(model, flow):
    first = start_run(SYSTEM_ACTOR, evaluation := EvaluationFactory(flow=flow))
    dice, keys, cases = random.Random(1), [uuid4() for _key in range(8)], []
    frozen = {"evaluation": evaluation, "snapshot": first.snapshot, "settings": first.settings}
    for number in range(2, 40):
        # One in five is a retry of an earlier run, and the later simulations are in ever fewer runs.
        root = dice.randint(2, number) if dice.random() < 0.2 else number
        purpose, status = dice.choice(["full", "full", "partial"]), dice.choice(["completed", "completed", "cancelled"])
        run = Run.objects.create(number=number, root_number=root, purpose=purpose, status=status, **frozen)
        cases += [
            Case(run=run, position=place, simulation_key=key, status=dice.choice(["done", "done", "cancelled"]))
            for place, key in enumerate(keys * 2)
            if dice.random() < 1 / (1 + keys.index(key) ** 1.5)
        ]
    done = [case for case in Case.objects.bulk_create(cases) if case.status == "done"]

    def age(case):
        roots = {it.run.root_number for it in done if it.simulation_key == case.simulation_key}
        return sum(root > case.run.root_number for root in roots)

    for most in (1, 3, 10):
        expected = {case.pk: age(case) for case in done if age(case) < most}
        assert latest_case_ages(evaluation.runs.all(), dict.fromkeys(keys, evaluation.pk), most) == expected
    assert latest_case_ages(evaluation.runs.all(), dict.fromkeys(keys, evaluation.pk + 1), 1) == {}
