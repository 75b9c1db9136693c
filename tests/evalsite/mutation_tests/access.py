"""This package's rows of the tables in test_every_url."""

from evalsite.mutation_tests.models import MutationTest, Suggestion
from evalsite.mutation_tests.mutations import Mutation
from tests.support.expected_statuses import ACTION, EDITORS, NO_METHOD, READERS, RESULT
from tests.support.factories import scenario

PAGES = {
    "mutation_tests": ("flow", READERS, EDITORS),
    "mutation_test": ("mutationtest", READERS, READERS),
    "cancel_mutation_test": ("mutationtest", NO_METHOD, ACTION),
    "broken_variant": ("brokenvariant", READERS, EDITORS),
    "suggest_for_variant": ("brokenvariant", NO_METHOD, ACTION),
}
ADMIN = {"mutation_tests.mutationtest": RESULT}


def add_result(flow, run, text):
    """Adds a finished test with one miss, and a drafted simulation for it."""
    test = MutationTest.objects.create(
        flow=flow,
        snapshot=run.snapshot,
        sections=["guidance"],
        evaluation_names=[text],
        left_out=[],
        status="completed",
    )
    mutation = Mutation(section="guidance", position=0, name=text, number=0, sentence_before=text, sentence_after=text)
    variant = test.variants.create(mutation=mutation, simulation_keys=[], outcome="missed", case=run.cases.first())
    test.played.create(run=run)
    drafted = scenario(title=text, says=[text], checks=[{"contains": text}])
    Suggestion.objects.create(variant=variant, is_drafting=False, scenario=drafted, unbroken_run=run, broken_run=run)
    return test


def furnish(built):
    """Adds one row of each of its models."""
    add_result(built.flow, built.run, "Hidden")
