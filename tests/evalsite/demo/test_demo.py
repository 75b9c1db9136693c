import pytest
from django.utils import timezone

from evalsite.demo.conversations import MONITORED_DAYS, OUTAGE_DAYS_AGO
from evalsite.demo.practice_model.server import PracticeServer
from evalsite.demo.warehouse import start_shop
from evalsite.demo.workspace import RIGHT_STEP, WRONG_STEP, ensure_demo_workspace
from evalsite.llm.config import PRACTICE_MODEL, ProviderConfig
from evalsite.management.commands.demo import ROLE_SETTINGS
from evalsite.monitors.day_totals import daily_totals
from evalsite.monitors.models import Monitor
from evalsite.monitors.trends import overall
from evalsite.reviews.models import Answer
from evalsite.workspaces.models import User
from evaluations.models import Case, Evaluation, Run
from tests.support.pages import Browser
from tests.support.running import run_now

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def shop(settings, tmp_path):
    settings.DATA_DIR = tmp_path
    with start_shop() as shop:
        settings.PRIVATE_HOSTS, settings.PRACTICE_SHOP_URL = [shop.host], shop.url
        yield shop
        shop.shutdown()


@pytest.fixture
def demo(settings, shop):
    with PracticeServer() as server:
        settings.MODEL_PROVIDER = ProviderConfig(server.base_url)
        for role in ROLE_SETTINGS:
            setattr(settings, role, PRACTICE_MODEL)
        ensure_demo_workspace(shop.url)
        yield Browser(User.objects.get(username="demo"))
        server.shutdown()


def test_one_edit_really_fixes_the_demos_failure(demo, settings, live_server):
    settings.PUBLIC_URL = live_server.url
    refunds = Evaluation.objects.get(name="Refund requests")
    runs = Run.objects.exclude(purpose__in=Run.VARIANTS)
    failed = [case.title for run in runs for case in run.cases.exclude(verdict__in=["passed", ""])]
    assert failed == ["Refund on day 34", "Gift returned after seven weeks", "Cancels one order, and refunds nothing"]
    extra = Case.objects.get(title=failed[-1])
    assert extra.why == "issue_refund with order_id = A-1002 took effect, but was not expected."
    assert [change.after["status"] for change in extra.changes] == ["refunded", "cancelled"]

    form = demo.open("flow_section", refunds.flow_id, "procedures").follow("Refund")
    steps = form.html.select_one("[name=steps]").get_text()
    form.press("Save", {"steps": steps.replace(WRONG_STEP, RIGHT_STEP)})

    # That bot has a fault of its own, which tests/evalsite/traces finds.
    for evaluation in Evaluation.objects.exclude(source="live").exclude(flow__name="Voucher bot"):
        assert {case.display_status for case in run_now(evaluation).cases.all()} <= {"passed", "scored", "unscored"}


def test_the_demo_is_labelled_shows_its_dips_and_keeps_what_the_user_did(demo, shop, settings):
    traced = demo.open("traces", Evaluation.objects.get(flow__name="Voucher bot").flow_id)
    assert "voucher of 50" in traced.follow("3 conversations in the inbox came from traces.").text
    run = Run.objects.first()
    pages = [demo.get(path) for path in ("/", "/admin/", "/nothing/", run.get_absolute_url())] + [Browser().get("/")]
    assert all("Practice model." in page.text for page in pages)

    days = overall(daily_totals(Monitor.objects.get())).days
    low = [(timezone.localdate() - day.day).days for day in days if day.mean < 80]
    assert (len(days), sorted(low)) == (MONITORED_DAYS, [1, 2, 3, *OUTAGE_DAYS_AGO])

    page = demo.open("reviews", run.evaluation.flow_id).follow("Efficiency")
    assert "Made-up reviewer (sample-reviewer): Poor" in page.texts(".disagreements li")[0]
    assert "Reviews: 45, of which blind: 45" in page.text
    assert "Nothing is assigned" not in demo.open("assigned").text
    assert {str(answer.author) for answer in Answer.objects.all()} == {"Made-up reviewer (sample-reviewer)"}

    in_sandbox = Evaluation.objects.get(name="Cancelling in the sandbox")
    changed = [[change.key for change in case.changes] for case in in_sandbox.runs.get().cases.all()]
    assert (sorted(changed), shop.orders_by_case) == ([[], [], ["B-2001"], ["B-2001"]], {})
    assert "Nothing broke" in demo.open("release", in_sandbox.flow_id).text
    page = demo.open("import_connectors", in_sandbox.flow_id)
    page = page.press("Show the list", {"kind": "url", "address": page.texts(".banner code")[-1]})
    assert "gift_wrap_order" in page.text
    assert "Added: 3. Changed: 0." in demo.open("article_sources", in_sandbox.flow_id).text

    # A second start, while the shop's port is still taken.
    Evaluation.objects.get(name="Refund requests").delete()
    left = Evaluation.objects.count(), Run.objects.count()
    with start_shop() as moved:
        settings.PRIVATE_HOSTS = [moved.host]
        ensure_demo_workspace(moved.url)
        assert (Evaluation.objects.count(), Run.objects.count()) == left
        assert {case.verdict for case in run_now(Evaluation.objects.get(pk=in_sandbox.pk)).cases.all()} == {"passed"}
        moved.shutdown()
