"""Monitors in suite files."""

import pytest
import yaml

from evalsite.authoring.suite_files import dump_suite, load_suite, read_suite
from evalsite.core.errors import UserError
from evalsite.monitors.models import Monitor
from evalsite.workspaces.access import SYSTEM_ACTOR
from tests.support.factories import criterion

WATCH = {
    "name": "Unhappy on WhatsApp",
    "scorecard": "Basics",
    "percent": 25.0,
    "filter": {"rating": "unsatisfied", "channel": "whatsapp", "tags": ["vip"], "fields": {"plan": "007"}},
    "by_person": ["Warmth"],
    "alert_below": 70.0,
    "paused": True,
}


@pytest.fixture
def load(flow):
    def load(**parts):
        criteria = [criterion("Warmth")]
        suite = {"format": 1, "flow": {"name": flow.name}, "scorecards": [{"name": "Basics", "criteria": criteria}]}
        load_suite(SYSTEM_ACTOR, flow.workspace, read_suite(yaml.safe_dump(suite | parts).encode()))

    return load


def test_monitors_are_loaded_by_name_dumped_and_never_removed(flow, load):
    load(monitors=[WATCH])
    dumped, stored = dump_suite(SYSTEM_ACTOR, flow), Monitor.objects.values().get()
    assert (yaml.safe_load(dumped)["monitors"], len(yaml.safe_load(dumped)["scorecards"])) == ([WATCH], 1)
    load_suite(SYSTEM_ACTOR, flow.workspace, read_suite(dumped.encode()))
    load()
    load(monitors=[])
    assert Monitor.objects.values().get() == stored
    load(monitors=[{"name": "unhappy on whatsapp", "scorecard": "Basics"}])
    monitor = Monitor.objects.get()
    assert (monitor.pk, monitor.rule.brief(), monitor.is_paused) == (stored["evaluation_id"], {}, True)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"scorecard": "Other"}, "has a scorecard “Other”"),
        ({"by_person": ["Speed"]}, "no criterion “Speed”"),
        ({"filter": {"topic": 3}}, "must be one of: words"),
        ({"every_minutes": 7}, "must be one of: 15"),
        ({"name": "Re"}, "A name has 3 to"),
    ],
)
def test_a_wrong_monitor_is_named_and_nothing_is_loaded(flow, load, change, reason):
    with pytest.raises(UserError, match=f"monitors.*{reason}"):
        load(evaluations=[{"name": "Refunds"}], monitors=[WATCH | change])
    assert not flow.evaluations.exists()
