import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('flows', '0013_baseline_labels'),
        ('insights', '0004_matches'),
    ]

    operations = [
        migrations.RemoveIndex(
            model_name='conversationtopic',
            name='topics_by_time',
        ),
        migrations.RemoveIndex(
            model_name='conversationtopic',
            name='topic_conversations',
        ),
        migrations.RemoveField(
            model_name='conversationtopic',
            name='ending',
        ),
        migrations.RemoveField(
            model_name='conversationtopic',
            name='started_at',
        ),
        migrations.AlterField(
            model_name='conversationtopic',
            name='flow',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='flows.flow'),
        ),
        migrations.AlterField(
            model_name='conversationtopic',
            name='topic',
            field=models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='placements', to='insights.topic'),
        ),
    ]
