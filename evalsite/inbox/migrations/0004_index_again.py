from django.db import migrations


def index_again(apps, schema_editor):
    """Has a worker go through each inbox, to fill the new columns and the new search words."""
    conversations = apps.get_model("inbox", "Conversation").objects.filter(erased_at=None)
    apps.get_model("inbox", "Inbox").objects.filter(flow__in=conversations.values("flow")).update(resorted_until=0)


class Migration(migrations.Migration):

    dependencies = [
        ('inbox', '0003_fields'),
    ]

    operations = [
        migrations.RunPython(index_again, migrations.RunPython.noop),
    ]
