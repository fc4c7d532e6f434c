import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('memoryreview', '0002_episode_search'),
    ]

    operations = [
        migrations.CreateModel(
            name='Vector',
            fields=[
                ('owner', models.CharField(max_length=32, primary_key=True, serialize=False)),
                ('embedder', models.CharField(max_length=16)),
                ('numbers', models.BinaryField()),
            ],
        ),
        migrations.RemoveIndex(
            model_name='episode',
            name='episode_time',
        ),
        migrations.AddIndex(
            model_name='episode',
            index=models.Index(fields=['project', 'occurred_at', 'seq'], name='episode_period'),
        ),
        migrations.AddIndex(
            model_name='episode',
            index=models.Index(fields=['project', 'latest_outcome', 'seq'], name='episode_outcome'),
        ),
        migrations.AddIndex(
            model_name='episode',
            index=models.Index(condition=models.Q(('held', True)), fields=['project', 'seq'], name='episode_held'),
        ),
        migrations.AddIndex(
            model_name='episode',
            index=models.Index(condition=models.Q(('archived', True)), fields=['project', 'seq'], name='episode_archived'),
        ),
        migrations.AddIndex(
            model_name='episode',
            index=models.Index(condition=models.Q(('erased_seq__isnull', False)), fields=['family', 'seq'], name='episode_erased'),
        ),
        migrations.AddIndex(
            model_name='episode',
            index=models.Index(condition=models.Q(('served__isnull', False)), fields=['served', 'latest_outcome'], name='episode_use'),
        ),
        migrations.AddIndex(
            model_name='event',
            index=models.Index(fields=['family', 'action', 'seq'], name='event_family_action'),
        ),
        migrations.AddIndex(
            model_name='event',
            index=models.Index(fields=['project', 'target', 'seq'], name='event_target'),
        ),
        migrations.AddIndex(
            model_name='proposal',
            index=models.Index(fields=['family', 'project', 'state', '-risk', 'group', 'seq'], name='proposal_of_family'),
        ),
        migrations.AddField(
            model_name='vector',
            name='project',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='memoryreview.project'),
        ),
    ]
