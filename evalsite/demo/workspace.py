"""The demo's workspace. Its earlier runs are really played. Its conversations and reviews are made up."""

from datetime import timedelta
from importlib.resources import files

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from evalsite.article_health.actions import start_health_check
from evalsite.article_health.tasks import run_health_check
from evalsite.authoring.suite_files import SuiteFile, load_suite
from evalsite.config.data_folder import stored_key
from evalsite.core.files.documents import read_as_model
from evalsite.demo.conversations import MONITORED_DAYS, sample_conversations
from evalsite.demo.practice_model.sizes import LARGE, MINI
from evalsite.demo.reviews import add_sample_reviews
from evalsite.demo.topics import find_topics
from evalsite.demo.warehouse import create_voucher_flow, create_warehouse_flow, load_shop_suite
from evalsite.experiments.actions.start import start_experiment
from evalsite.experiments.spec import VariantSpec
from evalsite.flows.actions import edit_draft, publish
from evalsite.flows.config import FlowConfig
from evalsite.flows.models import Flow
from evalsite.inbox.ingest import ingest
from evalsite.monitors.actions import check_now, create_monitor
from evalsite.monitors.models import Monitor, MonitorRule
from evalsite.releases.actions.check import check_release
from evalsite.search_tests.actions import start_search_test
from evalsite.search_tests.tasks import run_search_test
from evalsite.workspaces.access import Level
from evalsite.workspaces.models import User, Workspace
from evalsite.workspaces.sharing import share
from evaluations.actions.start_run import start_run
from evaluations.models import Run

USERNAME, READER = "demo", "reader"
# The deliberate mistake that the draft has and the published snapshot lacks.
RIGHT_STEP, WRONG_STEP = "days_since_delivery is over 30", "days_since_delivery is over 60"
# An edit adds it to one article, where another says 30 days.
WRONG_DEADLINE = "An unwanted item can be returned within 14 days of delivery.\n"


def demo_password() -> str:
    return stored_key(settings.DATA_DIR / "password").replace("-", "").replace("_", "")[:12]


def ensure_demo_workspace(shop_url: str) -> None:
    """Create the demo's workspace on the first start. Later starts keep what users have changed."""
    from evaluations.runner.scheduler import wait_for_run

    admin, reader = _account(USERNAME, is_superuser=True), _account(READER, is_superuser=False)
    if not Workspace.objects.exists():
        for run in _create(admin, reader, shop_url):
            wait_for_run(run.pk)
        monitor = Monitor.objects.get()
        add_sample_reviews(admin, monitor)
        _check_the_articles(admin, monitor.flow)
        find_topics(admin, monitor.flow)
        wait_for_run(_start_experiment(admin, monitor.flow).pk)
        admin.notifications.all().delete()


def _check_the_articles(admin: User, flow: Flow) -> None:
    sheet = files(__package__) / "shop_questions.csv"
    run_search_test(start_search_test(admin, flow, sheet.name, sheet.read_bytes()).pk)
    run_health_check(start_health_check(admin, flow).pk)


def _start_experiment(admin: User, flow: Flow) -> Run:
    specs = [VariantSpec(), VariantSpec(model=MINI), VariantSpec(model=LARGE)]
    return start_experiment(admin, flow.evaluations.earliest("pk"), specs).runs[0]


def _account(username: str, *, is_superuser: bool) -> User:
    user, _is_new = User.objects.get_or_create(username=username, defaults={"is_superuser": is_superuser})
    if not user.check_password(demo_password()):
        user.set_password(demo_password())
        user.save()
    return user


@transaction.atomic
def _create(admin: User, reader: User, shop_url: str) -> list[Run]:
    workspace = Workspace.objects.create(name="Sample shop", reported_volume=4200)
    workspace.memberships.create(user=admin, is_admin=True)
    workspace.memberships.create(user=reader)
    flow = load_suite(admin, workspace, read_as_model(SuiteFile, (files(__package__) / "shop.yaml").read_text("utf-8")))
    warehouse = create_warehouse_flow(admin, workspace, shop_url)
    bot = load_shop_suite(admin, workspace, "order_bot.yaml", shop_url)
    traced_bot = create_voucher_flow(admin, workspace, shop_url)
    parcel_bot = load_shop_suite(admin, workspace, "parcel_bot.yaml", shop_url)
    for shared in (flow, warehouse, bot, traced_bot, parcel_bot, workspace.scorecards.get()):
        share(admin, shared, reader, Level.READ)

    refunds, orders, changes, questions, _never_run, generated, live = flow.evaluations.order_by("pk")
    edit_draft(admin, flow, _with_contradiction)
    publish(admin, flow)
    publish(admin, warehouse)
    check_release(admin, warehouse, repeats=2)
    runs = list(warehouse.evaluations.get().runs.all())
    runs += [start_run(admin, evaluation) for evaluation in (questions, orders, refunds)]
    ingest(admin, flow, sample_conversations())
    rule = MonitorRule(since=timezone.localdate() - timedelta(days=MONITORED_DAYS), auto_review=True, alert_below=80)
    monitor = create_monitor(admin, flow, "Every conversation", workspace.scorecards.get(), rule)
    runs += [*filter(None, [check_now(admin, monitor)]), start_run(admin, live)]
    edit_draft(admin, flow, _with_wrong_step)
    return runs + [start_run(admin, evaluation) for evaluation in (generated, changes, orders, refunds)]


def _with_contradiction(config: FlowConfig) -> FlowConfig:
    articles = [it.changed(body=it.body + WRONG_DEADLINE) if it.title == "Warranty" else it for it in config.articles]
    return config.changed(articles=articles)


def _with_wrong_step(config: FlowConfig) -> FlowConfig:
    refund, *others = config.procedures
    return config.changed(procedures=[refund.changed(steps=refund.steps.replace(RIGHT_STEP, WRONG_STEP)), *others])
