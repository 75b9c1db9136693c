from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("model_calls", "0001_initial")]

    operations = [
        migrations.RenameField("calltotal", "is_listed", "has_list_price"),
        migrations.RenameField("modelcall", "is_listed", "has_list_price"),
    ]
