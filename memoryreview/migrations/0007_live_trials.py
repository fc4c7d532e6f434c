import django.db.models.deletion
import memoryreview.models.fields
import memoryreview.vocabulary
from django.db import migrations, models
from django.db.models import Count, Q
from django.db.models.functions import TruncDate
from datetime import UTC
from django.apps.registry import Apps
from django.db.backends.base.schema import BaseDatabaseSchemaEditor


def count_episodes_by_day(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    episodes = apps.get_model("memoryreview", "Episode").objects.filter(origin=None)
    days = episodes.values("family_id", day=TruncDate("occurred_at", tzinfo=UTC)).annotate(
        episodes=Count("seq"),
        successes=Count("seq", filter=Q(latest_outcome="success")),
        failures=Count("seq", filter=Q(latest_outcome="failure")),
        with_receipt=Count("seq", filter=Q(receipt__isnull=False) | Q(served__isnull=False)),
    )
    daily_count = apps.get_model("memoryreview", "DailyCount")
    daily_count.objects.bulk_create((daily_count(**row) for row in days), batch_size=1000)


class Migration(migrations.Migration):

    dependencies = [
        ('memoryreview', '0006_step_replay'),
    ]

    operations = [
        migrations.AddField(
            model_name='family',
            name='trials_seq',
            field=models.BigIntegerField(db_default=0, default=0),
        ),
        migrations.AddField(
            model_name='recheck',
            name='figures',
            field=memoryreview.models.fields.JSONText(null=True),
        ),
        migrations.CreateModel(
            name='LiveTrial',
            fields=[
                ('seq', models.BigIntegerField()),
                ('created_at', models.DateTimeField()),
                ('actor', models.CharField(max_length=220)),
                ('salt', models.CharField(max_length=32, null=True)),
                ('erased_seq', models.BigIntegerField(null=True)),
                ('id', models.CharField(max_length=32, primary_key=True, serialize=False)),
                ('replaces', memoryreview.models.fields.JSONText(default=dict)),
                ('share', models.FloatField()),
                ('unit', models.CharField(choices=[('session', 'Session'), ('subject', 'Subject')], max_length=8)),
                ('measure', models.CharField(choices=[('outcome', 'Outcome'), ('pattern', 'Pattern')], max_length=8)),
                ('patterns', memoryreview.models.fields.JSONText(default=list)),
                ('settle_minutes', models.PositiveIntegerField()),
                ('attempt', models.PositiveIntegerField()),
                ('hash_key', models.CharField(max_length=32)),
                ('override', models.BooleanField(default=False)),
                ('state', models.CharField(choices=[('running', 'Running'), ('done', 'Done'), ('stopped', 'Stopped')], default=memoryreview.vocabulary.TrialState['RUNNING'], max_length=8)),
                ('verdict', models.CharField(choices=[('better', 'Better'), ('worse', 'Worse'), ('no_difference', 'No_difference'), ('inconclusive', 'Inconclusive')], max_length=14, null=True)),
                ('cause', models.CharField(choices=[('evidence', 'Evidence'), ('time', 'Time'), ('reviewer', 'Reviewer'), ('edit', 'Edit'), ('decision', 'Decision'), ('erasure', 'Erasure'), ('replay', 'Replay')], max_length=10, null=True)),
                ('ended_seq', models.BigIntegerField(null=True)),
                ('ended_at', models.DateTimeField(null=True)),
                ('figures', memoryreview.models.fields.JSONText(default=dict)),
                ('log_wealth', memoryreview.models.fields.JSONText(default=dict)),
                ('family', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='live_trials', to='memoryreview.family')),
                ('project', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='memoryreview.project')),
                ('proposal', models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='live_trials', to='memoryreview.proposal')),
                ('revision', models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='live_trials', to='memoryreview.revision')),
                ('withheld', models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='memoryreview.version')),
            ],
            options={
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='Exposure',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('unit', models.CharField(max_length=16, null=True)),
                ('in_change', models.BooleanField()),
                ('got_text', models.BooleanField()),
                ('due_at', models.DateTimeField(null=True)),
                ('result', models.FloatField(null=True)),
                ('episode', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='exposures', to='memoryreview.episode')),
                ('trial', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='exposures', to='memoryreview.livetrial')),
            ],
        ),
        migrations.CreateModel(
            name='DailyCount',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('day', models.DateField()),
                ('episodes', models.IntegerField(default=0)),
                ('successes', models.IntegerField(default=0)),
                ('failures', models.IntegerField(default=0)),
                ('with_receipt', models.IntegerField(default=0)),
                ('is_new', models.BooleanField(default=False)),
                ('family', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='memoryreview.family')),
            ],
            options={
                'indexes': [models.Index(condition=models.Q(('is_new', True)), fields=['family'], name='dailycount_new')],
                'constraints': [models.UniqueConstraint(fields=('family', 'day'), name='one_count_a_day')],
            },
        ),
        migrations.AddIndex(
            model_name='livetrial',
            index=models.Index(fields=['project', 'seq'], name='livetrial_seq'),
        ),
        migrations.AddIndex(
            model_name='livetrial',
            index=models.Index(fields=['state', 'project'], name='livetrial_state'),
        ),
        migrations.AddIndex(
            model_name='exposure',
            index=models.Index(fields=['trial', 'in_change', 'id'], name='exposure_arm'),
        ),
        migrations.AddIndex(
            model_name='exposure',
            index=models.Index(condition=models.Q(('due_at__isnull', False)), fields=['trial', 'due_at'], name='exposure_due'),
        ),
        migrations.AddConstraint(
            model_name='exposure',
            constraint=models.UniqueConstraint(condition=models.Q(('result__isnull', False)), fields=('trial', 'unit'), name='unit_counts_once'),
        ),
        migrations.RunPython(count_episodes_by_day, migrations.RunPython.noop),
    ]
