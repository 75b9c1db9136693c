import json
from collections import defaultdict

from django.db import migrations

WORST_FIRST = ("failed", "undecided", "passed")


def copy_scores(apps, schema_editor):
    """Gives each conversation the worst current result of the monitors that grade the AI agent."""
    runs = apps.get_model("evaluations", "Run").objects.filter(purpose="monitor").exclude(scorecard_snapshot=None)
    of_agent = {
        pk
        for pk, scorecard in runs.values_list("pk", "scorecard_snapshot").iterator()
        if json.loads(scorecard)["data"].get("subject", "agent") == "agent"
    }
    results = apps.get_model("monitors", "MonitorResult").objects.order_by()
    results = results.filter(is_replaced=False, case__status="done", case__is_left_out=False)
    columns = ("has_answers", "reviewed_score", "reviewed_quality", "case__score", "case__quality")
    found = defaultdict(list)
    for conversation, run, has_answers, *values in results.values_list("conversation", "case__run", *columns):
        if run in of_agent:
            found[conversation].append(values[:2] if has_answers else values[2:])
    groups = defaultdict(list)
    for conversation, pairs in found.items():
        scores, qualities = zip(*pairs)
        lowest = min((score for score in scores if score is not None), default=None)
        groups[lowest, next((it for it in WORST_FIRST if it in qualities), "")].append(conversation)
    conversations = apps.get_model("inbox", "Conversation").objects
    for (score, quality), pks in groups.items():
        for start in range(0, len(pks), 500):
            conversations.filter(pk__in=pks[start : start + 500]).update(score=score, quality=quality)


class Migration(migrations.Migration):

    dependencies = [
        ('inbox', '0003_fields'),
        ('monitors', '0003_monitor_results'),
    ]

    operations = [
        migrations.RunPython(copy_scores, migrations.RunPython.noop),
    ]
