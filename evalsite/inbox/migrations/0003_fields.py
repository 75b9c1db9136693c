import django.db.models.deletion
from django.db import migrations, models


def add_text_column(name, length, verbose_name):
    """Django's AddField would copy the whole table on SQLite, once for each column."""
    field = models.CharField(blank=True, max_length=length, verbose_name=verbose_name)
    return migrations.RunSQL(
        f"ALTER TABLE inbox_conversation ADD COLUMN {name} varchar({length}) NOT NULL DEFAULT ''",
        f"ALTER TABLE inbox_conversation DROP COLUMN {name}",
        state_operations=[migrations.AddField(model_name='conversation', name=name, field=field)],
    )


class Migration(migrations.Migration):

    dependencies = [
        ('flows', '0011_snapshot_search'),
        ('inbox', '0002_leases'),
    ]

    operations = [
        migrations.AddField(
            model_name='conversation',
            name='rating',
            field=models.FloatField(null=True, verbose_name="customer's rating"),
        ),
        migrations.AddField(
            model_name='conversation',
            name='score',
            field=models.FloatField(null=True, verbose_name='score'),
        ),
        add_text_column('channel', 250, 'channel'),
        add_text_column('language', 250, 'language'),
        add_text_column('agent_version', 250, 'agent version'),
        add_text_column('quality', 20, 'quality'),
        migrations.RemoveIndex(
            model_name='conversation',
            name='inbox_order',
        ),
        migrations.AddIndex(
            model_name='conversation',
            index=models.Index(condition=models.Q(('erased_at', None)), fields=['flow', 'last_at', 'id', 'started_at', 'closes_at', 'ending', 'agent_spoke', 'teammate_spoke', 'message_count', 'rating', 'score', 'quality', 'channel', 'language', 'agent_version', 'erased_at'], name='inbox_listing'),
        ),
        migrations.AddIndex(
            model_name='conversation',
            index=models.Index(fields=['flow', 'channel', 'language', 'agent_version'], name='inbox_choices'),
        ),
        migrations.CreateModel(
            name='ConversationField',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(blank=True, max_length=250)),
                ('value', models.CharField(max_length=250)),
                ('conversation', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='fields', to='inbox.conversation')),
                ('flow', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='flows.flow')),
            ],
            options={
                'default_permissions': (),
                'indexes': [models.Index(fields=['flow', 'name', 'value', 'conversation'], name='inbox_fields')],
            },
        ),
    ]
