import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("monitors", "0004_conversation_scores")]

    operations = [
        migrations.AddField(
            model_name="monitorresult",
            name="revision",
            field=models.PositiveIntegerField(db_default=0, default=0, editable=False),
        ),
        migrations.AddIndex(
            model_name="monitorresult",
            index=models.Index(fields=["monitor", "day", "is_replaced", "revision", "id"], name="monitor_results_by_day"),
        ),
        migrations.CreateModel(
            name="DayTotals",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("day", models.DateField()),
                ("fingerprint", models.CharField(max_length=80)),
                ("unfinished", models.PositiveIntegerField()),
                ("left_out", models.PositiveIntegerField()),
                ("unrated", models.PositiveIntegerField()),
                ("graded", models.PositiveIntegerField()),
                ("answered", models.PositiveIntegerField()),
                ("reviewed", models.PositiveIntegerField()),
                ("unreviewed", models.PositiveIntegerField()),
                ("doubtful", models.PositiveIntegerField()),
                ("failed", models.PositiveIntegerField()),
                ("scored", models.PositiveIntegerField()),
                ("mean_score", models.FloatField(null=True)),
                ("ratings", models.TextField()),
                ("customer_ratings", models.TextField()),
                (
                    "monitor",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="monitors.monitor",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
                "constraints": [models.UniqueConstraint(fields=("monitor", "day"), name="one_total_a_day")],
            },
        ),
    ]
