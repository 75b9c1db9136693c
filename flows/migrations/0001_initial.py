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
            name='Flow',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=250, verbose_name='name')),
                ('name_hash', models.CharField(editable=False, max_length=64)),
                ('created_at', models.DateTimeField(auto_now_add=True, verbose_name='created')),
                ('workspace', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='flows', to='workspaces.workspace', verbose_name='workspace')),
            ],
            options={
                'verbose_name': 'flow',
                'verbose_name_plural': 'flows',
                'ordering': ['name'],
            },
        ),
        migrations.CreateModel(
            name='Draft',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('config', models.TextField(verbose_name='content')),
                ('updated_at', models.DateTimeField(auto_now=True, verbose_name='changed')),
                ('flow', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, related_name='draft', to='flows.flow', verbose_name='flow')),
            ],
            options={
                'verbose_name': 'draft',
                'verbose_name_plural': 'drafts',
            },
        ),
        migrations.CreateModel(
            name='Credential',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('origin', models.TextField(verbose_name='sent only to')),
                ('encrypted_key', models.TextField(editable=False)),
                ('updated_at', models.DateTimeField(auto_now=True, verbose_name='changed')),
                ('flow', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='flows.flow', verbose_name='flow')),
            ],
            options={
                'verbose_name': 'credential',
                'verbose_name_plural': 'credentials',
            },
        ),
        migrations.CreateModel(
            name='Snapshot',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('number', models.PositiveIntegerField(verbose_name='version')),
                ('fingerprint', models.CharField(max_length=64, verbose_name='content hash')),
                ('config', models.TextField(verbose_name='content')),
                ('created_at', models.DateTimeField(auto_now_add=True, verbose_name='created')),
                ('published_at', models.DateTimeField(null=True, verbose_name='last published')),
                ('created_by', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to=settings.AUTH_USER_MODEL, verbose_name='made by')),
                ('flow', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='snapshots', to='flows.flow', verbose_name='flow')),
            ],
            options={
                'verbose_name': 'snapshot',
                'verbose_name_plural': 'snapshots',
                'ordering': ['-number'],
            },
        ),
        migrations.AddField(
            model_name='flow',
            name='published',
            field=models.ForeignKey(editable=False, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='flows.snapshot', verbose_name='published version'),
        ),
        migrations.CreateModel(
            name='Chat',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('attributes', models.TextField(verbose_name='customer attributes')),
                ('transcript', models.TextField(verbose_name='transcript')),
                ('updated_at', models.DateTimeField(auto_now=True, verbose_name='changed')),
                ('user', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to=settings.AUTH_USER_MODEL, verbose_name='user')),
                ('flow', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='flows.flow', verbose_name='flow')),
            ],
            options={
                'verbose_name': 'trial chat',
                'verbose_name_plural': 'trial chats',
                'constraints': [models.UniqueConstraint(fields=('flow', 'user'), name='one_chat')],
            },
        ),
        migrations.CreateModel(
            name='FlowGroupGrant',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('content_object', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to='flows.flow', verbose_name='flow')),
                ('group', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to='auth.group')),
                ('permission', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to='auth.permission')),
            ],
            options={
                'verbose_name': 'flow shared with a group',
                'verbose_name_plural': 'flows shared with groups',
                'abstract': False,
                'unique_together': {('group', 'permission', 'content_object')},
            },
            bases=(workspaces.grants._SeenByEditors, models.Model),
        ),
        migrations.CreateModel(
            name='FlowUserGrant',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('content_object', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to='flows.flow', verbose_name='flow')),
                ('permission', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to='auth.permission')),
                ('user', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to=settings.AUTH_USER_MODEL)),
            ],
            options={
                'verbose_name': 'flow shared with a member',
                'verbose_name_plural': 'flows shared with members',
                'abstract': False,
                'unique_together': {('user', 'permission', 'content_object')},
            },
            bases=(workspaces.grants._SeenByEditors, models.Model),
        ),
        migrations.AddConstraint(
            model_name='snapshot',
            constraint=models.UniqueConstraint(fields=('flow', 'fingerprint'), name='snapshot_content'),
        ),
        migrations.AddConstraint(
            model_name='snapshot',
            constraint=models.UniqueConstraint(fields=('flow', 'number'), name='snapshot_number'),
        ),
        migrations.AddConstraint(
            model_name='flow',
            constraint=models.UniqueConstraint(fields=('workspace', 'name_hash'), name='flow_name'),
        ),
    ]
