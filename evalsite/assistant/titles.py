"""Gives simulations titles that no other has, so that results and comparisons can be told apart."""

from collections.abc import Iterable
from itertools import chain, count

from evalsite.core.frozen_models import MAX_NAME
from evalsite.core.text import name_key, one_line
from simulations.scenario import Scenario


def with_distinct_titles(scenarios: Iterable[Scenario], existing: Iterable[Scenario] = ()) -> list[Scenario]:
    """Numbers each title that repeats an earlier one, or one of `existing`."""
    taken = {name_key(scenario.display_title) for scenario in existing}
    distinct = []
    for scenario in scenarios:
        wanted = scenario.display_title
        numbered = (f"{one_line(wanted, MAX_NAME - 10)} ({number})" for number in count(2))
        title = next(it for it in chain([wanted], numbered) if name_key(it) not in taken)
        taken.add(name_key(title))
        distinct.append(scenario if title == wanted else scenario.changed(title=title))
    return distinct
