import django.db.models.deletion
import workspaces.grants
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('auth', '0012_alter_user_first_name_max_length'),
        ('workspaces', '0001_initial'),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name='Scorecard',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=250, verbose_name='name')),
                ('name_hash', models.CharField(editable=False, max_length=64)),
                ('card', models.TextField(verbose_name='criteria')),
                ('updated_at', models.DateTimeField(auto_now=True, verbose_name='changed')),
                ('workspace', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='scorecards', to='workspaces.workspace', verbose_name='workspace')),
            ],
            options={
                'verbose_name': 'scorecard',
                'verbose_name_plural': 'scorecards',
                'ordering': ['name'],
            },
        ),
        migrations.CreateModel(
            name='ScorecardGroupGrant',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('content_object', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to='scorecards.scorecard', verbose_name='scorecard')),
                ('group', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to='auth.group')),
                ('permission', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to='auth.permission')),
            ],
            options={
                'verbose_name': 'scorecard shared with a group',
                'verbose_name_plural': 'scorecards shared with groups',
                'abstract': False,
            },
            bases=(workspaces.grants._SeenByEditors, models.Model),
        ),
        migrations.CreateModel(
            name='ScorecardUserGrant',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('content_object', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to='scorecards.scorecard', verbose_name='scorecard')),
                ('permission', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to='auth.permission')),
                ('user', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to=settings.AUTH_USER_MODEL)),
            ],
            options={
                'verbose_name': 'scorecard shared with a member',
                'verbose_name_plural': 'scorecards shared with members',
                'abstract': False,
            },
            bases=(workspaces.grants._SeenByEditors, models.Model),
        ),
        migrations.AddConstraint(
            model_name='scorecard',
            constraint=models.UniqueConstraint(fields=('workspace', 'name_hash'), name='scorecard_name'),
        ),
        migrations.AlterUniqueTogether(
            name='scorecardgroupgrant',
            unique_together={('group', 'permission', 'content_object')},
        ),
        migrations.AlterUniqueTogether(
            name='scorecardusergrant',
            unique_together={('user', 'permission', 'content_object')},
        ),
    ]
