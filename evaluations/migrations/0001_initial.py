import django.db.models.deletion
import django.db.models.functions.datetime
import uuid
import workspaces.grants
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('auth', '0012_alter_user_first_name_max_length'),
        ('flows', '0001_initial'),
        ('scorecards', '0001_initial'),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name='Case',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('position', models.PositiveIntegerField(verbose_name='position')),
                ('title', models.CharField(max_length=250, verbose_name='title')),
                ('simulation_key', models.UUIDField(db_index=True, verbose_name='simulation key')),
                ('scenario', models.TextField(verbose_name='scenario')),
                ('scenario_hash', models.CharField(max_length=64, verbose_name='scenario hash')),
                ('persona', models.CharField(blank=True, max_length=250, verbose_name='persona')),
                ('angle', models.CharField(blank=True, max_length=30, verbose_name='angle')),
                ('repeat', models.PositiveSmallIntegerField(default=1, verbose_name='repeat')),
                ('is_carried_over', models.BooleanField(default=False, verbose_name='conversation copied from the parent run')),
                ('status', models.CharField(choices=[('waiting', 'Waiting'), ('running', 'Running'), ('done', 'Done'), ('cancelled', 'Cancelled')], default='waiting', max_length=20, verbose_name='status')),
                ('attempts', models.PositiveSmallIntegerField(default=0, verbose_name='attempts')),
                ('transcript', models.TextField(null=True, verbose_name='transcript')),
                ('ending', models.CharField(blank=True, max_length=20, verbose_name='ending')),
                ('verdict', models.CharField(blank=True, max_length=20, verbose_name='verdict')),
                ('failure', models.TextField(null=True, verbose_name='why it failed')),
                ('error', models.TextField(null=True, verbose_name='error')),
                ('error_origin', models.CharField(blank=True, max_length=20, verbose_name='origin of the error')),
                ('score', models.FloatField(null=True, verbose_name='score')),
                ('quality', models.CharField(blank=True, max_length=20, verbose_name='quality')),
                ('quality_note', models.TextField(null=True, verbose_name='note on the score')),
                ('unrated', models.PositiveSmallIntegerField(default=0, verbose_name='criteria that the judge failed to rate')),
                ('tokens', models.TextField(verbose_name='tokens')),
                ('started_at', models.DateTimeField(null=True, verbose_name='started')),
                ('finished_at', models.DateTimeField(null=True, verbose_name='finished')),
            ],
            options={
                'verbose_name': 'case',
                'verbose_name_plural': 'cases',
                'ordering': ['position'],
            },
        ),
        migrations.CreateModel(
            name='Evaluation',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=250, verbose_name='name')),
                ('name_hash', models.CharField(editable=False, max_length=64)),
                ('source', models.CharField(choices=[('stored', 'Simulations'), ('generated', 'AI-generated'), ('live', 'Live')], default='stored', editable=False, max_length=20, verbose_name='source')),
                ('brief', models.TextField(null=True, verbose_name='what to generate')),
                ('own_criteria', models.TextField(blank=True, null=True, verbose_name='own criteria')),
                ('scores_handoffs', models.BooleanField(default=False, verbose_name='score conversations that end in a handoff')),
                ('created_at', models.DateTimeField(auto_now_add=True, verbose_name='created')),
                ('flow', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='evaluations', to='flows.flow', verbose_name='flow')),
                ('scorecard', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='evaluations', to='scorecards.scorecard', verbose_name='scorecard')),
            ],
            options={
                'verbose_name': 'evaluation',
                'verbose_name_plural': 'evaluations',
            },
        ),
        migrations.CreateModel(
            name='EvaluationGroupGrant',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('content_object', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to='evaluations.evaluation', verbose_name='evaluation')),
                ('group', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to='auth.group')),
                ('permission', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to='auth.permission')),
            ],
            options={
                'verbose_name': 'evaluation shared with a group',
                'verbose_name_plural': 'evaluations shared with groups',
                'abstract': False,
            },
            bases=(workspaces.grants._SeenByEditors, models.Model),
        ),
        migrations.CreateModel(
            name='EvaluationUserGrant',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('content_object', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to='evaluations.evaluation', verbose_name='evaluation')),
                ('permission', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to='auth.permission')),
                ('user', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to=settings.AUTH_USER_MODEL)),
            ],
            options={
                'verbose_name': 'evaluation shared with a member',
                'verbose_name_plural': 'evaluations shared with members',
                'abstract': False,
            },
            bases=(workspaces.grants._SeenByEditors, models.Model),
        ),
        migrations.CreateModel(
            name='Grade',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('position', models.PositiveIntegerField(verbose_name='position')),
                ('kind', models.CharField(choices=[('check', 'Check'), ('criterion', 'Criterion')], max_length=20, verbose_name='kind')),
                ('key', models.CharField(max_length=64, verbose_name='key')),
                ('definition_hash', models.CharField(max_length=64, verbose_name='definition hash')),
                ('name', models.TextField(verbose_name='name')),
                ('status', models.CharField(choices=[('graded', 'Graded'), ('not_applicable', 'Not applicable'), ('not_evaluated', 'Not evaluated')], max_length=20, verbose_name='status')),
                ('value', models.FloatField(null=True, verbose_name='value')),
                ('rating', models.CharField(blank=True, max_length=250, verbose_name='rating')),
                ('reason', models.TextField(verbose_name='reason')),
                ('turns', models.TextField(verbose_name='cited turns')),
                ('case', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='grades', to='evaluations.case', verbose_name='case')),
                ('rated_by', models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to=settings.AUTH_USER_MODEL, verbose_name='rated by')),
            ],
            options={
                'verbose_name': 'grade',
                'verbose_name_plural': 'grades',
                'ordering': ['position'],
            },
        ),
        migrations.CreateModel(
            name='Run',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('number', models.PositiveIntegerField(verbose_name='number')),
                ('root_number', models.PositiveIntegerField(editable=False)),
                ('purpose', models.CharField(choices=[('full', 'Full run'), ('partial', 'Partial run'), ('regrade', 'Graded again'), ('trial', 'Trial'), ('monitor', 'Monitor')], default='full', max_length=20, verbose_name='purpose')),
                ('repeats', models.PositiveSmallIntegerField(default=1, verbose_name='repeats')),
                ('settings', models.TextField(verbose_name='settings')),
                ('standard', models.TextField(null=True, verbose_name='criteria')),
                ('brief', models.TextField(null=True, verbose_name='what was generated')),
                ('scenarios_written', models.PositiveIntegerField(editable=False, null=True)),
                ('tokens', models.TextField(verbose_name='tokens for writing scenarios')),
                ('status', models.CharField(choices=[('evaluating', 'Evaluating'), ('completed', 'Completed'), ('error', 'Error'), ('cancelled', 'Cancelled')], default='evaluating', max_length=20, verbose_name='status')),
                ('message', models.TextField(null=True, verbose_name='message')),
                ('started_at', models.DateTimeField(auto_now_add=True, verbose_name='started')),
                ('finished_at', models.DateTimeField(null=True, verbose_name='finished')),
                ('lease_holder', models.UUIDField(editable=False, null=True)),
                ('lease_until', models.DateTimeField(db_default=django.db.models.functions.datetime.Now(), editable=False)),
                ('evaluation', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='runs', to='evaluations.evaluation', verbose_name='evaluation')),
                ('parent', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='children', to='evaluations.run', verbose_name='parent')),
                ('snapshot', models.ForeignKey(on_delete=django.db.models.deletion.RESTRICT, related_name='runs', to='flows.snapshot', verbose_name='snapshot')),
                ('started_by', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to=settings.AUTH_USER_MODEL, verbose_name='started by')),
            ],
            options={
                'verbose_name': 'run',
                'verbose_name_plural': 'runs',
                'ordering': ['-pk'],
            },
        ),
        migrations.AddField(
            model_name='case',
            name='run',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='cases', to='evaluations.run', verbose_name='run'),
        ),
        migrations.CreateModel(
            name='Simulation',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('key', models.UUIDField(default=uuid.uuid4, editable=False, unique=True, verbose_name='key')),
                ('position', models.PositiveIntegerField(editable=False)),
                ('scenario', models.TextField(verbose_name='scenario')),
                ('updated_at', models.DateTimeField(auto_now=True, verbose_name='changed')),
                ('evaluation', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='simulations', to='evaluations.evaluation', verbose_name='evaluation')),
            ],
            options={
                'verbose_name': 'simulation',
                'verbose_name_plural': 'simulations',
                'ordering': ['position', 'pk'],
            },
        ),
        migrations.AddConstraint(
            model_name='evaluation',
            constraint=models.UniqueConstraint(fields=('flow', 'name_hash'), name='evaluation_name'),
        ),
        migrations.AlterUniqueTogether(
            name='evaluationgroupgrant',
            unique_together={('group', 'permission', 'content_object')},
        ),
        migrations.AlterUniqueTogether(
            name='evaluationusergrant',
            unique_together={('user', 'permission', 'content_object')},
        ),
        migrations.AddConstraint(
            model_name='grade',
            constraint=models.UniqueConstraint(condition=models.Q(('rated_by', None)), fields=('case', 'position'), name='one_automatic_grade'),
        ),
        migrations.AddIndex(
            model_name='run',
            index=models.Index(fields=['status', 'lease_until'], name='runs_to_work_on'),
        ),
        migrations.AddConstraint(
            model_name='run',
            constraint=models.UniqueConstraint(fields=('evaluation', 'number'), name='run_number'),
        ),
        migrations.AddConstraint(
            model_name='case',
            constraint=models.UniqueConstraint(fields=('run', 'position'), name='case_position'),
        ),
    ]
